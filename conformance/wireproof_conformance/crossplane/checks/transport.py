"""Versions, tolerance of newer callers, time and size."""

import contextlib
from functools import partial

from wireproof_conformance.crossplane import made_up
from wireproof_conformance.crossplane.client import Answer
from wireproof_conformance.crossplane.session import Contact, FunctionSession
from wireproof_conformance.crossplane.turns import take_turn
from wireproof_conformance.engine import (
    MAY,
    MUST,
    SHOULD,
    Failed,
    Impact,
    Inconclusive,
    NotRun,
    Unsupported,
    requirement,
)
from wireproof_protos.crossplane import MAX_MESSAGE_BYTES, RECONCILE_SECONDS, RUN_FUNCTION_V1BETA1
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.caller.requirements import copy_of

SERVED = ("XFN-RPC-001",)


def _contact(session: FunctionSession) -> Contact:
    if session.contact is None:
        raise NotRun("The target was lost on every first request.", blocked_by=next(iter(session.run.charges)))
    return session.contact


@requirement(
    "XFN-RPC-001",
    MUST,
    "RunFunction is served under v1 or, with v1 answering UNIMPLEMENTED, under v1beta1.",
    consequence="Crossplane falls back to v1beta1 only on UNIMPLEMENTED, so every step fails.",
)
def test_run_function_is_served(session: FunctionSession) -> None:
    contact = _contact(session)
    if contact.v1beta1 is None:
        raise session.client.too_slow(contact.v1)
    if contact.v1.rejected and contact.v1.status.code != "UNIMPLEMENTED" and not contact.v1beta1.rejected:
        raise Failed(
            "The v1 answer to a request that v1beta1 serves",
            expected="a response, or UNIMPLEMENTED",
            received=str(contact.v1),
            exchange=[*contact.v1.entries, *contact.v1beta1.entries],
        )


@requirement(
    "XFN-RPC-002",
    SHOULD,
    "The v1 service is served.",
    needs=SERVED,
    consequence="Crossplane calls v1 first, and has to fall back to v1beta1.",
)
def test_v1_is_served(session: FunctionSession) -> None:
    answer = _contact(session).v1
    if answer.status.code == "UNIMPLEMENTED":
        raise Failed("A call to v1", expected="an answer", received=str(answer), exchange=answer.entries)


def _require_v1beta1(session: FunctionSession) -> None:
    contact = _contact(session)
    answer = contact.v1beta1
    if answer is None or answer.status.code == "UNIMPLEMENTED":
        raise Unsupported("The function serves v1 only.")


@requirement("XFN-RPC-003", MAY, "v1beta1 is served as well, for Crossplane before 1.17.", needs=SERVED)
def test_v1beta1_is_served(session: FunctionSession) -> None:
    _require_v1beta1(session)


@requirement(
    "XFN-RPC-004",
    SHOULD,
    "If both versions are served, they answer the same request alike.",
    needs=SERVED,
    consequence="The same Composition gives different results, depending on the release of Crossplane.",
)
def test_versions_agree(session: FunctionSession) -> None:
    _require_v1beta1(session)
    if session.client.method == RUN_FUNCTION_V1BETA1:
        raise Unsupported("The function serves v1beta1 only.")
    for turn in session.evidence.envelopes:
        arguments = (session.client, turn.request, session.scenario.cluster, "the same request to v1beta1")
        session.expect_alike(turn, partial(take_turn, *arguments, method=RUN_FUNCTION_V1BETA1))


@requirement(
    "XFN-RPC-005",
    SHOULD,
    "Unknown request fields do not change the outcome.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="Crossplane adds request fields in minor releases, and each would break the function.",
)
def test_unknown_fields_are_ignored(session: FunctionSession) -> None:
    for turn in session.evidence.envelopes:
        request = copy_of(turn.request)
        for message in (request, request.meta, *([] if turn.is_operation else [request.observed.composite])):
            message.MergeFromString(made_up.UNKNOWN_FIELDS)
        session.expect_alike(turn, partial(session.take, request, "the request with unknown fields 1000 and 1001"))


