"""Mistakes in the control plane, and some of the reference function's, that trip the invariants."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_reference.crossplane.function.defects import DEFECTS as FUNCTION_DEFECTS
from wireproof_reference.crossplane.function.defects import composing
from wireproof_reference.crossplane.function.defects.registry import rewriting
from wireproof_reference.crossplane.function.server import FunctionServer
from wireproof_reference.defects import Defect, Defects
from wireproof_simulator.scenario.registry import Reference
from wireproof_simulator.worlds.crossplane.api import Composite
from wireproof_simulator.worlds.crossplane.invariants import AT_REST, COLLECTED, KEPT, READY, SERIAL
from wireproof_simulator.worlds.crossplane.queueing import WorkQueue
from wireproof_simulator.worlds.crossplane.reconcile import Conclusion, Reconcile, Write


def _hosted(build: Callable[[], FunctionServer]) -> type | None:
    core = build().make_core
    assert isinstance(core, type)
    assert issubclass(core, FunctionCore)
    return None if core is FunctionCore or core.methods != FunctionCore.methods else core


REFERENCES = [Reference("crossplane", _hosted, "the function's gRPC server, flags or TLS")]

DEFECTS: Defects[type] = Defects("simulator")
defect = DEFECTS.marker(lambda part: part)


@defect("queue-ignores-running", SERIAL.name)
class QueueIgnoresRunning(WorkQueue):
    """The work queue removes duplicates among the waiting composites, but not among those being reconciled."""

    def add(self, composite: Composite) -> None:
        self._processing.discard(composite)
        super().add(composite)


@defect("never-retries", READY.name)
class NeverRetries(WorkQueue):
    """A failed reconcile is not queued again, so it waits for an event or the hourly resync."""

    def back_off(self, composite: Composite) -> None:
        pass


@defect("collects-after-fatal", KEPT.name)
class CollectsAfterFatal(Reconcile):
    """The control plane takes a pipeline that ended in a FATAL result for one that desires nothing."""

    def conclude(self, outcome: Outcome, observed: Mapping[str, Object]) -> Conclusion:
        is_fatal = outcome.failure and outcome.failure.fault is Fault.FATAL
        return super().conclude(Outcome() if is_fatal else outcome, observed)


@defect("never-collects", COLLECTED.name)
class NeverCollects(Reconcile):
    """The control plane applies what is desired, and deletes nothing."""

    def writes(self, conclusion: Conclusion) -> list[Write]:
        return super().writes(replace(conclusion, delete=()))


for _name, _rewrite, _invariant in (
    ("creates-only-once", composing.creates_only_once, KEPT),
    ("never-ready", composing.never_ready, READY),
    ("counts-reconciles", composing.counts_reconciles, AT_REST),
):
    _summary = f"The function: {FUNCTION_DEFECTS[_name].summary}"
    DEFECTS.add(Defect(_name, _summary, (_invariant.name,), rewriting(_rewrite)))
