"""Behaviour over the life of an XR."""

import itertools
from collections import Counter

from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.compare import CONFIRMATIONS, Difference, desired_view, path_text, shown
from wireproof_conformance.crossplane.connection_details import is_connection_secret
from wireproof_conformance.crossplane.lifecycle import (
    MOST_RECONCILES,
    OBSERVED_OPTION,
    STEADY_RECONCILES,
    Lifecycle,
    Reconcile,
)
from wireproof_conformance.crossplane.options import RESOURCES_OPTION
from wireproof_conformance.crossplane.pipelines import OTHERS_OPTION
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.crossplane.turns import Turn
from wireproof_conformance.engine import MUST, SHOULD, Failed, Inconclusive, NotRun, requirement, show
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.caller.pipeline import Fault

_RECENT = 5


def _last_of_growth(lifecycle: Lifecycle) -> Reconcile:
    if (last := lifecycle.growth[-1]).plan is None:
        raise lifecycle.obstacle(last)
    return last


def _turn_of(reconcile: Reconcile, step: str) -> Turn | None:
    return next((turn for turn in reconcile.play.turns if turn.step == step and turn.accepted), None)


def _desires(reconcile: Reconcile, step: str, key: str) -> bool:
    turn = _turn_of(reconcile, step)
    return turn is not None and key in turn.response.desired.resources


@requirement(
    "XFN-CNV-001",
    MUST,
    "A resource that the function added stays in the desired state once it exists, whether or not other resources "
    "exist or are ready.",
    needs=SERVED,
    consequence="Crossplane deletes a resource that is no longer desired. "
    "Waive this for objects that are meant to run once.",
)
def test_observed_resources_stay_desired(session: FunctionSession) -> None:
    lifecycle = session.evidence.lifecycle
    added: dict[str, tuple[Reconcile, Turn]] = {}
    random: set[str] = set()
    for reconcile in lifecycle.history:
        for key in added.keys() & set(reconcile.plan.delete if reconcile.plan else ()) - random:
            origin, adding = added[key]
            dropping = _turn_of(reconcile, adding.step)
            if not dropping or _desires(reconcile, adding.step, key):
                continue
            # Connection details are copies, which may go with the resource that they came from.
            if lifecycle.is_mixed(reconcile) and is_connection_secret(reconcile.observed[key]):
                continue
            if session.comparer.ignores(("desired", "resources", key)) or not all(
                _desires(lifecycle.replay(origin), adding.step, key)
                and not _desires(lifecycle.replay(reconcile), adding.step, key)
                for _ in range(CONFIRMATIONS)
            ):
                random.add(key)
                continue
            raise Failed(
                f"The keys of desired.resources from {dropping.name}",
                expected=f"{key} among them, which it added earlier and which now exists",
                received=show(sorted(dropping.response.desired.resources)),
                exchange=[*adding.final.entries, *dropping.final.entries],
            )
        for turn in (turn for turn in reconcile.play.turns if turn.accepted):
            added |= {key: (reconcile, turn) for key in turn.changed if key not in turn.request.desired.resources}

    if broken := next((reconcile for reconcile in lifecycle.history if reconcile.plan is None), None):
        raise lifecycle.obstacle(broken)
    if not added:
        raise session.evidence.nothing_to_judge("composed resource of its own")
    if random:
        session.run.remark = "Keys that come and go at random count against XFN-TTL-003 only."


@requirement(
    "XFN-CNV-002",
    MUST,
    "When the function's output is applied and sent back as observed state, the desired resources stop changing.",
    needs=SERVED,
    consequence="Each change is written and triggers another reconcile, until Crossplane's circuit breaker throttles "
    "the XR.",
)
def test_output_reaches_a_fixed_point(session: FunctionSession) -> None:
    lifecycle = session.evidence.lifecycle
    last = _last_of_growth(lifecycle)
    if lifecycle.steady:
        return
    pairs = list(itertools.pairwise(lifecycle.growth[-_RECENT:]))
    moves = [(found, pair) for pair in pairs for found in session.comparer.between(pair[0].view, pair[1].view)]
    times = Counter(found.region for found, _ in moves)
    noise = {
        found.region
        for _ in range(4 * CONFIRMATIONS if moves else 0)
        for found in session.comparer.between(last.view, lifecycle.replay(last).view)
    }
    for found, (before, after) in reversed(moves):
        if times[found.region] > 1 and not found.touches(noise):
            raise _restless(session, found, before, after)
    if len(lifecycle.growth) == MOST_RECONCILES and not noise:
        raise Inconclusive(f"The function was still adding resources after {MOST_RECONCILES} reconciles.")
    session.run.remark = "Apart from output that is random, which counts against XFN-TTL-003 only."


