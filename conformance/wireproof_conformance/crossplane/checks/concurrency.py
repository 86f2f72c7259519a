"""Many XRs at once. One server stands behind them all, so whatever it keeps between calls can reach the wrong one."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wireproof_conformance.crossplane import made_up
from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.client import SILENCE, Answer
from wireproof_conformance.crossplane.compare import Difference, Path, everything_of, path_text, shown
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.crossplane.turns import Turn, single
from wireproof_conformance.engine import MUST, Failed, requirement
from wireproof_protos.crossplane import COMPOSITE_LABEL, RECONCILE_SECONDS
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, from_struct, to_struct
from wireproof_reference.crossplane.caller.composites import CROSSPLANE_MEMBERS
from wireproof_reference.crossplane.caller.requirements import attach_meta, copy_of
from wireproof_reference.crossplane.objects import dig, mapping, merged, text

CONCURRENT_CALLS = 24
MOST_VARIED_FIELDS = 40


@dataclass(frozen=True)
class _Member:
    marker: str
    """Stands in its request, and in no other."""
    request: pb.RunFunctionRequest
    alone: Turn


@requirement(
    "XFN-RPC-011",
    MUST,
    "Concurrent calls on one channel, for different XRs and steps, each get the answer they would get alone.",
    needs=SERVED,
    consequence="Crossplane reconciles up to 100 XRs at once over one channel, so one XR would get another's values.",
)
def test_concurrent_calls_stay_apart(session: FunctionSession) -> None:
    crowd = _Crowd(session)
    by_step = [crowd.gather(turn) for turn in session.evidence.envelopes]
    for members in by_step:
        crowd.expect_apart(members)
    if len(by_step) > 1:
        crowd.expect_apart([by_step[n % len(by_step)][n] for n in range(CONCURRENT_CALLS)])
    if not session.run.disposable:
        session.run.remark = "The values in the XRs' spec differ only with --disposable."


def _fields(value: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if path or key not in CROSSPLANE_MEMBERS:
                yield from _fields(item, (*path, key))
    elif value is not None:
        yield path


def _varied(value: Any, fields: Sequence[Path], marker: str, number: int, path: Path = ()) -> Any:
    if isinstance(value, dict):
        return {key: _varied(item, fields, marker, number, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_varied(item, fields, marker, number, (*path, index)) for index, item in enumerate(value)]
    if path not in fields or value is None:
        return value
    if isinstance(value, bool):
        return value != bool(number % 2)
    return f"{value}-{marker}" if isinstance(value, str) else value + number % 2


def _for_another_composite(turn: Turn, marker: str, number: int, fields: Sequence[Path]) -> pb.RunFunctionRequest:
    """The turn's last request, for an XR with its own name and its own values at these fields of the spec."""
    request = copy_of(turn.final.request)
    request.context[f"{made_up.GROUP}/marker"] = marker
    if not turn.is_operation:
        composite = from_struct(request.observed.composite.resource)
        former = text(composite, "metadata", "uid")
        identity = {"name": marker, "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, marker))}
        label = {"labels": {COMPOSITE_LABEL: marker}}
        spec = {"spec": _varied(composite["spec"], fields, marker, number)} if fields else {}
        request.observed.composite.resource.CopyFrom(
            to_struct(merged(composite, {"metadata": identity | label}) | spec)
        )
        for resource in request.observed.resources.values():
            body = from_struct(resource.resource)
            if isinstance(owners := dig(body, "metadata", "ownerReferences"), list):
                owners = [owner | identity if text(owner, "uid") == former != "" else owner for owner in owners]
                resource.resource.CopyFrom(to_struct(merged(body, {"metadata": label | {"ownerReferences": owners}})))
    attach_meta(request)
    return request


class _Crowd:
    """Requests of different XRs, each with a marker that shows whose state ends up where."""

    def __init__(self, session: FunctionSession) -> None:
        self._session = session
        self._client = session.client
        self._source = session.run.random()
        self._members: dict[str, _Member] = {}
        """By tag."""

    def gather(self, turn: Turn) -> list[_Member]:
        """XRs at this step, spread over the stages of their life."""
        played = self._session.evidence.played if turn.step and not turn.is_operation else []
        stages = [each for each in played if each.step == turn.step and each.accepted and not each.is_operation]
        stages, fields, members = stages or [turn], self._variable_fields(turn), []
        for number in range(CONCURRENT_CALLS):
            marker, stage = made_up.token(self._source), stages[number * len(stages) // CONCURRENT_CALLS]
            request = _for_another_composite(stage, marker, number, fields)
            members.append(_Member(marker, request, self._alone(request)))
            self._members[request.meta.tag] = members[-1]
        return members

    def expect_apart(self, members: Sequence[_Member]) -> None:
        def alone() -> list[Turn]:
            return [self._alone(member.request) for member in members]

        def together() -> list[Turn]:
            return self._together([member.request for member in members])

        def view(turn: Turn) -> Object:
            """Only where it departs, so that a race counts whichever call it hits."""
            return {path_text(found.region): True for found in self._departures(turn)}

        if lasting := self._session.comparer.lasting(members[0].alone, alone, together, view):
            place, turn = lasting
            found = next(each for each in self._departures(turn) if (path_text(each.region),) == place.path)
            raise Failed(
                f"{path_text(found.path)} of {turn.name}",
                expected=f"{shown(found.before)}, as when it is sent alone",
                received=str(turn) if found.path == ("outcome",) else shown(found.after),
                exchange=[*self._members[turn.request.meta.tag].alone.entries, *turn.entries],
            )
        together()

    def _departures(self, turn: Turn) -> list[Difference]:
        alone = self._members[turn.request.meta.tag].alone
        if turn.final.status.payload == alone.final.status.payload and turn.accepted:
            return []
        return self._session.comparer.between(everything_of(alone), everything_of(turn))

    def _variable_fields(self, turn: Turn) -> list[Path]:
        """Those of the XR's spec where it accepts another value. The XRD may forbid it, so a live one gets none."""
        if not (self._session.run.disposable and turn.accepted):
            return []

        def accepts(fields: list[Path]) -> bool:
            request = _for_another_composite(turn, made_up.token(self._source), 1, fields)
            with self._session.blaming("XFN-ROB-006"):
                return self._client.call(request, f"{turn.name}, with other values in the XR's spec").accepted
            return False

        spec = mapping(from_struct(turn.request.observed.composite.resource), "spec")
        fields = list(_fields(spec))[:MOST_VARIED_FIELDS]
        if fields and not accepts(fields):
            accepted: list[Path] = []
            for field in fields:
                accepted += [field] if accepts([*accepted, field]) else []
            return accepted
        return fields

    def _alone(self, request: pb.RunFunctionRequest) -> Turn:
        answer = self._client.call(request, "a call alone")
        self._expect_nothing_foreign(answer)
        return single("a call alone", answer)

    def _together(self, requests: Sequence[pb.RunFunctionRequest]) -> list[Turn]:
        client, name = self._client, f"one of {CONCURRENT_CALLS} concurrent calls"
        encoded = [request.SerializeToString() for request in requests]
        # A function that serves one call at a time may take all the time that Crossplane allows.
        deadline = client.run.deadline(RECONCILE_SECONDS)
        pending = [client.connection.begin(client.method.path, payload, deadline) for payload in encoded]
        answers = [client.record(r, name, p.response()) for r, p in zip(requests, pending, strict=True)]
        for answer in answers:
            if answer.status.code in SILENCE:
                client.require_alive(answer)
            if answer.status.code == "DEADLINE_EXCEEDED":
                raise client.too_slow(answer)
            self._expect_nothing_foreign(answer)
        return [single(name, answer) for answer in answers]

    def _expect_nothing_foreign(self, answer: Answer) -> None:
        """A race need not repeat, but one sighting of another call's data is proof."""
        for tag, other in self._members.items():
            for what, value in (("the tag", tag), ("the name or value", other.marker)):
                if tag != answer.request.meta.tag and value.encode() in answer.status.payload:
                    raise Failed(
                        f"The response to {answer.entries[0].title}",
                        expected="nothing from the calls for other XRs",
                        received=f"{what} {value} of another call",
                        exchange=[*other.alone.entries, *answer.entries],
                    )
