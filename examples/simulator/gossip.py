"""A world: machine 0 knows a rumour, and every machine that has heard it passes it on. A crash forgets it.

gossip: {interval: 5s}
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from wireproof_reference.defects import Defect
from wireproof_reports.simulation import Figure
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.world import Invariant, Plot, Violation, World
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.scenario.registry import WorldKind
from wireproof_simulator.sections import Section
from wireproof_simulator.units import Period

ALL_HEAR = Invariant("all-hear", "In the end every running machine has heard the rumour.", "convergence")


class Gossip(Section):
    interval: Period = 1.0


class Teller:
    def listeners(self, machines: Sequence[Machine], dice: random.Random) -> Iterator[Machine]:
        while True:
            yield dice.choice(machines)


class TiresEarly(Teller):
    def listeners(self, machines: Sequence[Machine], dice: random.Random) -> Iterator[Machine]:
        yield dice.choice(machines)


class GossipWorld(World):
    title = "Gossip"
    invariants = (ALL_HEAR,)
    plots = (Plot("Machines", "count", {"informed": "have heard"}),)

    def __init__(self, section: Gossip, datacenter: Datacenter) -> None:
        self.simulation, self.interval = datacenter.simulation, section.interval
        self.informed: set[Machine] = set()
        self.last_news = 0.0
        for machine in self.simulation.machines:
            machine.on_crash.append(partial(self.informed.discard, machine))
        self.hear(self.simulation.machines[0])

    def hear(self, machine: Machine) -> None:
        if machine not in self.informed:
            self.informed.add(machine)
            self.last_news = self.simulation.now
            self.simulation.record("heard", str(machine))
            machine.spawn(self.tell(machine))

    def tell(self, machine: Machine) -> Process:
        dice = random.Random(f"{self.simulation.seed} {machine} {machine.life}")
        for listener in self.simulation.part(Teller)().listeners(self.simulation.machines, dice):
            yield machine.wait(self.interval)
            self.simulation.network.send(machine, listener, self.hear, listener)

    def gauges(self) -> Mapping[str, float]:
        return {"informed": len(self.informed)}

    def unconverged(self) -> Iterator[Violation]:
        for machine in self.simulation.machines:
            if machine.running and machine not in self.informed:
                yield Violation(ALL_HEAR.name, str(machine), "it has not heard")

    def figures(self) -> Sequence[Figure]:
        seconds = None if any(self.unconverged()) else self.last_news
        return [Figure(name="time_to_spread", label="Time until all have heard", value=seconds, unit="seconds")]


WORLD = WorldKind(
    Gossip,
    GossipWorld,
    defects=[Defect("tires-early", "A machine passes the rumour on only once.", (ALL_HEAR.name,), TiresEarly)],
)
