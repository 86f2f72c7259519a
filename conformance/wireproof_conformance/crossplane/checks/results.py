"""Results and conditions, which end up as events and status for people to read."""

import base64
import re

from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.options import RESOURCES_OPTION
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.engine import MUST, SHOULD, Failed, NotRun, Unsupported, expect, requirement, show
from wireproof_conformance.engine.authoring.expect import Expectation
from wireproof_protos.crossplane import RESERVED_CONDITIONS
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.caller.pipeline import Fault
from wireproof_reference.crossplane.caller.requirements import copy_of

PASCAL_CASE = re.compile(r"[A-Z][A-Za-z0-9]*")
SHORTEST_TELLING_SECRET = 8


def _results(session: FunctionSession) -> list[tuple[pb.Result, Expectation]]:
    found = [
        (result, expect(result, f"A result from {turn.name}", turn.final.entries))
        for turn in session.evidence.answered
        for result in turn.response.results
    ]
    if not found:
        raise session.evidence.nothing_to_judge("result")
    return found


def _conditions(session: FunctionSession) -> list[tuple[pb.Condition, Expectation]]:
    found = [
        (condition, expect(condition, f"A condition from {turn.name}", turn.final.entries))
        for turn in session.evidence.answered
        for condition in turn.response.conditions
    ]
    if not found:
        raise session.evidence.nothing_to_judge("condition")
    return found


@requirement(
    "XFN-RES-001",
    SHOULD,
    "Each result has severity FATAL, WARNING or NORMAL, and a known target if any.",
    needs=SERVED,
    consequence="Crossplane turns a result with no severity into a warning, and an unknown one into an empty event.",
)
def test_results_have_a_severity(session: FunctionSession) -> None:
    for result, check in _results(session):
        check.to(result.severity in pb.Severity.values()[1:], "a severity of FATAL, WARNING or NORMAL")
        check.to(result.target in pb.Target.values(), "a target that the protocol defines")


@requirement(
    "XFN-RES-002",
    SHOULD,
    "Each result has a non-empty message, and a PascalCase reason if any.",
    needs=SERVED,
    consequence="The message and reason become a Kubernetes event, which is how users learn what happened.",
)
def test_results_explain_themselves(session: FunctionSession) -> None:
    for result, check in _results(session):
        check.to(result.message.strip(), "a message")
        check.to(not result.reason or PASCAL_CASE.fullmatch(result.reason), "a reason in PascalCase")


@requirement(
    "XFN-RES-004",
    MUST,
    "The files that you gave are processed without a FATAL result or a gRPC error, unless --expect-fatal asks for "
    "FATAL.",
    needs=SERVED,
    consequence="The scenario is not accepted: nothing would be applied. If that is meant, use --expect-fatal.",
)
def test_scenario_is_accepted(session: FunctionSession) -> None:
    plays = session.evidence.plays
    stumbles = [play.stumble for play in plays if play.stumble]
    if session.options.expect_fatal and stumbles and all(turn.fault is Fault.FATAL for turn in stumbles):
        words, first = session.options.fatal_message, stumbles[0]
        if words and not first.is_fatal_with(words):
            expected = f"a FATAL result that holds {show(words)}"
            raise Failed(
                f"The answer to {first.name}",
                expected=expected,
                received=str(first),
                exchange=first.entries,
                consequence="The files are refused, but for another reason than --fatal-message declares.",
            )
        raise Unsupported(f"As --expect-fatal declares, the files got {stumbles[0]}.")
    for play in plays:
        if (turn := play.stumble) and turn.fault in (Fault.FATAL, Fault.RPC) and not play.excuse():
            expected = "no FATAL result and no gRPC error"
            raise Failed(f"The answer to {turn.name}", expected=expected, received=str(turn), exchange=turn.entries)
    for play in plays:
        # What another function does after the target's last step has no bearing on it.
        if not play.target_finished and (obstacle := play.obstacle()):
            raise obstacle
    if session.options.expect_fatal:
        turn = plays[0].turns[-1]
        expected = "a FATAL result, as --expect-fatal declares"
        raise Failed(f"The answer to {turn.name}", expected=expected, received=str(turn), exchange=turn.entries)
    if session.scenario.unwatched:
        raise NotRun(session.scenario.unwatched, option=RESOURCES_OPTION)


@requirement(
    "XFN-CND-001",
    SHOULD,
    "Each condition has a non-empty type and reason.",
    needs=SERVED,
    consequence="The protocol requires both. Crossplane stores the condition as it is, and conditions without a type "
    "replace each other.",
)
def test_conditions_are_complete(session: FunctionSession) -> None:
    for condition, check in _conditions(session):
        check.to(condition.type and condition.reason, "a type and a reason")


@requirement(
    "XFN-CND-002",
    SHOULD,
    "A condition's type and reason are PascalCase, and its status is TRUE, FALSE or UNKNOWN.",
    needs=SERVED,
    consequence="The condition goes into the XR's status, where tools expect Kubernetes' conventions.",
)
def test_conditions_follow_convention(session: FunctionSession) -> None:
    for condition, check in _conditions(session):
        for member, word in (("type", condition.type), ("reason", condition.reason)):
            check.to(not word or PASCAL_CASE.fullmatch(word), f"a {member} in PascalCase")
        check.to(condition.status in pb.Status.values()[1:], "a status of TRUE, FALSE or UNKNOWN")


@requirement(
    "XFN-CND-003",
    SHOULD,
    "No condition has a type that Crossplane reserves, such as Ready or Synced.",
    needs=SERVED,
    consequence="Crossplane silently drops the condition.",
)
def test_conditions_avoid_reserved_types(session: FunctionSession) -> None:
    for condition, check in _conditions(session):
        check.to(condition.type not in RESERVED_CONDITIONS, f"none of {', '.join(sorted(RESERVED_CONDITIONS))}")


@requirement(
    "XFN-SEC-001",
    MUST,
    "Credential values do not appear in results or conditions, which become events and status.",
    needs=SERVED,
    consequence="Whoever can read the XR or its events can read the credential.",
)
def test_credentials_stay_out_of_messages(session: FunctionSession) -> None:
    _ = session.evidence.real_baselines
    turns = [turn for turn in session.evidence.answered if turn.request.credentials]
    if not turns:
        raise Unsupported("No step gives the function credentials.")
    searched = False
    for turn in turns:
        public = copy_of(turn.final.request)
        public.ClearField("credentials")
        elsewhere = public.SerializeToString()
        said = b"".join(item.SerializeToString() for item in (*turn.response.results, *turn.response.conditions))
        for name, credentials in sorted(turn.request.credentials.items()):
            for key, value in sorted(credentials.credential_data.data.items()):
                # A short value, or one that is public anyway, can turn up by chance.
                if len(value.strip()) < SHORTEST_TELLING_SECRET or value.strip() in elsewhere:
                    continue
                searched = True
                if value.strip() in said or base64.b64encode(value) in said:
                    raise Failed(
                        f"The results and conditions from {turn.name}",
                        expected="no credential value",
                        received=f"the value of {key} in the credentials {name}",
                        exchange=turn.final.entries,
                    )
    if not searched:
        raise NotRun(
            f"Every credential value is shorter than {SHORTEST_TELLING_SECRET} bytes or stands elsewhere in the "
            "request, so finding one would prove nothing.",
            option="--function-credentials",
        )
