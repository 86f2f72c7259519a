"""What earlier steps desired must come back. Canaries stand in for those steps."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from wireproof_conformance.crossplane import made_up
from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.compare import ABSENT, Path, losses, path_text, shown
from wireproof_conformance.crossplane.options import FILES_OPTION
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.crossplane.turns import Change, Turn
from wireproof_conformance.engine import (
    MUST,
    Failed,
    Inconclusive,
    NotRun,
    Unsupported,
    expect,
    for_all,
    requirement,
    show,
)
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, from_struct
from wireproof_reference.crossplane.caller.pipeline import Fault
from wireproof_reference.crossplane.objects import mapping

KEPT = ("XFN-DES-001",)
EXPLICIT = (pb.READY_TRUE, pb.READY_FALSE)


def _planted(session: FunctionSession, changes: dict[str, Change], *, composite: bool = False) -> Iterator[Turn]:
    """Each baseline with each change, where the function still accepts it. `composite` leaves out Operations."""
    baselines = [turn for turn in session.evidence.baselines if not (composite and turn.is_operation)]
    if not baselines:
        raise NotRun("An Operation has no composite resource.", option=FILES_OPTION)
    turns = []
    for baseline in baselines:
        for what, change in changes.items():
            turns.append(turn := session.take(baseline.changing(change), f"{baseline.name}, with {what}"))
            if turn.accepted:
                yield turn
    if not any(turn.accepted for turn in turns):
        if failure := next((turn for turn in turns if turn.fault is not Fault.FATAL), None):
            raise Inconclusive(
                "The function accepts the request, but not with what wireproof added as an earlier step's output. "
                f"That got {failure}."
            )
        # Crossplane applies nothing after FATAL.
        raise Unsupported(f"The function refuses unknown output of earlier steps, so it cannot lose any: {turns[0]}.")


def _with_canary(session: FunctionSession, key: str, then: Change = lambda request: None) -> Iterator[Turn]:
    def plant(request: pb.RunFunctionRequest, observed: bool) -> None:
        made_up.add_canary(request, key, observed=observed and request.HasField("observed"))
        then(request)

    changes: dict[str, Change] = {
        f"{key} desired by an earlier step": partial(plant, observed=False),
        f"{key} desired by an earlier step and observed": partial(plant, observed=True),
    }
    return _planted(session, changes)


def _expect_intact(turn: Turn, path: Path, sent: Any, returned: Any) -> None:
    for loss in losses(sent, returned, path):
        raise Failed(
            path_text(loss.path),
            expected=shown(loss.before),
            received=shown(loss.after),
            exchange=turn.final.entries,
        )


def _for_awkward_values(session: FunctionSession, check: Callable[[Any], None]) -> None:
    judged, declined = False, None

    def attempt(example: Object) -> None:
        nonlocal judged, declined
        try:
            check(example["value"])
            judged = True
        except (NotRun, Inconclusive, Unsupported) as reason:
            declined = reason

    _ = session.evidence.baselines
    # In an object, so that a counterexample of null can be told from none.
    examples = made_up.VALUES.map(lambda value: {"value": value})
    for_all(session.run, examples, attempt, examples=12, always=[{"value": v} for v in made_up.AWKWARD_VALUES])
    if declined and not judged:
        raise declined


@requirement(
    "XFN-DES-001",
    MUST,
    "Desired resources of earlier steps are still present under their keys.",
    needs=SERVED,
    consequence="Crossplane deletes every composed resource that the last step leaves out.",
)
def test_resources_of_earlier_steps_stay(session: FunctionSession) -> None:
    key = made_up.token(session.run.random())
    for turn in _with_canary(session, key):
        keys = sorted(turn.response.desired.resources)
        expect(keys, "The keys of desired.resources", turn.final.entries).to(key in keys, f"{key} among them")
    for turn in session.evidence.accepted:
        # Holding back what does not exist yet deletes nothing.
        existing = set(turn.request.desired.resources) & set(turn.request.observed.resources)
        keys = sorted(turn.response.desired.resources)
        for lost in sorted(existing - set(keys)):
            subject = f"The keys of desired.resources from {turn.name}"
            raise Failed(subject, expected=f"{lost} among them", received=show(keys), exchange=turn.final.entries)


@requirement(
    "XFN-DES-002",
    MUST,
    "Values in the resources of earlier steps survive exactly, including null, empty containers, zero, false, "
    "fractions, large integers and Unicode.",
    needs=KEPT,
    consequence="Crossplane applies the altered value, and removes a field that is left out.",
)
def test_values_of_earlier_steps_survive(session: FunctionSession) -> None:
    key = made_up.token(session.run.random())

    def survives(value: Any) -> None:
        for turn in _planted(session, {f"{key} desired": lambda request: made_up.add_canary(request, key, value)}):
            returned = turn.response.desired.resources.get(key)
            body = from_struct(returned.resource) if returned else ABSENT
            sent = made_up.canary(key, value)
            # Naming or labelling the resources of others is a legitimate job for a function.
            del sent["metadata"]
            _expect_intact(turn, ("desired", "resources", key, "resource"), sent, body)

    _for_awkward_values(session, survives)


@requirement(
    "XFN-DES-003",
    MUST,
    "The ready value that an earlier step set on a desired resource is not reset to UNSPECIFIED.",
    needs=KEPT,
    consequence="Only READY_TRUE counts as ready, so the XR can stay unready for good.",
)
def test_readiness_of_earlier_steps_survives(session: FunctionSession) -> None:
    key = made_up.token(session.run.random())
    for ready in EXPLICIT:
        for turn in _with_canary(session, key, lambda r: setattr(r.desired.resources[key], "ready", ready)):  # noqa: B023
            _expect_readiness_kept(turn)
    for turn in session.evidence.accepted:
        _expect_readiness_kept(turn)


def _expect_readiness_kept(turn: Turn) -> None:
    for key, sent in sorted(turn.request.desired.resources.items()):
        returned = turn.response.desired.resources.get(key)
        if sent.ready not in EXPLICIT or returned is None or returned.ready != pb.READY_UNSPECIFIED:
            continue
        # A resource that the function replaced, rather than added to, is its own from then on.
        if not any(losses(from_struct(sent.resource), from_struct(returned.resource))):
            raise Failed(
                path_text(("desired", "resources", key, "ready")),
                expected=pb.Ready.Name(sent.ready),
                received="READY_UNSPECIFIED",
                exchange=turn.final.entries,
            )


@requirement(
    "XFN-DES-004",
    MUST,
    "Fields that earlier steps wrote to the desired XR's status are kept.",
    needs=SERVED,
    consequence="What earlier steps wrote to the XR's status is lost.",
)
def test_composite_status_of_earlier_steps_survives(session: FunctionSession) -> None:
    key = made_up.token(session.run.random())

    def survives(value: Any) -> None:
        def plant(request: pb.RunFunctionRequest) -> None:
            made_up.desired_composite(request).resource.get_or_create_struct("status").update({key: value})

        for turn in _planted(session, {f"the XR's status.{key} desired": plant}, composite=True):
            status = mapping(from_struct(turn.response.desired.composite.resource), "status")
            _expect_intact(turn, ("desired", "composite", "resource", "status"), {key: value}, status)

    _for_awkward_values(session, survives)


@requirement(
    "XFN-DES-005",
    MUST,
    "Connection details that earlier steps gave the desired XR are kept byte for byte.",
    needs=SERVED,
    consequence="The details go missing from the XR's connection Secret, or arrive damaged.",
)
def test_connection_details_of_earlier_steps_survive(session: FunctionSession) -> None:
    key = made_up.token(session.run.random())
    details = {f"{key}-text": b" two\nlines\n", f"{key}-binary": bytes(range(0, 256, 17))}

    def plant(request: pb.RunFunctionRequest) -> None:
        made_up.desired_composite(request).connection_details.update(details)

    for turn in _planted(session, {"connection details of the XR desired": plant}, composite=True):
        returned = dict(turn.response.desired.composite.connection_details)
        _expect_intact(turn, ("desired", "composite", "connection_details"), details, returned)


@requirement(
    "XFN-DES-006",
    MUST,
    "The desired.composite.ready that an earlier step set is not reset to UNSPECIFIED.",
    needs=SERVED,
    consequence="An earlier step's decision on the XR's readiness is lost, so the XR can turn ready too soon.",
)
def test_composite_readiness_survives(session: FunctionSession) -> None:
    def plant(request: pb.RunFunctionRequest, ready: pb.Ready.ValueType) -> None:
        made_up.desired_composite(request).ready = ready

    changes: dict[str, Change] = {f"the XR {pb.Ready.Name(r)}": partial(plant, ready=r) for r in EXPLICIT}
    for turn in _planted(session, changes, composite=True):
        if turn.response.desired.composite.ready == pb.READY_UNSPECIFIED:
            raise Failed(
                "desired.composite.ready",
                expected=pb.Ready.Name(turn.request.desired.composite.ready),
                received="READY_UNSPECIFIED",
                exchange=turn.final.entries,
            )


@requirement(
    "XFN-CTX-001",
    MUST,
    "Context keys that the function did not set are returned with their values.",
    needs=SERVED,
    consequence="Later steps get only the context that this step returns, so whatever they built from the lost keys "
    "is removed.",
)
def test_context_of_earlier_steps_survives(session: FunctionSession) -> None:
    key = f"{made_up.GROUP}/{made_up.token(session.run.random())}"

    def survives(value: Any) -> None:
        for turn in _planted(session, {f"the context key {key}": lambda r: r.context.update({key: value})}):
            _expect_intact(turn, ("context",), {key: value}, from_struct(turn.response.context))

    _for_awkward_values(session, survives)
