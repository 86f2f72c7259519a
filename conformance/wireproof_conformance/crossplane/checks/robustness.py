"""Survival. One server stands behind every XR that uses the function, so its death stalls them all.

Each check here is meant to kill a function that can be killed, so none runs against a live one.
"""

import contextlib
import copy
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from wireproof_conformance.crossplane import made_up
from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.compare import CONFIRMATIONS, Path, path_text
from wireproof_conformance.crossplane.options import FILES_OPTION
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.crossplane.turns import Change, Turn
from wireproof_conformance.engine import MUST, SHOULD, Failed, Impact, NotRun, requirement
from wireproof_protos.crossplane import MAX_MESSAGE_BYTES
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, Struct, from_struct, to_struct
from wireproof_reference.crossplane.caller.composites import CROSSPLANE_MEMBERS
from wireproof_reference.crossplane.caller.requirements import attach_meta, copy_of

MOST_MUTATIONS = 1000


def _expect_survival(session: FunctionSession, label: str, payload: bytes) -> None:
    """Any answer will do, or none."""
    client, transcript = session.client, session.run.transcript
    transcript.start_exchange()
    transcript.sent(label, payload[:64] or None)
    status = client.connection.call(client.method.path, payload, session.run.deadline(10.0))
    transcript.received(str(status))
    client.require_alive()


@requirement(
    "XFN-ROB-004",
    MUST,
    "Absent desired, desired.composite or context is handled like an empty one.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="Crossplane sends the first step no desired.composite, and later steps lack whatever the step before "
    "them left out.",
)
def test_absent_is_like_empty(session: FunctionSession) -> None:
    cases: dict[str, tuple[Change, Change]] = {
        "desired": (lambda r: r.desired.CopyFrom(pb.State()), lambda r: r.ClearField("desired")),
        "desired.composite": (
            lambda r: r.desired.composite.CopyFrom(pb.Resource(resource=Struct())),
            lambda r: r.desired.ClearField("composite"),
        ),
        "context": (lambda r: r.context.CopyFrom(Struct()), lambda r: r.ClearField("context")),
    }
    for turn in session.evidence.envelopes:
        for member, (empty, absent) in cases.items():
            baseline = session.take(turn.changing(empty), f"{turn.name}, with an empty {member}")
            session.expect_alike(
                baseline, partial(session.take, turn.changing(absent), f"the request with no {member}")
            )


@requirement(
    "XFN-ROB-002",
    MUST,
    "The server still answers after a step input that is absent, meant for another function or of the wrong types.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="Crossplane does not validate a step's input, so one faulty Composition would stop the function for "
    "every XR.",
)
def test_survives_unusable_input(session: FunctionSession) -> None:
    session.run.remark = f"The function still answered after {len(session.evidence.unusable)} kinds of input."
    session.client.require_alive()


@requirement(
    "XFN-ROB-003",
    SHOULD,
    "Unusable input is reported as a FATAL result and not as a gRPC error.",
    needs=(*SERVED, "XFN-ROB-002"),
    impact=Impact.STATEFUL,
    consequence="After a gRPC error, Crossplane also drops the events and conditions of earlier steps.",
)
def test_unusable_input_is_fatal(session: FunctionSession) -> None:
    for turn in session.evidence.unusable:
        if turn.final.rejected:
            subject = f"The answer to a request with {turn.name}"
            raise Failed(subject, expected="a FATAL result", received=str(turn), exchange=turn.entries)


@requirement(
    "XFN-ROB-008",
    MUST,
    "Given an input that it cannot use, the function answers FATAL or keeps the existing resources in the desired "
    "state.",
    needs=(*SERVED, "XFN-ROB-002"),
    impact=Impact.STATEFUL,
    consequence="Only FATAL stops Crossplane. After a warning it deletes every resource that is not desired.",
)
def test_unusable_input_deletes_nothing(session: FunctionSession) -> None:
    key = made_up.token(session.run.random())
    turns = [turn for turn in session.evidence.grown if not turn.is_operation]
    if not turns:
        raise NotRun("An Operation deletes nothing.", option=FILES_OPTION)
    for turn in turns:
        planted = turn.changing(partial(made_up.add_canary, key=key, observed=True))
        control = session.take(planted, f"{turn.name}, with {key} from an earlier step")
        if turn.accepted and not control.accepted:
            control = turn
        for label, given in made_up.unusable_inputs(from_struct(turn.request.input)):
            request = control.changing(partial(made_up.set_input, given=given))
            spoilt = partial(session.take, request, f"{turn.name}, with {label}")
            # With no input at all, a function may have another job than with one.
            _expect_nothing_deleted(session, control, spoilt, may_do_nothing=not given)


def _expect_nothing_deleted(
    session: FunctionSession, control: Turn, spoilt: Callable[[], Turn], *, may_do_nothing: bool
) -> None:
    def warnings(turn: Turn) -> set[str]:
        return {result.message for result in turn.response.results if result.severity != pb.SEVERITY_NORMAL}

    def deleted(control: Turn, turn: Turn) -> set[str]:
        wanted = control.response.desired if control.accepted else control.request.desired
        existing = set(wanted.resources) & set(control.request.observed.resources)
        own = existing - set(control.request.desired.resources)
        lost = existing - set(turn.response.desired.resources) if turn.accepted else set()
        # Defaults can stand for fewer resources. A warning, or none at all, shows that it gave up.
        gave_up = warnings(turn) - warnings(control) or (own <= lost and not may_do_nothing)
        return lost if gave_up else lost - own

    lost = deleted(control, turn := spoilt())
    for _ in range(CONFIRMATIONS):
        lost = lost and lost & deleted(session.again(control), spoilt())
    if lost:
        raise Failed(
            f"The answer to {turn.name}",
            expected=f"a FATAL result, or {', '.join(sorted(lost))} still desired",
            received=f"{'a warning and ' if warnings(turn) else ''}{turn}",
            exchange=[*control.final.entries, *turn.entries],
        )


