"""Mistakes in the control plane, and some of the reference function's, that trip the invariants."""

from dataclasses import replace

from wireproof_reference.crossplane.caller.apply import Plan
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome
from wireproof_reference.crossplane.function.defects import DEFECTS as FUNCTION_DEFECTS
from wireproof_reference.crossplane.function.defects import composing
from wireproof_reference.crossplane.function.defects.registry import rewriting
from wireproof_reference.defects import Defect, Defects
from wireproof_simulator.crossplane.api import Composite
from wireproof_simulator.crossplane.controller import Parts
from wireproof_simulator.crossplane.invariants import AT_REST, COLLECTED, KEPT, READY, SERIAL
from wireproof_simulator.crossplane.queueing import WorkQueue
from wireproof_simulator.crossplane.reconcile import Reconcile

DEFECTS: Defects[Parts] = Defects("simulator")


def _with_queue(queue: type[WorkQueue]) -> Parts:
    return Parts(queue=queue)


def _with_reconcile(reconcile: type[Reconcile]) -> Parts:
    return Parts(reconcile=reconcile)


queue_defect = DEFECTS.marker(_with_queue)
reconcile_defect = DEFECTS.marker(_with_reconcile)


@queue_defect("queue-ignores-running", SERIAL.name)
class QueueIgnoresRunning(WorkQueue):
    """The work queue removes duplicates among the waiting composites, but not among those being reconciled."""

    def add(self, composite: Composite) -> None:
        self._processing.discard(composite)
        super().add(composite)


@queue_defect("never-retries", READY.name)
class NeverRetries(WorkQueue):
    """A failed reconcile is not queued again, so it waits for an event or the hourly resync."""

    def back_off(self, composite: Composite) -> None:
        pass


@reconcile_defect("collects-after-fatal", KEPT.name)
class CollectsAfterFatal(Reconcile):
    """The control plane takes a pipeline that ended in a FATAL result for one that desires nothing."""

    def _conclude(self, outcome: Outcome) -> None:
        if outcome.failure and outcome.failure.fault is Fault.FATAL:
            self._plan(Outcome())
        else:
            super()._conclude(outcome)


@reconcile_defect("never-collects", COLLECTED.name)
class NeverCollects(Reconcile):
    """The control plane applies what is desired, and deletes nothing."""

    def _carry_out(self, planned: Plan, outcome: Outcome) -> None:
        super()._carry_out(replace(planned, delete=[]), outcome)


for _name, _rewrite, _invariant in (
    ("creates-only-once", composing.creates_only_once, KEPT),
    ("never-ready", composing.never_ready, READY),
    ("counts-reconciles", composing.counts_reconciles, AT_REST),
):
    _summary = f"The function: {FUNCTION_DEFECTS[_name].summary}"
    DEFECTS.add(Defect(_name, _summary, (_invariant.name,), Parts(function=rewriting(_rewrite))))
