"""When the XR is Ready, and whether it comes to rest."""

import time
from collections.abc import Iterator

from wireproof_conformance.composition.life.deletion import selected_by
from wireproof_conformance.composition.life.life import MOST_RECONCILES
from wireproof_conformance.composition.life.record import Reconcile, Theme
from wireproof_conformance.composition.options import OBSERVED_OPTION, RESOURCES_OPTION
from wireproof_conformance.composition.session import CompositionSession, listed
from wireproof_conformance.engine import MUST, SHOULD, Inconclusive, NotRun, Unsupported, requirement
from wireproof_conformance.engine.authoring.outcomes import blocked_by
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Keys, leaves
from wireproof_reference.crossplane.caller.statuses import Stage
from wireproof_reference.crossplane.objects import dig, mapping, text
from wireproof_reports.summary import some

_CONFIRMATIONS = 2
_TICK_SECONDS = 1.05


@requirement(
    "XCO-RDY-001",
    MUST,
    "The XR is not Ready before all of its resources are composed.",
    consequence="Whatever waits for the XR goes ahead while some of its resources do not exist.",
)
def test_not_ready_too_early(session: CompositionSession) -> None:
    session.require_a_whole_life()
    final = session.end.prepared
    if not session.life.creation.at_rest:
        raise blocked_by("XCO-RDY-003")
    for record in session.reconciles(Theme.CREATION, Theme.ORDER):
        later = [key for key in final if key not in record.prepared]
        if record.applied and record.after.ready and later:
            found = f"Ready, though {some(later)} is composed only later"
            raise session.failure(record, "The XR", "it to be unready", [found])


@requirement(
    "XCO-RDY-002",
    MUST,
    "The XR becomes Ready once its resources work.",
    consequence="The XR stays at Ready=False, with the reason Creating, for ever.",
)
def test_ready_in_the_end(session: CompositionSession) -> None:
    session.require_a_whole_life(accepted=True)
    if not session.life.creation.at_rest and not session.end.after.ready:
        raise blocked_by("XCO-RDY-003")
    recoveries = [each.last for each in session.told(Theme.UNREADY, Theme.INPUT_MISSING) if each.always_shown]
    for end in (*session.ends, *recoveries):
        if end.after.ready:
            continue
        certain = [why for key in end.unready if (why := _why_never_ready(session, end, key))]
        if not certain and end.not_found:
            raise NotRun(
                f"The XR stays unready, and nothing was found for {some(list(end.not_found))}.", option=RESOURCES_OPTION
            )
        if not certain and (made_up := [key for key in session.made_up(end) if key in end.unready or not end.unready]):
            warned = f" The pipeline warns: {listed(end.warnings, 2)}." if end.warnings else ""
            raise NotRun(
                f"The XR stays unready on the made-up status of {some(made_up)}.{warned}", option=OBSERVED_OPTION
            )
        unmarked = f"no step marks {some(list(end.unready))} ready" if end.unready else "a step keeps the XR unready"
        raise session.failure(end, "The XR", "Ready", certain or [unmarked, *end.warnings])


def _why_never_ready(session: CompositionSession, end: Reconcile, key: str) -> str:
    """Nothing if another status than the one that was made up might get it marked."""
    providers, body = session.life.providers, end.prepared[key]
    awaited = [read for read in providers.reads.of(key) if read.key == key or read.wanted is not None]
    if not providers.has_ready_condition(key, body) and (providers.is_known(key, body) or not awaited):
        return f"the {body['kind']} {key} never gets a Ready condition, and no step marks it ready"
    marks_some = "ready" in providers.reads.text.lower() or any(not step.input for step in session.scenario.steps)
    patches = any(text(step.input, "kind") == "Resources" for step in session.scenario.steps)
    return "" if providers.reads.hidden or marks_some or patches else f"no step marks {key} ready"


