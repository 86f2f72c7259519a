"""Prophet's stores as tasks. Store *i* is pinned to machine *i*."""

from functools import partial

from wireproof_simulator.kernel.tasks import Allocation, Scheduler, Task
from wireproof_simulator.worlds.prophet.store.cluster import Cluster

STORE_CORES = 2


class StoreTasks:
    def __init__(self, cluster: Cluster, scheduler: Scheduler) -> None:
        self.at_first = first = cluster.section.stores
        self._cluster = cluster
        self._scheduler = scheduler
        self._asked: set[int] = set()
        for number in range(first):
            self.add(number)
        # Those of `join` start at their time, whenever they get their cores.
        for join in sorted(cluster.section.join, key=lambda join: join.at):
            for number in range(first, first + join.stores):
                cluster.simulation.at(join.at, self._start, number)
                cluster.simulation.at(join.at, self.add, number)
            first += join.stores

    def add(self, number: int) -> None:
        """An empty store joins Prophet once its task has started."""
        if number not in self._asked:
            self._asked.add(number)
            machine = self._cluster.simulation.machines[number]
            self._scheduler.submit(Task("store", number, STORE_CORES, partial(self._start, number), pinned=machine))

    def has_started(self, number: int) -> bool:
        return self._cluster.simulation.machines[number] in self._cluster.by_machine

    def _start(self, number: int, _: Allocation | None = None) -> None:
        if not self.has_started(number):
            machine = self._cluster.simulation.machines[number]
            self._cluster.add_store(machine).used = machine.site.used or 0
            self._cluster.simulation.counters["stores_joined"] += 1
