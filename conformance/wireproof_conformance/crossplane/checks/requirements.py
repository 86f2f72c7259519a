"""The requirements loop: asking for objects and schemas, and coping with the answers."""

from collections.abc import Iterator
from functools import partial

from wireproof_conformance.crossplane import made_up
from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.client import Answer
from wireproof_conformance.crossplane.compare import desired_of
from wireproof_conformance.crossplane.options import RESOURCES_OPTION
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.crossplane.turns import Turn, take_turn
from wireproof_conformance.engine import MUST, SHOULD, Failed, Impact, NotRun, Unsupported, expect, requirement, show
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.cluster import Cluster, LookUpError
from wireproof_reference.crossplane.caller.pipeline import Fault
from wireproof_reference.crossplane.caller.requirements import MAX_CALLS, supply

_NEVER_SETTLES = "The step fails on every reconcile. A function has to repeat its requirements on each call."

_NEEDED_FOR = {
    pb.CAPABILITY_REQUIRED_RESOURCES: "required_resources",
    pb.CAPABILITY_REQUIRED_SCHEMAS: "required_schemas",
    pb.CAPABILITY_CREDENTIALS: "credentials",
}


def _expect_stable(turn: Turn) -> None:
    if turn.fault is Fault.UNSTABLE:
        asked = [answer.response.requirements for answer in turn.answers[-2:]]
        raise Failed(
            f"The requirements of {turn.name}",
            expected=f"the same in two responses in a row, within {MAX_CALLS} calls",
            received=f"{show(asked[0])} and then {show(asked[1])}",
            exchange=turn.entries,
        )


def _finding_nothing(session: FunctionSession, turn: Turn) -> Turn:
    def empty_the_answers(request: pb.RunFunctionRequest) -> None:
        for answer in (*request.required_resources.values(), *request.required_schemas.values()):
            answer.Clear()

    if turn.found_something and not session.run.disposable:
        raise NotRun(
            "This check withholds a required object, which may crash a function that takes it for granted.",
            option="--disposable",
        )
    return take_turn(session.client, turn.changing(empty_the_answers), Cluster(), f"{turn.name}, finding nothing")


def _with_look_ups(session: FunctionSession) -> list[Turn]:
    """The user's steps that ask for something, or that declare it in the pipeline."""
    turns = [turn for play in session.evidence.plays for turn in play.turns]
    asking = [t for t in turns if t.asks or t.request.required_resources or t.request.required_schemas]
    if not asking:
        raise session.evidence.nothing_to_judge("requirements")
    return asking


def _selectors(session: FunctionSession) -> list[tuple[Answer, str, pb.ResourceSelector | pb.SchemaSelector]]:
    def of(answer: Answer) -> Iterator[tuple[Answer, str, pb.ResourceSelector | pb.SchemaSelector]]:
        for channel in ("resources", "extra_resources", "schemas"):
            for key, selector in sorted(getattr(answer.response.requirements, channel).items()):
                yield answer, f"requirements.{channel}[{key}] from {answer.entries[0].title}", selector

    found = [s for turn in session.evidence.played for answer in turn.answers if answer.accepted for s in of(answer)]
    if not found:
        raise session.evidence.nothing_to_judge("requirements")
    return found


@requirement(
    "XFN-REQ-001",
    MUST,
    "When no required resource is found, the function's requirements stop changing within 6 calls.",
    needs=SERVED,
    consequence=_NEVER_SETTLES,
)
def test_requirements_stabilise_when_nothing_is_found(session: FunctionSession) -> None:
    turns = [turn for turn in session.evidence.starting_points if turn.answers[0].accepted]
    if not turns:
        raise session.evidence.nothing_to_judge("requirements")
    for turn in turns:
        _expect_stable(_finding_nothing(session, turn))


@requirement(
    "XFN-REQ-002",
    MUST,
    "When the required resources are found, the function's requirements stop changing within 6 calls.",
    needs=SERVED,
    consequence=_NEVER_SETTLES,
)
def test_requirements_stabilise_when_objects_are_found(session: FunctionSession) -> None:
    _ = session.evidence.plays
    asking = [turn for turn in session.evidence.played if turn.asks]
    if not asking:
        raise session.evidence.nothing_to_judge("requirements")
    if not (answered := [turn for turn in asking if turn.found_something]):
        if len(asking[0].answers) == 1:
            raise session.evidence.nothing_to_judge("requirements that could be answered")
        raise NotRun("No object in the given files matches the function's requirements.", option=RESOURCES_OPTION)
    for turn in answered:
        _expect_stable(turn)


@requirement(
    "XFN-REQ-003",
    MUST,
    "Each resource or schema selector has api_version and kind, and a match_name that is set is not empty.",
    needs=SERVED,
    consequence="Crossplane cannot look the selector up, and the step fails.",
)
def test_selectors_are_complete(session: FunctionSession) -> None:
    for answer, place, selector in _selectors(session):
        check = expect(selector, place, answer.entries)
        check.to(selector.api_version and selector.api_version.count("/") <= 1, "an api_version such as group/v1")
        check.to(selector.kind, "a kind")
        if isinstance(selector, pb.ResourceSelector) and selector.HasField("match_name"):
            check.to(selector.match_name, "a match_name that is not empty")


