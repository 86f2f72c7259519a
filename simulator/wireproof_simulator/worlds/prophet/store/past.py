"""What befell a shard while it was dormant, and how its new group lives through that."""

import math
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.worlds.prophet.store.group import Group
from wireproof_simulator.worlds.prophet.store.replica import Ground


class HandOver(NamedTuple):
    time: float
    heir: int
    reason: str


class Past(NamedTuple):
    outages: Mapping[int, Sequence[float]]
    """By store: when it crashed, restarted, crashed again and so on."""
    hand_overs: Sequence[HandOver] = ()
    shown_at: float = -1.0
    """When others last saw a step of it."""


def relive(ground: Ground, past: Past, machines: Sequence[Machine], found: Callable[[], Group]) -> Group:
    """`found` builds the group as it was at the start. Only the invariants watch, since all others have seen it."""
    simulation, now = ground.simulation, ground.simulation.now
    steps: list[tuple[float, int | HandOver]] = [(each.time, each) for each in past.hand_overs]
    steps += [(time, store) for store, times in past.outages.items() for time in times]
    states = [(machine.up, machine.running, machine.life, machine.drive.free_at) for machine in machines]
    for machine in machines:
        machine.up, machine.running, machine.life, machine.drive.free_at = True, True, 0, 0.0
    ground.is_reliving = True
    try:
        with simulation.rewound() as run_until:
            group = found()
            for time, step in sorted(steps, key=itemgetter(0)):
                run_until(time)
                group.wake()
                if isinstance(step, HandOver):
                    _hand_over(group, step)
                else:
                    _switch(group, step)
            run_until(math.nextafter(now, math.inf) if past.shown_at == now else now)
    finally:
        ground.is_reliving = False
        for machine, state in zip(machines, states, strict=True):
            machine.up, machine.running, machine.life, machine.drive.free_at = state
    return group


def _hand_over(group: Group, step: HandOver) -> None:
    leader, group.reason = group.leader(), step.reason
    assert leader
    leader.transfer_to(leader.progress[step.heir])


def _switch(group: Group, store: int) -> None:
    """Its machine crashes if it is up, and restarts if it is down."""
    replica = group.replicas[store]
    machine = replica.machine
    machine.up = machine.running = not machine.up
    if machine.up:
        replica.restart()
    else:
        machine.life += 1
        replica.crash()