def _restless(session: FunctionSession, found: Difference, before: Reconcile, after: Reconcile) -> Exception:
    for turn in after.play.turns:
        earlier = _turn_of(before, turn.step)
        handed = session.comparer.between(*(desired_view(t.request.desired) for t in (earlier or turn, turn)))
        returned = session.comparer.between(*(desired_view(t.response.desired) for t in (earlier or turn, turn)))
        if earlier and found.touches(d.path for d in returned) and not found.touches(d.path for d in handed):
            return Failed(
                f"{path_text(found.path)}, with every resource ready and the last output applied",
                expected=f"{shown(found.before)}, as in the reconcile before",
                received=shown(found.after),
                exchange=[*earlier.final.entries, *turn.final.entries],
            )
    return NotRun(f"Another function of the pipeline keeps changing {path_text(found.path)}.", option=OTHERS_OPTION)


@requirement(
    "XFN-CNV-003",
    MUST,
    "The function returns no FATAL result or gRPC error when some composed resources do not exist yet or have no "
    "status.",
    needs=SERVED,
    consequence="Crossplane applies nothing while the step fails, so a missing resource is never created.",
)
def test_young_resources_are_tolerated(session: FunctionSession) -> None:
    lifecycle = session.evidence.lifecycle
    broken = [reconcile for reconcile in lifecycle.history if not reconcile.plan and lifecycle.must_tolerate(reconcile)]
    for reconcile in broken:
        stumble = reconcile.play.stumble
        if stumble and stumble.fault in (Fault.FATAL, Fault.RPC) and not reconcile.play.excuse():
            expected = "no FATAL result and no gRPC error"
            raise Failed(
                f"The answer to {stumble.name}",
                expected=expected,
                received=str(stumble),
                exchange=stumble.entries,
            )
    if broken:
        raise lifecycle.obstacle(broken[0])


@requirement(
    "XFN-CNV-004",
    SHOULD,
    "The whole pipeline makes the XR ready once all composed resources are observed ready.",
    needs=SERVED,
    consequence="Crossplane does not read a composed resource's own conditions. "
    "Set ready in the response, or end the pipeline with function-auto-ready.",
)
def test_composite_becomes_ready(session: FunctionSession) -> None:
    lifecycle = session.evidence.lifecycle
    last = _last_of_growth(lifecycle)
    assert last.plan is not None
    if skipped := last.play.skipped:
        raise NotRun(
            f"This check needs the whole pipeline, and {skipped[0].function} was not reached.", option=OTHERS_OPTION
        )
    if last.plan.ready:
        return
    if not last.all_ready:
        raise Inconclusive("The set of composed resources never settled.")
    if invented := lifecycle.made_up(last):
        reason = (
            "The XR stayed unready, but the pipeline may be waiting for more than the status that wireproof made up "
            f"for {', '.join(invented)}."
        )
        raise NotRun(reason, option=OBSERVED_OPTION)
    raise Failed(
        "The XR's readiness, with every composed resource observed ready",
        expected="READY_TRUE on each desired resource, or on the XR",
        received=f"not on {', '.join(last.plan.unready)}" if last.plan.unready else "READY_FALSE on the XR",
        exchange=last.play.turns[-1].final.entries,
    )


@requirement(
    "XFN-RES-003",
    SHOULD,
    "Once an XR has settled, the function does not return a NORMAL or WARNING result on every call.",
    needs=SERVED,
    consequence="Each result becomes a Kubernetes event, on every reconcile, for ever.",
)
def test_converged_composite_is_quiet(session: FunctionSession) -> None:
    lifecycle = session.evidence.lifecycle
    last = _last_of_growth(lifecycle)
    assert last.plan is not None
    for turn in last.play.turns:
        recent = [_turn_of(reconcile, turn.step) for reconcile in lifecycle.growth[-STEADY_RECONCILES:]]
        if not all(earlier and earlier.response.results for earlier in recent):
            continue
        result = turn.response.results[0]
        content = last.plan.ready and all(r.severity == pb.SEVERITY_NORMAL for r in turn.response.results)
        if not last.all_ready:
            raise Inconclusive("The set of composed resources never settled.")
        if excuse := _may_still_be_waiting(lifecycle, last, turn, content):
            raise NotRun(
                f"The function keeps returning the result {show(result.message)}, but {excuse[0]}.", option=excuse[1]
            )
        raise Failed(
            f"The results of {turn.name}, {STEADY_RECONCILES} reconciles in a row",
            expected="none",
            received=show(result),
            exchange=turn.final.entries,
        )


def _may_still_be_waiting(lifecycle: Lifecycle, last: Reconcile, turn: Turn, content: bool) -> tuple[str, str] | None:
    if turn.met_not_found:
        return "a required resource was not found", RESOURCES_OPTION
    if last.play.skipped_earlier:
        return "an earlier step was left out", OTHERS_OPTION
    if lifecycle.made_up(last) and not content:
        return "the statuses that it observed were made up", OBSERVED_OPTION
    return None