@requirement(
    "XFN-OPS-001",
    MUST,
    "The server still answers after a request without observed.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="An Operation's request has no observed state, so one Operation would stop the function for every XR.",
)
def test_survives_an_operation(session: FunctionSession) -> None:
    for turn in session.evidence.starting_points:
        session.run.transcript.start_exchange()
        request = turn.changing(lambda request: request.ClearField("observed"))
        session.client.call(request, f"{turn.name}, without observed as in an Operation")
        session.client.require_alive()


@requirement(
    "XFN-ROB-001",
    SHOULD,
    "The server still answers after an empty or undecodable request, or an XR that no API server would hold.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="Crossplane sends none of these, but any other client could stop the function for every XR.",
)
def test_survives_malformed_requests(session: FunctionSession) -> None:
    _expect_survival(session, "a request of zero bytes", b"")
    _expect_survival(session, "bytes that are not protobuf", b"\xff" * 16)
    _expect_survival(session, "a request cut off in the middle", made_up.request(None).SerializeToString()[:100])
    _send_mutations(session, session.evidence.starting_points[:1], sendable=False)


@requirement(
    "XFN-ROB-007",
    MUST,
    "The server still answers after a request of more than 4 MiB.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="Crossplane does not limit what it sends, so one large XR would stop the function for all.",
)
def test_survives_an_oversized_request(session: FunctionSession) -> None:
    oversized = made_up.request({"padding": "x" * (MAX_MESSAGE_BYTES + 1024 * 1024)}).SerializeToString()
    _expect_survival(session, f"a request of {len(oversized):,} bytes", oversized)


@requirement(
    "XFN-ROB-005",
    MUST,
    "The server still answers after a cancelled or timed-out call.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="Crossplane abandons calls at its deadline, so one slow call would stop the function for every XR.",
)
def test_survives_abandoned_calls(session: FunctionSession) -> None:
    client, transcript = session.client, session.run.transcript
    request = session.evidence.envelopes[0].final.request
    payload, path = request.SerializeToString(), client.method.path
    usual = client.call(request, "a call to its end, to time it").status.seconds
    for share in (0.0, 0.25, 0.5, 0.75):
        delay = share * usual
        transcript.start_exchange()
        transcript.note(f"cancelled one call after {delay * 1000:.1f} ms, and gave another that long a deadline")
        pending = client.connection.begin(path, payload, session.run.timeout)
        time.sleep(delay)
        pending.cancel()
        client.connection.call(path, payload, delay + 0.001)
        client.require_alive()
    transcript.start_exchange()
    transcript.note("closed a connection in the middle of a call")
    with contextlib.closing(client.endpoint.connect()) as connection:
        connection.knock(session.run.timeout)
        pending = connection.begin(path, payload, session.run.timeout)
        time.sleep(usual / 2)
    # The abandoned work may outlast the call, and fail only when it tries to answer.
    time.sleep(usual)
    client.require_alive()


def _members(value: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from _members(item, (*path, key))


def _mutated(body: Object, path: Path, how: str) -> Struct:
    body = copy.deepcopy(body)
    parent: Any = body
    for key in path[:-1]:
        parent = parent[key]
    if how == "removed":
        del parent[path[-1]]
    else:
        parent[path[-1]] = made_up.retyped(parent[path[-1]])
    return to_struct(body)


def _mutable(request: pb.RunFunctionRequest, part: str) -> Struct:
    return request.input if part == "input" else request.observed.composite.resource


def _is_sendable(part: str, path: Path) -> bool:
    """Nothing checks an input, and an XRD can allow any spec and status. The rest of an XR is Kubernetes' own."""
    return part == "input" or (len(path) > 1 and path[0] in ("spec", "status") and path[1] not in CROSSPLANE_MEMBERS)


def _send_mutations(session: FunctionSession, turns: list[Turn], *, sendable: bool) -> str:
    cases: list[tuple[Turn, str, Object, Path, str]] = []
    for turn in turns:
        for part in ("input", "XR"):
            body = from_struct(_mutable(turn.request, part))
            paths = [path for path in _members(body) if _is_sendable(part, path) == sendable]
            cases += [(turn, part, body, path, how) for path in paths for how in ("removed", "retyped")]
    chosen = sorted(session.run.random().sample(range(len(cases)), min(len(cases), MOST_MUTATIONS)))
    for turn, part, body, path, how in (cases[index] for index in chosen):
        request = copy_of(turn.final.request)
        _mutable(request, part).CopyFrom(_mutated(body, path, how))
        attach_meta(request)
        session.run.transcript.start_exchange()
        if session.client.call(request, f"{turn.name}, with {path_text(path)} of the {part} {how}").rejected:
            session.client.require_alive()
    session.client.require_alive()
    return f"Of {len(cases)} possible changes, {len(chosen)} were sent."


@requirement(
    "XFN-ROB-006",
    MUST,
    "The server still answers when any one field of a working input, or of the XR's spec or status, is removed or "
    "has another type.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="One faulty Composition or XR would stop the function for every XR.",
)
def test_survives_every_single_mutation(session: FunctionSession) -> None:
    session.run.remark = _send_mutations(session, session.evidence.real_baselines, sendable=True)