@requirement(
    "XCO-RDY-003",
    MUST,
    "The pipeline's output stops changing when nothing else changes.",
    consequence="Each write triggers another reconcile, and the provider has to apply each change.",
)
def test_it_comes_to_rest(session: CompositionSession) -> None:
    session.require_a_whole_life()
    for chapter in session.told(Theme.CREATION, Theme.GIVEN_UPDATE):
        if not chapter.at_rest:
            if len(chapter.reconciles) == MOST_RECONCILES and not chapter.last.changed:
                raise Inconclusive(f"Resources were still being created after {MOST_RECONCILES} reconciles.")
            changing = next(record for record in reversed(chapter.reconciles) if record.changed)
            raise session.failure(
                changing, "The pipeline's output", "the same output as in the reconcile before", _changes(changing)
            )
    if copied := [
        f"{key} has metadata.uid" for key, body in session.end.prepared.items() if text(body, "metadata", "uid")
    ]:
        consequence = "Crossplane rewrites the XR in every reconcile, until its circuit breaker opens."
        raise session.failure(session.end, "The pipeline's output", "no uid", copied, consequence)
    if _tells_the_time(session.end):
        time.sleep(_TICK_SECONDS)
    for _ in range(_CONFIRMATIONS):
        if (again := session.while_functions_answer(session.life.once_more)).changed:
            session.end.failed.append(session.run.requirement_id)
            raise session.failure(
                again, "The pipeline's output", "the same output as in the reconcile before", _changes(again)
            )


def _tells_the_time(record: Reconcile) -> bool:
    """A clock that counts seconds gives the same output to reconciles that follow each other closely."""
    now = time.time()
    marks = {
        time.strftime(form, zone(now))
        for form in ("%Y-%m-%d", "%Y%m%d", "%H:%M")
        for zone in (time.gmtime, time.localtime)
    }
    output = str(record.desired)
    return any(mark in output for mark in (*marks, str(int(now))[:6]))


def _changes(record: Reconcile) -> list[str]:
    """Without the values, since what is drawn at random is often a password."""
    before, after = (dict(leaves(world.written)) for world in (record.before, record.after))
    places = [keys for keys in {**before, **after} if before.get(keys) != after.get(keys)]
    whole = {*record.created, *record.deleted}
    return [
        f"the XR's {key_path(keys)} changes"
        if keys[0] != "resources"
        else f"{keys[1]} comes or goes"
        if keys[1] in whole
        else f"{keys[1]}: {key_path(keys[2:])} changes"
        for keys in places
    ]


@requirement(
    "XCO-RDY-004",
    SHOULD,
    "The XR is not Ready while none of its resources is.",
    consequence="Whatever waits for the XR goes ahead, and an outage does not show.",
)
def test_readiness_means_something(session: CompositionSession) -> None:
    session.require_a_whole_life()
    providers = session.life.providers
    judged = False
    for record in session.reconciles(Theme.CREATION):
        resources = record.after.resources.items()
        telling = {key: each for key, each in resources if providers.has_ready_condition(key, each.applied)}
        judged = judged or bool(telling)
        if record.after.ready and telling and all(each.stage is not Stage.READY for each in telling.values()):
            raise session.failure(record, "The XR", "it to be unready", [f"Ready, though {some(list(telling))} is not"])
    if not judged:
        raise Unsupported("No resource has a Ready condition.")


@requirement(
    "XCO-RDY-005",
    SHOULD,
    "A selector with matchControllerRef finds a resource of the same XR.",
    consequence="The provider cannot resolve the reference, so the resource never becomes ready.",
)
def test_selectors_find_something(session: CompositionSession) -> None:
    session.require_a_whole_life()
    end, judged, in_vain = session.end, False, []
    for key, body in end.prepared.items():
        others = {other: each for other, each in end.prepared.items() if other != key}
        for keys, selector in _sibling_selectors(body.get("spec"), ("spec",)):
            judged = True
            if not selected_by(selector, others):
                labels = ", ".join(f"{name}={value}" for name, value in mapping(selector, "matchLabels").items())
                in_vain.append(f"{key}: no other resource fits {key_path(keys)} {labels}".strip())
    if in_vain:
        raise session.failure(end, "The selectors", "each selector to find a resource", in_vain)
    if not judged:
        raise Unsupported("No resource has a selector with matchControllerRef.")


def _sibling_selectors(value: object, keys: Keys) -> Iterator[tuple[Keys, Object]]:
    """Not one that is optional, or whose field or reference is set already."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if dig(item, "matchControllerRef") is True:
            field = str(key).removesuffix("Selector")
            settled = any(dig(value, field + ending) for ending in ("", "s", "Ref", "Refs"))
            if not settled and text(item, "policy", "resolution") != "Optional":
                yield (*keys, key), item
        elif key != "manifest":
            yield from _sibling_selectors(item, (*keys, key))
