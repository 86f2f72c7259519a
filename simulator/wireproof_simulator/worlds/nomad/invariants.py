"""What must hold on every machine. It is judged from the scenario and from tasks as they start and end, and never
from the scheduler's books."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from wireproof_protos.nomad.topology import Topology
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.tasks import Allocation, Task
from wireproof_simulator.kernel.world import Invariant
from wireproof_simulator.worlds.nomad.section import Nomad

NO_CORE_TWICE = Invariant("no-core-given-twice", "No two running tasks hold the same core.")
NO_TASK_TWICE = Invariant("no-task-runs-twice", "No task has two processes at once, whatever was restarted.")
NO_DISABLED_CORE = Invariant("no-disabled-core-used", "No task holds a core that is disabled or reserved.")
CAPACITY_KEPT = Invariant(
    "capacity-kept", "The tasks of a machine take no more MHz than its total compute less what is reserved."
)
PLUGIN_KNOWS_TOPOLOGY = Invariant(
    "plugin-knows-topology", "Each plugin knows its machine's distances and usable cores, and reports every NUMA node."
)
TASKS_RUN = Invariant(
    "all-tasks-run",
    "In the end every task runs on a machine that can be reached, unless it is pinned to one that cannot.",
    "convergence",
)
INVARIANTS = (NO_CORE_TWICE, NO_TASK_TWICE, NO_DISABLED_CORE, CAPACITY_KEPT, PLUGIN_KNOWS_TOPOLOGY, TASKS_RUN)


class _Hardware:
    def __init__(self, topology: Topology, nomad: Nomad) -> None:
        self.topology = topology
        self.mhz = {core.id: core.base_speed or core.max_speed or core.guess_speed for core in topology.cores}
        self.allowed = {core.id for core in topology.cores if not core.disabled}.difference(nomad.reserved_cores)
        self.limit = (topology.total_override or sum(self.mhz.values())) - (nomad.reserved_cpu or topology.withheld)


class CoreWatch:
    def __init__(self, simulation: Simulation, topologies: Mapping[str, Topology], nomad: Nomad) -> None:
        self._violate = simulation.violate
        self._hardware = {name: _Hardware(topology, nomad) for name, topology in topologies.items()}
        self._holders: dict[tuple[Machine, int], Task] = {}
        self._taken: Counter[Machine] = Counter()
        self._running: set[Task] = set()

    def started(self, task: Task, allocation: Allocation) -> None:
        machine = allocation.machine
        hardware = self._hardware[machine.site.hardware]
        if task in self._running:
            self._violate(NO_TASK_TWICE.name, str(task), f"it was started on {machine} while it was running")
        self._running.add(task)
        for core in allocation.cores:
            if core not in hardware.allowed:
                self._violate(NO_DISABLED_CORE.name, str(task), f"it got core {core} of {machine}, which is disabled")
            if holder := self._holders.get((machine, core)):
                self._violate(NO_CORE_TWICE.name, str(task), f"it got core {core} of {machine}, which {holder} holds")
            self._holders[machine, core] = task
        self._taken[machine] += self._mhz(task, allocation)
        if self._taken[machine] > hardware.limit:
            problem = f"with it the tasks of {machine} take {self._taken[machine]:,} MHz of {hardware.limit:,}"
            self._violate(CAPACITY_KEPT.name, str(task), problem)

    def ended(self, task: Task, allocation: Allocation) -> None:
        self._running.remove(task)
        for core in allocation.cores:
            del self._holders[allocation.machine, core]
        self._taken[allocation.machine] -= self._mhz(task, allocation)

    def configured(self, machine: Machine, known: Topology | None, fingerprint: Any) -> None:
        hardware = self._hardware[machine.site.hardware]
        real = hardware.topology
        devices = sum(len(group.devices) for group in fingerprint.device_group)
        if known is None:
            problem = "knows no topology"
        elif known.distances != real.distances:
            problem = f"has the distances {known.distances}, and not {real.distances}"
        elif wrong := hardware.allowed ^ {core.id for core in known.cores if not core.disabled}:
            problem = f"is wrong about whether core {min(wrong)} can be used"
        elif devices != len(real.nodes):
            problem = f"reports {devices} devices, and not one for each of {len(real.nodes)} nodes"
        else:
            return
        self._violate(PLUGIN_KNOWS_TOPOLOGY.name, str(machine), f"its plugin {problem}")

    def _mhz(self, task: Task, allocation: Allocation) -> int:
        speeds = self._hardware[allocation.machine.site.hardware].mhz
        return task.mhz + sum(speeds[core] for core in allocation.cores)
