"""Whether the pipeline runs."""

from wireproof_conformance.composition.life.record import Theme
from wireproof_conformance.composition.session import CompositionSession
from wireproof_conformance.engine import MUST, SHOULD, requirement


@requirement(
    "XCO-PIP-001",
    MUST,
    "The pipeline does not fail for good, and no function dies or hangs.",
    consequence="Crossplane applies nothing, sets Synced=False, and tries again for ever.",
)
def test_the_pipeline_runs(session: CompositionSession) -> None:
    for end in session.ends:
        if excuse := session.excuse(end):
            raise excuse
        if end.failure:
            raise session.failure(end, "The pipeline", "a result", [str(end.failure)])


@requirement(
    "XCO-PIP-002",
    SHOULD,
    "The pipeline does not fail while it waits for a resource to turn ready.",
    consequence="Until the resource is ready, the XR shows Synced=False and no change to it is applied.",
)
def test_the_pipeline_bears_waiting(session: CompositionSession) -> None:
    session.require_a_whole_life()
    # Once an input has gone missing, FATAL is a good way to keep the resources.
    for record in session.reconciles(Theme.CREATION, Theme.ORDER, Theme.UNREADY):
        if record.failure:
            raise session.failure(record, "The pipeline", "a result", [str(record.failure)])
