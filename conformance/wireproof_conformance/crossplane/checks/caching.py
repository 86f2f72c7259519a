"""Tags and TTLs, on which Crossplane's response cache and requeueing rest."""

import time
from functools import partial

from wireproof_conformance.crossplane import made_up
from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.compare import (
    CONFIRMATIONS,
    desired_of,
    everything_of,
    path_text,
    shown,
)
from wireproof_conformance.crossplane.options import FILES_OPTION
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.crossplane.turns import Turn
from wireproof_conformance.engine import (
    MUST,
    SHOULD,
    Failed,
    Impact,
    Inconclusive,
    NotRun,
    Unsupported,
    expect,
    requirement,
)
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.caller.requirements import copy_of

ODD_TAGS = {
    "an empty tag": "",
    "a long tag": "0123456789abcdef" * 256,
    "a tag that is not hex": "Tag: ünï/🙂 ",
}
LONGEST_DURATION = 315_576_000_000
CLOCK_TICK = 1.05
"""Long enough for a timestamp in whole seconds to change."""


def _tagged(request: pb.RunFunctionRequest, tag: str) -> pb.RunFunctionRequest:
    request = copy_of(request)
    request.meta.tag = tag
    return request


def _another(turn: Turn, marker: str) -> pb.RunFunctionRequest:
    """The request of another XR, in another pipeline."""

    def change(request: pb.RunFunctionRequest) -> None:
        made_up.add_canary(request, marker)
        request.context[f"{made_up.GROUP}/marker"] = marker
        if not turn.is_operation:
            request.observed.composite.resource.get_or_create_struct("metadata")["name"] = marker

    return turn.changing(change)


def _ttl(turn: Turn) -> float:
    return turn.response.meta.ttl.seconds + turn.response.meta.ttl.nanos / 1e9


@requirement(
    "XFN-TAG-002",
    SHOULD,
    "Requests that differ only in meta.tag (empty, long, not hex, or no meta) get the same response apart from the "
    "tag.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="The tag's form is not specified. Crossplane before 1.20 sends no tag, nor does crossplane render up "
    "to 2.2.",
)
def test_tag_is_opaque(session: FunctionSession) -> None:
    for turn in session.evidence.envelopes[:1]:
        for what, tag in ODD_TAGS.items():
            session.expect_alike(turn, partial(session.take, _tagged(turn.request, tag), f"the request with {what}"))
        # Leaving out meta also leaves out the capabilities, on which a function may rightly act.
        plain = session.take(turn.changing(lambda r: r.meta.ClearField("capabilities")), "a request with only a tag")
        bare = copy_of(turn.request)
        bare.ClearField("meta")
        session.expect_alike(plain, partial(session.take, bare, "the request with no meta"))


@requirement(
    "XFN-TAG-003",
    MUST,
    "Two different requests with the same tag each get the response to their own content.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="Crossplane keeps the tag when it calls again with the required resources. "
    "A function that caches by tag never sees them.",
)
def test_tag_is_not_a_cache_key(session: FunctionSession) -> None:
    source, told_apart = session.run.random(), False
    for turn in session.evidence.baselines:
        second = session.take(_another(turn, made_up.token(source)), "another XR's request under its own tag")

        def under_used_tag(first: Turn = turn, second: Turn = second) -> Turn:
            tag = f"{source.getrandbits(256):064x}"
            before = session.take(_tagged(first.request, tag), "one request")
            after = session.take(_tagged(second.request, tag), "another XR's request under the tag just used")
            return Turn(after.name, [before.final, *after.answers], after.fault)

        if everything_of(second) != everything_of(turn):
            told_apart = True
            session.expect_alike(second, under_used_tag)
    if not told_apart:
        reason = "The function answers different requests alike even under different tags, so a cache would not show."
        raise Unsupported(reason) if session.scenario.given else NotRun(reason, option=FILES_OPTION)


