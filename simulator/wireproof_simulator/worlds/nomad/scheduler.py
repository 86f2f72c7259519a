"""Decides where tasks run, and moves them off machines that have fallen silent."""

import math
import random
from collections.abc import Iterator, Sequence

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.tasks import Task
from wireproof_simulator.worlds.nomad.assignments import Assignments
from wireproof_simulator.worlds.nomad.cores import Grant, Offer
from wireproof_simulator.worlds.nomad.node import Node
from wireproof_simulator.worlds.nomad.section import Nomad

EVALUATION_SECONDS = 0.1
"""What happens within this time is dealt with in one pass."""
WIDEST_SEARCH = 8
"""To find good offers, up to this many times as many machines are looked at."""


class NomadScheduler:
    """Its books are replicated, so a crash of its own machine costs only time."""

    def __init__(
        self, simulation: Simulation, machine: Machine, nomad: Nomad, nodes: Sequence[Node], assignments: Assignments
    ) -> None:
        self.waiting: dict[Task, None] = {}
        """One whose machine is down keeps its booking there until it has another."""
        self._simulation = simulation
        self._machine = machine
        self._nomad = nomad
        self._nodes = nodes
        self._assignments = assignments
        self._homes: dict[Task, Node] = {}
        self._heard: set[Node] = set()
        self._drained: set[Node] = set()
        self._silences: dict[Node, object] = {}
        self._shuffled = random.Random(f"nomad {simulation.seed}").sample(nodes, len(nodes))
        self._cursor = 0
        self._sample_size = max(2, math.ceil(math.log2(len(nodes))))
        self._evaluation_due = False
        machine.on_restart.append(self._restart)

    def submit(self, task: Task) -> None:
        self.waiting[task] = None
        self._evaluate_soon()

    def finished(self, task: Task) -> None:
        self._homes.pop(task).release(task)
        self.waiting.pop(task, None)
        self._evaluate_soon()

    def set_contact(self, node: Node, heard: bool) -> None:
        """Whether the machine's heartbeats arrive from now on."""
        if heard and node not in self._heard:
            self._heard.add(node)
            self._silences.pop(node, None)
            for task in node.bookings:
                if task.pinned or node not in self._drained:
                    self.waiting.pop(task, None)
            self._evaluate_soon()
        elif not heard and node in self._heard:
            self._heard.remove(node)
            self._await(node)

    def drain(self, node: Node) -> None:
        """It gets no more tasks, and each of its own runs on until another machine has room."""
        if node not in self._drained:
            self._drained.add(node)
            for task in node.bookings:
                if not task.pinned:
                    self.submit(task)

    def give_up_on(self, node: Node) -> None:
        self._simulation.record("machine down", str(node.machine))
        for task in node.bookings:
            if not task.pinned:
                self.submit(task)

    def book(self, task: Task, node: Node, grant: Grant) -> None:
        if task in self._homes:
            self._unbook(task, "drained" if self._homes[task] in self._drained else "replaced")
        node.book(task, grant)
        self._homes[task] = node
        del self.waiting[task]
        self._assignments.assign(task, node.machine, grant)

    def _await(self, node: Node) -> None:
        silence = self._silences[node] = object()
        self._machine.after(self._nomad.lost_after, self._still_silent, node, silence)

    def _still_silent(self, node: Node, silence: object) -> None:
        if self._silences.get(node) is silence:
            del self._silences[node]
            self.give_up_on(node)

    def _restart(self) -> None:
        self._evaluation_due = False
        self._evaluate_soon()
        for node in list(self._silences):
            self._await(node)

    def _evaluate_soon(self) -> None:
        if self.waiting and not self._evaluation_due:
            self._evaluation_due = True
            self._machine.after(EVALUATION_SECONDS, self._evaluate)

    def _evaluate(self) -> None:
        self._evaluation_due = False
        for task in list(self.waiting):
            if task.pinned:
                self._pin(task, self._nodes[task.pinned.index])
        blocked = set()
        for task in list(self.waiting):
            if not task.pinned and task.shape not in blocked:
                if offers := list(self._sample(task)):
                    self.book(task, *max(offers, key=self._score))
                else:
                    blocked.add(task.shape)

    def _pin(self, task: Task, node: Node) -> None:
        """A pinned task has nowhere else to go, so it evicts others: plain tasks first, and the newest of them."""
        if node not in self._heard or not Node(node.machine, node.topology, self._nomad, node.placement).offer(task):
            return
        movable = sorted((each for each in node.bookings if not each.pinned), key=lambda each: each.kind == "task")
        while not (grant := node.offer(task)) and movable:
            self._unbook(evicted := movable.pop(), "evicted")
            self.waiting[evicted] = None
        if grant:
            self.book(task, node, grant)

    def _unbook(self, task: Task, reason: str) -> None:
        self._homes.pop(task).release(task)
        self._assignments.revoke(task, reason)

    def _sample(self, task: Task) -> Iterator[tuple[Node, Grant]]:
        """As in Nomad, only the next few machines that fit are scored."""
        found = good = 0
        for _ in self._shuffled:
            self._cursor = (self._cursor + 1) % len(self._shuffled)
            node = self._shuffled[self._cursor]
            if node in self._heard and node not in self._drained and (grant := node.offer(task)):
                yield node, grant
                found, good = found + 1, good + node.placement.is_good(grant)
                if good == self._sample_size or found == WIDEST_SEARCH * self._sample_size:
                    return

    def _score(self, offer: tuple[Node, Grant]) -> tuple[float, float]:
        node, grant = offer
        fill, site = node.fill_with(grant), node.machine.site
        score = node.placement.score(Offer(site.name, site.zone_name, site.rack_name, len(node.bookings), fill, grant))
        return score, fill if self._nomad.algorithm == "binpack" else -fill
