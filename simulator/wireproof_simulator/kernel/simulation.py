"""The ground that worlds share: time, machines, the network, counters and the trace."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NoReturn, TextIO, TypeVar

from wireproof_simulator.kernel.clock import Clock
from wireproof_simulator.kernel.disks import DiskSpeed
from wireproof_simulator.kernel.machines import OUTSIDE, Machine, Site
from wireproof_simulator.kernel.network import Links, Network
from wireproof_simulator.kernel.trace import Trace
from wireproof_simulator.kernel.world import Violation

Part = TypeVar("Part")


class Violated(BaseException):
    """Ends the run. It is no `Exception`, so that nothing between an invariant and the run can swallow it."""

    def __init__(self, violation: Violation) -> None:
        self.violation = violation


class Simulation(Clock):
    def __init__(
        self,
        sites: Sequence[Site],
        links: Links,
        *,
        duration: float,
        seed: int = 0,
        exact: bool = False,
        disk_speed: DiskSpeed | None = None,
        parts: Sequence[type] = (),
        trace_file: TextIO | None = None,
    ) -> None:
        super().__init__()
        self.duration = duration
        """When load stops."""
        self.deadline = math.inf
        """When the time to settle is over. It is known once load and faults have ended."""
        self.seed = seed
        self.exact = exact
        self.parts = parts
        """Classes that take the place of those they derive from, such as a defect's."""
        self.machines = [Machine(self, index, site, disk_speed) for index, site in enumerate(sites)]
        """The scenario's machines, by number."""
        self.service_machines: list[Machine] = []
        self.network = Network(self, links, seed)
        self.counters: Counter[str] = Counter()
        self.trace = Trace(trace_file)

    def part(self, sound: type[Part]) -> type[Part]:
        """The class to build: `sound`, or the subclass that this run has in its place."""
        return next((each for each in self.parts if issubclass(each, sound)), sound)

    def add_machine(self, name: str, zone: int = OUTSIDE) -> Machine:
        """A machine for a service. It stands in no rack, and shares the faults of its zone if it has one."""
        machine = Machine(self, len(self.machines) + len(self.service_machines), Site(name, zone))
        self.service_machines.append(machine)
        return machine

    def record(self, event: str, subject: str, *details: Any) -> None:
        """Add a state change or a decision to the trace. The `repr` of the details is hashed, so give no sets."""
        self.trace.add((self.now, event, subject, details))

    def violate(self, invariant: str, subject: str, message: str) -> NoReturn:
        raise Violated(Violation(invariant, subject, message))