@requirement(
    "XFN-TTL-001",
    SHOULD,
    "The response sets meta.ttl.",
    needs=SERVED,
    consequence="With no positive TTL in a pipeline, the XR is not reconciled again until something changes.",
)
def test_ttl_is_set(session: FunctionSession) -> None:
    for turn in session.evidence.accepted:
        meta = turn.response.meta
        expect(meta, f"meta in the response to {turn.name}", turn.final.entries).to(meta.HasField("ttl"), "a ttl")


@requirement(
    "XFN-TTL-003",
    SHOULD,
    "An identical request repeated within a positive TTL gets the same desired state, whatever calls came between.",
    needs=SERVED,
    consequence="Crossplane writes each difference to the cluster, which triggers another reconcile. "
    "If the output is random on purpose, name it with --ignore-path.",
)
def test_output_is_repeatable(session: FunctionSession) -> None:
    promising = [turn for turn in session.evidence.baselines if _ttl(turn) > 0]
    if not promising:
        raise Unsupported("The response has no positive TTL, so the function does not promise to repeat it.")
    source, compared = session.run.random(), 0
    firsts = [(time.monotonic(), session.again(turn)) for turn in promising]
    for attempt in range(CONFIRMATIONS + 1):
        if attempt == CONFIRMATIONS:
            time.sleep(max(0.0, firsts[-1][0] + CLOCK_TICK - time.monotonic()))
        for sent_at, first in firsts:
            between = (
                session.take(_another(first, made_up.token(source)), "another XR's request") if attempt < 2 else None
            )
            repeat = session.again(first)
            if time.monotonic() - sent_at >= _ttl(first):
                continue
            compared += 1
            for found in session.comparer.between(desired_of(first), desired_of(repeat)):
                raise Failed(
                    f"{path_text(found.path)} when {first.name.removesuffix(', again')} is repeated",
                    expected=f"{shown(found.before)}, as the first time",
                    received=shown(found.after),
                    exchange=[
                        *first.final.entries,
                        *(between.final.entries if between else ()),
                        *repeat.final.entries,
                    ],
                )
    if not compared:
        raise Inconclusive("The response's TTL ends before the request can be repeated.")


@requirement(
    "XFN-TAG-001",
    SHOULD,
    "Every response, FATAL included, carries the request's tag unchanged.",
    needs=SERVED,
    consequence="The function specification asks for the tag, though Crossplane itself never reads it.",
)
def test_tag_is_echoed(session: FunctionSession) -> None:
    start = session.evidence.envelopes[0].request
    tags = ODD_TAGS if session.run.disposable else {}
    if not tags:
        session.run.remark = "Odd tags, and inputs that provoke a FATAL result, are sent only with --disposable."
    odd = [session.client.call(_tagged(start, tag), f"a request with {what}") for what, tag in tags.items()]
    for answer in [*(answer for turn in session.evidence.answered for answer in turn.answers), *odd]:
        if not answer.rejected:
            subject = f"meta.tag in the response to {answer.entries[0].title}"
            expect(answer.response.meta.tag, subject, answer.entries).to_be(answer.request.meta.tag)


@requirement(
    "XFN-TTL-002",
    SHOULD,
    "A TTL that is set is a valid, non-negative duration.",
    needs=SERVED,
    consequence="Crossplane treats a negative TTL as no TTL, and schedules no next reconcile.",
)
def test_ttl_is_valid(session: FunctionSession) -> None:
    turns = [turn for turn in session.evidence.answered if turn.response.meta.HasField("ttl")]
    if not turns:
        raise session.evidence.nothing_to_judge("TTL")
    for turn in turns:
        ttl = turn.response.meta.ttl
        expect(ttl, f"meta.ttl from {turn.name}", turn.final.entries).to(
            0 <= ttl.seconds <= LONGEST_DURATION and 0 <= ttl.nanos < 10**9,
            f"seconds from 0 to {LONGEST_DURATION} and nanos from 0 to 999999999",
        )
