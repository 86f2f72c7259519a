"""The controller of one kind of composite: what starts a reconcile, and what follows it."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.worlds.crossplane.api import Change, Composite
from wireproof_simulator.worlds.crossplane.course import Course, Steps
from wireproof_simulator.worlds.crossplane.queueing import Breaker, WorkQueue
from wireproof_simulator.worlds.crossplane.reconcile import ControlPlane, Reconcile, Result

JITTER = 0.1
_REQUEUE = 0xC106
_OWN_CHANGES = (Change.CREATED, Change.EDITED, Change.STATUS)


class Observer(Protocol):
    def began(self, composite: Composite, waited: float) -> None: ...

    def ended(self, composite: Composite, generation: int, result: Result) -> None:
        """`generation` is the one that the reconcile saw."""


class Controller:
    def __init__(self, plane: ControlPlane, observers: Sequence[Observer]) -> None:
        self.plane = plane
        self.queue = plane.simulation.part(WorkQueue)(
            plane.simulation, plane.machine, plane.settings.workers, self._begin
        )
        self._observers = observers
        self._reconcile_class = plane.simulation.part(Reconcile)
        self._realtime = plane.settings.mode == "realtime"
        self._breakers: defaultdict[Composite, Breaker] = defaultdict(Breaker)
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

    def _begin(self, composite: Composite, waited: float) -> None:
        course = Course(self.plane.simulation, self.plane.machine)
        course.start(self._work(composite, waited, course))

    def _work(self, composite: Composite, waited: float, course: Course) -> Steps[None]:
        simulation, number, generation = self.plane.simulation, next(self._numbers), composite.generation
        for observer in self._observers:
            observer.began(composite, waited)
        result = yield from self._reconcile_class(self.plane, composite, course).run()
        simulation.counters["reconciles"] += 1
        for observer in self._observers:
            observer.ended(composite, generation, result)
        self._requeue(composite, result, chance(simulation.seed, _REQUEUE, number))
        self.queue.done(composite)

    def _requeue(self, composite: Composite, result: Result, luck: float) -> None:
        if result.failure or not (self._realtime or result.ready):
            self.queue.back_off(composite)
            return
        self.queue.reset_backoff(composite)
        if interval := result.ttl if self._realtime else self.plane.settings.poll_interval:
            self.queue.add_after(composite, interval * (1 + JITTER * (2 * luck - 1)))
