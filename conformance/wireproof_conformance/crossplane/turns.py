"""A turn: all the calls of one step, from its first request to the response that counts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from wireproof_conformance.crossplane.client import Answer, TargetClient
from wireproof_conformance.engine import Entry
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.rpc import Method
from wireproof_protos.wellknown import Object, from_struct
from wireproof_reference.crossplane.caller.cluster import Cluster, LookUpError
from wireproof_reference.crossplane.caller.pipeline import Fault
from wireproof_reference.crossplane.caller.requirements import (
    Progress,
    RequirementsLoop,
    attach_meta,
    copy_of,
)

Change = Callable[[pb.RunFunctionRequest], object]


@dataclass(frozen=True)
class Turn:
    name: str
    answers: list[Answer]
    fault: Fault | None = None
    step: str = ""

    @property
    def request(self) -> pb.RunFunctionRequest:
        """The first one."""
        return self.answers[0].request

    @property
    def final(self) -> Answer:
        return self.answers[-1]

    @property
    def response(self) -> pb.RunFunctionResponse:
        return self.final.response

    @property
    def accepted(self) -> bool:
        return self.fault is None

    @property
    def entries(self) -> list[Entry]:
        return [entry for answer in self.answers for entry in answer.entries]

    @property
    def is_operation(self) -> bool:
        return not self.request.HasField("observed")

    @property
    def asks(self) -> bool:
        return any(_selectors(answer) for answer in self.answers)

    @property
    def met_not_found(self) -> bool:
        """Whether a look-up of resources in the last request came up empty."""
        request = self.final.request
        return any(
            not found.items for found in (*request.required_resources.values(), *request.extra_resources.values())
        )

    @property
    def found_something(self) -> bool:
        """Whether any look-up was answered with an object or a schema."""
        requests = [answer.request for answer in self.answers]
        resources = (found for r in requests for found in (*r.required_resources.values(), *r.extra_resources.values()))
        schemas = (found for r in requests for found in r.required_schemas.values())
        return any(found.items for found in resources) or any(found.HasField("openapi_v3") for found in schemas)

    def is_fatal_with(self, words: str) -> bool:
        return any(r.severity == pb.SEVERITY_FATAL and words in r.message for r in self.response.results)

    @cached_property
    def changed(self) -> dict[str, tuple[Object, Object]]:
        """The desired resources that it added or changed, before and after."""
        before, after = self.request.desired.resources, self.response.desired.resources
        return {
            key: (
                from_struct(before[key].resource) if key in before else {},
                from_struct(after[key].resource),
            )
            for key in sorted(after)
            if key not in before or before[key].resource != after[key].resource
        }

    def changing(self, change: Change) -> pb.RunFunctionRequest:
        """Its first request with one change, under the tag that goes with the result."""
        request = copy_of(self.request)
        change(request)
        attach_meta(request, list(request.meta.capabilities))
        return request

    def __str__(self) -> str:
        ends_normally = self.fault in (None, Fault.FATAL, Fault.RPC)
        return str(self.final) if ends_normally or not self.fault else f"a step that {self.fault.value}"


def _selectors(answer: Answer) -> int:
    asked = answer.response.requirements
    return len(asked.resources) + len(asked.extra_resources) + len(asked.schemas)


def single(name: str, answer: Answer) -> Turn:
    """A turn of one call, outside any loop."""
    return Turn(name, [answer], Fault.RPC if answer.rejected else Fault.FATAL if answer.declined else None)


def take_turn(
    client: TargetClient,
    request: pb.RunFunctionRequest,
    cluster: Cluster,
    name: str,
    *,
    method: Method | None = None,
    withhold: Change | None = None,
    ordinary: bool = False,
) -> Turn:
    """Run the requirements loop with no first-call shortcut. `withhold` edits each request as it leaves."""
    loop = RequirementsLoop(request, cluster, shortcut=False)
    answers: list[Answer] = []
    progress = Progress.AGAIN
    while progress is Progress.AGAIN:
        leaving, label = loop.request, call_label(name, answers)
        if withhold:
            withhold(leaving := copy_of(leaving))
        answers.append(answer := client.call(leaving, label, method, ordinary=ordinary))
        if not answer.accepted:
            return Turn(name, answers, single(name, answer).fault)
        try:
            progress = loop.advance(answer.response)
        except LookUpError:
            return Turn(name, answers, Fault.LOOK_UP)
    return Turn(name, answers, Fault.UNSTABLE if progress is Progress.UNSTABLE else None)


def call_label(name: str, earlier: list[Answer]) -> str:
    return f"{name}, call {len(earlier) + 1} with its requirements answered" if earlier else name