@requirement(
    "XFN-REQ-004",
    SHOULD,
    "Each resource selector sets match_name or match_labels.",
    needs=SERVED,
    consequence="Before Crossplane 2.2.1 the step fails. "
    "To select everything in every release, send an empty match_labels.",
)
def test_selectors_say_what_to_match(session: FunctionSession) -> None:
    for answer, place, selector in _selectors(session):
        if isinstance(selector, pb.ResourceSelector):
            expect(selector, place, answer.entries).to(selector.WhichOneof("match"), "match_name or match_labels")


@requirement(
    "XFN-REQ-005",
    SHOULD,
    "A requirement that is answered with an empty Resources or Schema leads to a response, which may be FATAL, and "
    "not to a gRPC error.",
    needs=SERVED,
    consequence="An empty entry is how Crossplane says that nothing was found. A gRPC error hides what is missing.",
)
def test_not_found_gets_a_response(session: FunctionSession) -> None:
    def holds_answers(answer: Answer) -> bool:
        return bool(
            answer.request.required_resources or answer.request.extra_resources or answer.request.required_schemas
        )

    usable = [turn for turn in _with_look_ups(session) if not turn.final.rejected or turn.met_not_found]
    finals = [final for turn in usable if holds_answers(final := _finding_nothing(session, turn).final)]
    if not finals:
        raise session.evidence.nothing_to_judge("requirements that could be answered")
    for final in finals:
        if final.rejected:
            subject = f"The answer to {final.entries[0].title}"
            raise Failed(subject, expected="a response", received=str(final), exchange=final.entries)


@requirement(
    "XFN-REQ-006",
    MUST,
    "The first call, made before anything is fetched, returns the requirements without FATAL.",
    needs=SERVED,
    consequence="Crossplane stops at FATAL and never fetches what the function asked for.",
)
def test_first_call_is_not_fatal(session: FunctionSession) -> None:
    asking = [turn for turn in _with_look_ups(session) if turn.asks]
    if not asking:
        raise Unsupported("The pipeline step already declares all of the function's requirements.")
    for turn in (turn for turn in asking if turn.answers[0].declined):
        first = turn.answers[0]
        try:
            request = turn.changing(
                partial(supply, requirements=first.response.requirements, cluster=session.scenario.cluster)
            )
        except LookUpError as error:
            raise session.evidence.nothing_to_judge(f"requirements that can be answered ({error})") from None
        supplied = session.take(request, f"{turn.name}, with its requirements answered in advance")
        if not supplied.accepted:
            raise session.evidence.nothing_to_judge("response without FATAL, even with its requirements answered,")
        raise Failed(
            f"The first answer to {turn.name}",
            expected="its requirements and no FATAL result, as it accepts the request once they are answered",
            received=str(first),
            exchange=[*first.entries, *supplied.entries],
        )


@requirement(
    "XFN-REQ-007",
    MUST,
    "The final desired state is the same if required resources come with the first call, or if unrequested ones come "
    "too.",
    needs=SERVED,
    consequence="Crossplane sends what the last successful reconcile asked for, even if it is no longer needed. "
    "A function that refuses it keeps failing.",
)
def test_objects_may_come_early_or_unasked(session: FunctionSession) -> None:
    key = made_up.token(session.run.random())
    for turn in session.evidence.real_baselines:
        unasked = turn.changing(lambda r: r.required_resources[key].items.add().resource.update(made_up.canary(key)))
        session.expect_alike(
            turn, partial(session.take, unasked, f"the request with the unrequested {key}"), desired_of
        )
        if turn.asks:
            early = turn.changing(
                partial(supply, requirements=turn.response.requirements, cluster=session.scenario.cluster)
            )
            session.expect_alike(turn, partial(session.take, early, "the request answered in advance"), desired_of)


@requirement(
    "XFN-REQ-008",
    SHOULD,
    "If the request lacks a capability that the function needs, the function does without it or answers FATAL.",
    needs=SERVED,
    impact=Impact.STATEFUL,
    consequence="The requirement is never answered. If the function leaves its resources out while it waits, "
    "Crossplane deletes them.",
)
def test_missing_capability_is_handled(session: FunctionSession) -> None:
    cases = [
        (turn, capability, member)
        for turn in session.evidence.real_baselines
        for capability, member in _NEEDED_FOR.items()
        if getattr(turn.final.request, member)
    ]
    if not cases:
        raise Unsupported("With these files the function needs no optional capability.")
    for turn, capability, member in cases:
        request = turn.changing(lambda request: request.meta.capabilities.remove(capability))  # noqa: B023
        name = f"{turn.name}, from a caller without {pb.Capability.Name(capability)}"
        without = partial(
            take_turn,
            *(session.client, request, session.scenario.cluster, name),
            withhold=lambda request: request.ClearField(member),  # type: ignore[arg-type]  # noqa: B023
        )
        lacking = without()
        if lacking.fault not in (None, Fault.FATAL):
            expected = "a stable response, FATAL or not"
            raise Failed(f"The answer to {name}", expected=expected, received=str(lacking), exchange=lacking.entries)
        if lacking.accepted and not lacking.response.results and _waits_in_vain(lacking, member):
            session.expect_alike(turn, without, partial(_presence, keys=sorted(turn.response.desired.resources)))


def _presence(turn: Turn, keys: list[str]) -> Object:
    return {"desired": {"resources": {key: "a resource" for key in keys if key in turn.response.desired.resources}}}


def _waits_in_vain(turn: Turn, member: str) -> bool:
    asked = turn.response.requirements
    return bool({"required_resources": asked.resources, "required_schemas": asked.schemas}.get(member))
