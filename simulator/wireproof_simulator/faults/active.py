"""The faults of a run. Each is a simpy process, and they may overlap."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import simpy

from wireproof_reports.simulation import FaultMark
from wireproof_simulator.faults.kind import Condition, Direction, Fault, Selection
from wireproof_simulator.faults.kinds import Crash
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Impairment, Machine
from wireproof_simulator.kernel.places import Places
from wireproof_simulator.kernel.run import Run
from wireproof_simulator.kernel.world import Change, Resource, World

_UNUSED: dict[Resource, str] = {
    "processor": "nothing that is simulated runs there",
    "network": "nothing that is simulated there depends on the speed of its links",
    "disk": "nothing that is simulated there uses its disk",
    "clock": "nothing that is simulated there goes by the time of day",
}


@dataclass
class _Begun:
    fault: Fault
    number: int
    text: str
    machines: Sequence[Machine]
    others: Sequence[Machine]
    """Those that it can cut its machines off from, unless they are among them."""
    resources: dict[Resource, None] = field(default_factory=dict)
    note: str | None = None
    """Once it has healed."""


class ActiveFaults:
    def __init__(self, run: Run, services: Mapping[str, World]) -> None:
        self.places = Places([machine.site for machine in run.simulation.machines])
        self._run = run
        self._simulation = run.simulation
        self._services = services
        self._numbers = count()
        self._begun: list[_Begun] = []
        self._conditions: defaultdict[Machine, dict[int, Condition]] = defaultdict(dict)

    def inflict(self, fault: Fault) -> simpy.Event:
        """The event comes when the fault has healed or, if it never does, when it has begun."""
        begun = self._simulation.event()
        course = self._simulation.process(self._course(fault, next(self._numbers), begun))
        self._run.awaited.append(course if fault.lasts < math.inf else begun)
        return self._run.awaited[-1]

    def take_down(self, machines: Sequence[Machine], seconds: float) -> Process:
        """For an operation, which has a mark of its own."""
        text = f"restart {', '.join(map(str, machines))}"
        this = _Begun(
            Fault(self._simulation.now, Crash(), "machine", (), seconds), next(self._numbers), text, machines, ()
        )
        self._change(this, Condition(down=True), seconds)
        yield self._simulation.timeout(seconds)
        self._change(this, Condition(down=True), None)

    def select(self, selection: Selection) -> list[Machine]:
        simulation, (scope, targets) = self._simulation, selection
        if scope == "service":
            named = (name for name in self._services if name in targets)
            return list(dict.fromkeys(machine for name in named for machine in self._services[name].machines_of(name)))
        if scope == "machine":
            return [machine for machine in simulation.machines if machine.index in targets]
        everywhere = (*simulation.machines, *simulation.service_machines)
        return [machine for machine in everywhere if getattr(machine.site, scope) in targets]

    def text(self, selection: Selection) -> str:
        return self.places.phrase(*selection)

    def marks(self) -> list[FaultMark]:
        return [
            FaultMark(
                kind=each.fault.kind.name,
                text=each.text,
                start=each.fault.at,
                end=each.fault.end if each.fault.lasts < math.inf else None,
                note=self._why_no_effect(each) if each.note is None else each.note,
            )
            for each in self._begun
        ]

    def _course(self, fault: Fault, number: int, begun: simpy.Event) -> Process:
        simulation = self._simulation
        yield simulation.timeout(fault.at - simulation.now)
        selection = Selection(fault.scope, fault.targets)
        text, machines = f"{fault.kind.name} {self.text(selection)}", self.select(selection)
        others = [*simulation.machines, *simulation.service_machines]
        if fault.others:
            text, others = f"{text} from {self.text(fault.others)}", self.select(fault.others)
        if (direction := getattr(fault.kind, "direction", "both")) != "both":
            text += f" ({direction} only)"
        this = _Begun(fault, number, text, machines, others)
        self._begun.append(this)
        begun.succeed()
        left = fault.lasts
        for condition, wanted in fault.kind.phases():
            seconds = min(wanted, left)
            self._change(this, condition, seconds)
            if seconds == math.inf:
                return
            yield simulation.timeout(seconds)
            self._change(this, condition, None)
            if (left := left - seconds) <= 0:
                break
        this.note = self._why_no_effect(this)

    def _change(self, begun: _Begun, condition: Condition, lasts: float | None) -> None:
        """Without `lasts`, the condition heals. It takes hold of all its machines before any of them reacts."""
        simulation, network = self._simulation, self._simulation.network
        change = Change(begun.machines, condition.resources)
        if condition == Condition(down=True):
            change = replace(change, merely="restart" if lasts is None else "crash")
        if not change.resources:
            return
        self._run.look_closely()
        begun.resources |= dict.fromkeys(change.resources)
        for world in self._run.worlds.values():
            world.before_fault(change)
        simulation.record("heal" if lasts is None else "fault", "faults", begun.text)
        was_up = [machine.up for machine in begun.machines]
        for machine in begun.machines:
            active = self._conditions[machine]
            if lasts is None:
                del active[begun.number]
            else:
                active[begun.number] = condition
            machine.set_state(
                up=not any(each.down for each in active.values()), paused=any(each.paused for each in active.values())
            )
            machine.disk_full = any(each.disk_full for each in active.values())
            if condition.disk_slowdown != 1:
                machine.drive.slow_down(math.prod(each.disk_slowdown for each in active.values()))
            if condition.skew:
                machine.set_skew(sum(each.skew for each in active.values()), healed=lasts is None)
            if "network" in change.resources:
                network.throttle(machine, math.prod(each.slowdown / (1 - each.loss) for each in active.values()))
                if lasts is not None:
                    now = simulation.now
                    network.impair(
                        machine, Impairment(now, now + lasts, condition.delay, condition.slowdown, condition.loss)
                    )
        if condition.cut_off:
            _switch_partition(begun, condition.direction)
        network.break_unreachable()
        for machine, up in zip(begun.machines, was_up, strict=True):
            machine.react(was_up=up)
        for machine in begun.machines if condition.disk_lost and lasts is not None else ():
            for lost in machine.on_disk_loss:
                lost()
        for world in self._run.worlds.values():
            world.after_fault(change)

    def _why_no_effect(self, begun: _Begun) -> str:
        machines = begun.machines
        if not begun.resources:
            return "its `by` or `rate` changes nothing"
        if not machines:
            return "the service ran on no machine at that time"
        if next(iter(begun.fault.kind.phases()))[0].cut_off and set(machines).issuperset(begun.others):
            return "it leaves all machines on one side"
        used = (each for world in self._run.worlds.values() for machine in machines for each in world.uses(machine))
        return "" if any(each in begun.resources for each in used) else _UNUSED[next(iter(begun.resources))]


def _switch_partition(begun: _Begun, direction: Direction) -> None:
    """On if it is off, and off if it is on."""
    near, far = begun.machines, set(begun.others).difference(begun.machines)
    for bit, (way, senders, hearers) in enumerate((("out", near, far), ("in", far, near)), 2 * begun.number):
        if direction in (way, "both"):
            for machine in senders:
                machine.mute ^= 1 << bit
            for machine in hearers:
                machine.deaf ^= 1 << bit