@requirement(
    "XFN-RPC-006",
    SHOULD,
    "Unknown capability numbers do not change the outcome.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="Each new capability of Crossplane would break the function.",
)
def test_unknown_capabilities_are_ignored(session: FunctionSession) -> None:
    for turn in session.evidence.envelopes:
        request = copy_of(turn.request)
        request.meta.capabilities.append(pb.Capability.ValueType(99))
        session.expect_alike(turn, partial(session.take, request, "the request with capability 99 added"))


def _expect_answer_within(session: FunctionSession, limit: float) -> None:
    client = session.client
    if _contact(session).v1beta1 is not None:
        # A call that runs out of time here is the slowest one.
        with contextlib.suppress(Inconclusive):
            _ = session.evidence.played
    slowest = client.slowest
    assert slowest is not None
    deadline = session.run.deadline(limit)
    if slowest.status.code == "DEADLINE_EXCEEDED" and slowest.status.seconds < deadline - 0.5:
        slowest = client.send(slowest.request, f"{slowest.entries[0].title}, with more time", timeout=deadline)
    timed_out = slowest.status.code == "DEADLINE_EXCEEDED"
    if slowest.status.seconds > limit or (timed_out and deadline >= limit):
        raise Failed(
            f"The time taken by {slowest.entries[0].title}",
            expected=f"at most {limit:g} s",
            received=f"{'no' if timed_out else 'an'} answer after {slowest.status.seconds:.1f} s",
            exchange=slowest.entries,
        )
    if timed_out:
        raise client.too_slow(slowest)


@requirement(
    "XFN-RPC-007",
    MUST,
    "A call is answered within 120 s.",
    consequence="The whole reconcile has two minutes; after that it fails and starts again.",
)
def test_answers_within_the_reconcile_deadline(session: FunctionSession) -> None:
    _expect_answer_within(session, RECONCILE_SECONDS)


@requirement(
    "XFN-RPC-008",
    SHOULD,
    "A call is answered within 10 s, the limit up to Crossplane 1.18.",
    consequence="Crossplane 1.18 and earlier give up on the call, and the reconcile fails.",
)
def test_answers_within_the_old_deadline(session: FunctionSession) -> None:
    _expect_answer_within(session, 10.0)


@requirement(
    "XFN-RPC-009",
    MUST,
    "A request just under 4 MiB is not refused for its size.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="A request holds all observed and desired state, so a large XR would stop reconciling.",
)
def test_large_request_is_served(session: FunctionSession) -> None:
    turn, key = session.evidence.envelopes[0], made_up.token(session.run.random())

    def padded(size: int) -> Answer:
        padding = made_up.canary(key, "x" * size)
        request = turn.changing(lambda request: request.required_resources[key].items.add().resource.update(padding))
        return session.client.call(request, f"a request of {request.ByteSize():,} bytes")

    small = padded(0)
    if small.rejected:
        raise Inconclusive(f"A request with an unrequested object got {small} even when it was small.")
    large = padded(max(0, MAX_MESSAGE_BYTES - 1024 - small.request.ByteSize()))
    if large.rejected and not large.status.too_large:
        raise Failed(
            f"The answer to {large.entries[0].title}",
            expected="a response, as for the same request with less padding",
            received=str(large),
            exchange=large.entries,
        )


@requirement(
    "XFN-RPC-010",
    MUST,
    "The response to a real request is at most 4 MiB.",
    needs=SERVED,
    consequence="Crossplane refuses a larger response, and has no flag to raise the limit.",
)
def test_response_fits(session: FunctionSession) -> None:
    plays = session.evidence.plays
    for answer in (answer for turn in session.evidence.played for answer in turn.answers):
        beyond_ours = answer.status.too_large
        if len(answer.status.payload) > MAX_MESSAGE_BYTES or beyond_ours:
            raise Failed(
                f"The size of the response to {answer.entries[0].title}",
                expected=f"at most {MAX_MESSAGE_BYTES:,} bytes",
                received=str(answer) if beyond_ours else f"{len(answer.status.payload):,} bytes",
                exchange=answer.entries,
            )
    for play in plays:
        if obstacle := play.obstacle():
            raise obstacle
