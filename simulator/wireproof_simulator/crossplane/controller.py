"""The controller of one kind of composite: what starts a reconcile, and what follows it."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from wireproof_protos.crossplane import RECONCILE_SECONDS
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_simulator.crossplane.api import ApiServer, Change, Composite
from wireproof_simulator.crossplane.functions import Channel
from wireproof_simulator.crossplane.queueing import Breaker, WorkQueue
from wireproof_simulator.crossplane.reconcile import IdleRun, Reconcile, Result, Seeds
from wireproof_simulator.crossplane.section import Crossplane
from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation

JITTER = 0.1
_REQUEUE = 0xC106
_OWN_CHANGES = (Change.CREATED, Change.EDITED, Change.STATUS)


class Observer(Protocol):
    def began(self, composite: Composite, waited: float) -> None: ...

    def ended(self, composite: Composite, generation: int, result: Result) -> None:
        """`generation` is the one that the reconcile saw."""


@dataclass(frozen=True)
class Parts:
    """What a defect can replace."""

    function: type[FunctionCore] = FunctionCore
    queue: type[WorkQueue] = WorkQueue
    reconcile: type[Reconcile] = Reconcile


@dataclass(frozen=True)
class ControlPlane:
    """What the controllers share during one life of the process."""

    simulation: Simulation
    machine: Machine
    settings: Crossplane
    parts: Parts
    api: ApiServer
    channels: dict[str, Channel]
    observers: Sequence[Observer]
    call_ids: Iterator[int] = field(default_factory=itertools.count)


class Controller:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.queue = plane.parts.queue(plane.simulation, plane.machine, plane.settings.workers, self._begin)
        self.seeds: dict[Composite, Seeds] = {}
        self.idle_runs: dict[Composite, IdleRun] = {}
        self._realtime = plane.settings.mode == "realtime"
        self._breakers: defaultdict[Composite, Breaker] = defaultdict(Breaker)
        self._running: dict[Composite, tuple[int, Reconcile]] = {}
        self._numbers = itertools.count()

    def notice(self, change: Change, composite: Composite) -> None:
        """A watch event."""
        if not self._realtime and change not in _OWN_CHANGES:
            return
        simulation, breaker = self.plane.simulation, self._breakers[composite]
        was_open = breaker.is_open(simulation.now)
        if change is Change.RESOURCE_DELETED or breaker.lets_through(simulation.now):
            self.queue.add(composite)
        elif not was_open:
            simulation.counters["breakers_opened"] += 1
            simulation.record("breaker-opened", composite.subject)

    def keep_seeds(self, composite: Composite, asked: Seeds) -> Seeds:
        """What the steps asked for is fetched up front next time, in realtime mode."""
        # Copies, since a part of a message keeps all of it in memory.
        seeds = {
            step: pb.Requirements.FromString(encoded)
            for step, requirements in asked.items()
            if self._realtime and (encoded := requirements.SerializeToString())
        }
        if seeds or composite in self.seeds:
            self.seeds[composite] = seeds
        return seeds

    def finish(self, reconcile: Reconcile, result: Result) -> None:
        composite = reconcile.composite
        number, _ = self._running.pop(composite)
        self.plane.simulation.counters["reconciles"] += 1
        for observer in self.plane.observers:
            observer.ended(composite, reconcile.generation, result)
        self._requeue(composite, result, chance(self.plane.simulation.seed, _REQUEUE, number))
        self.queue.done(composite)

    def _requeue(self, composite: Composite, result: Result, luck: float) -> None:
        if result.failure or not (self._realtime or result.ready):
            self.queue.back_off(composite)
            return
        self.queue.reset_backoff(composite)
        if interval := result.ttl if self._realtime else self.plane.settings.poll_interval:
            self.queue.add_after(composite, interval * (1 + JITTER * (2 * luck - 1)))

    def _begin(self, composite: Composite, waited: float) -> None:
        for observer in self.plane.observers:
            observer.began(composite, waited)
        number, reconcile = self._running[composite] = next(self._numbers), self.plane.parts.reconcile(self, composite)
        # The timer holds a number and not the reconcile, whose messages would stay in memory until the deadline.
        self.plane.machine.after(RECONCILE_SECONDS, self._expire, composite, number)
        reconcile.start()

    def _expire(self, composite: Composite, number: int) -> None:
        if (running := self._running.get(composite)) and running[0] == number:
            running[1].expire()
