"""One run of a pipeline, for a composite resource or an Operation, as a sans-IO core."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from wireproof_protos.crossplane import (
    MAX_MESSAGE_BYTES,
    RECONCILE_SECONDS,
    RUN_FUNCTION,
    RUN_FUNCTION_V1BETA1,
    fatal_result,
)
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.rpc import Method
from wireproof_protos.wellknown import Object, Struct, from_struct, to_struct
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.core import Effect, Event, Received, Send, Started
from wireproof_reference.crossplane.caller.cluster import Cluster, LookUpError
from wireproof_reference.crossplane.caller.requirements import Progress, RequirementsLoop, attach_meta, supply


@dataclass(frozen=True)
class Step:
    name: str
    function: str
    """The peer that its calls go to."""
    input: Object | None = None
    credentials: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The namespace and name of each Secret."""
    requirements: pb.Requirements = field(default_factory=pb.Requirements)

    @cached_property
    def encoded_input(self) -> bytes:
        return to_struct(self.input or {}).SerializeToString()


class Fault(Enum):
    FATAL = "returned a FATAL result"
    RPC = "failed"
    OVERSIZED = "returned more than 4 MiB"
    UNSTABLE = "has requirements that did not stabilise"
    LOOK_UP = "needs something that cannot be fetched"
    OUTPUT = "returned output that JSON cannot express"


@dataclass(frozen=True)
class StepFailure:
    step: Step
    fault: Fault
    detail: str = ""

    def __str__(self) -> str:
        return f"step {self.step.name} {self.fault.value}" + (f": {self.detail}" if self.detail else "")


@dataclass
class Outcome:
    """A failed run applies nothing, whatever `desired` holds."""

    desired: pb.State = field(default_factory=pb.State)
    events: list[pb.Result] = field(default_factory=list)
    conditions: list[pb.Condition] = field(default_factory=list)
    outputs: dict[str, Object] = field(default_factory=dict)
    ttl: float | None = None
    """The smallest positive one. Without it there is no timed requeue."""
    requirements: dict[str, pb.Requirements] = field(default_factory=dict)
    """What each step last asked for: the `seeds` of the next run."""
    failure: StepFailure | None = None


class PipelineRun:
    """Start it, and feed it the answers to its calls until `done`."""

    def __init__(
        self,
        steps: Sequence[Step],
        observed: pb.State | None,
        cluster: Cluster,
        *,
        context: Object | None = None,
        seeds: Mapping[str, pb.Requirements] | None = None,
        shortcut: bool = True,
        call_ids: Iterator[int] | None = None,
    ) -> None:
        """`observed` is None in an Operation. Runs that share a host must share `call_ids`."""
        self.outcome = Outcome()
        self.done = False
        self._steps = steps
        self._position = 0
        self._observed = observed
        self._cluster = cluster
        self._seeds = seeds or {}
        self._shortcut = shortcut
        self._call_ids = call_ids or itertools.count(1)
        self._carried = pb.RunFunctionRequest(desired=pb.State(), context=to_struct(context or {}))
        self._deadline = 0.0
        self._loop: RequirementsLoop
        self._pending: Call | None = None

    @property
    def step(self) -> Step:
        """The one being called."""
        return self._steps[self._position]

    def handle(self, event: Event, now: float) -> list[Effect]:
        try:
            if isinstance(event, Started):
                self._deadline = now + RECONCILE_SECONDS
                return self._begin_step(now)
            if isinstance(event, Received) and self._pending and event.message.id == self._pending.id:
                call, self._pending = self._pending, None
                return self._answered(call, event.message, now)
        except LookUpError as error:
            return self._fail(Fault.LOOK_UP, str(error))
        return []

    def _begin_step(self, now: float) -> list[Effect]:
        if self._position == len(self._steps):
            self.outcome.desired, self.done = self._carried.desired, True
            return []
        step, request = self.step, self._carried
        if self._observed is not None:
            request.observed.CopyFrom(self._observed)
        if step.input is not None:
            request.input.CopyFrom(Struct.FromString(step.encoded_input))
        for name, secret in step.credentials.items():
            request.credentials[name].CopyFrom(self._cluster.credentials(*secret))
        if seed := self._seeds.get(step.name):
            supply(request, pb.Requirements(resources={**seed.extra_resources, **seed.resources}), self._cluster)
        supply(request, step.requirements, self._cluster)
        attach_meta(request)
        self._loop = RequirementsLoop(request, self._cluster, shortcut=self._shortcut)
        return self._call(RUN_FUNCTION, now)

    def _call(self, method: Method, now: float) -> list[Effect]:
        if now >= self._deadline:
            return self._fail(Fault.RPC, "DEADLINE_EXCEEDED")
        self._pending = Call(next(self._call_ids), method, self._loop.request, self._deadline - now)
        return [Send(self.step.function, self._pending)]

    def _answered(self, call: Call, answer: Reply | Failure, now: float) -> list[Effect]:
        if isinstance(answer, Failure):
            if answer.code == "UNIMPLEMENTED" and call.method == RUN_FUNCTION:
                return self._call(RUN_FUNCTION_V1BETA1, now)
            return self._fail(Fault.RPC, f"{answer.code} {answer.detail}".strip())
        if answer.body.ByteSize() > MAX_MESSAGE_BYTES:
            return self._fail(Fault.OVERSIZED, f"{answer.body.ByteSize():,} bytes")
        match self._loop.advance(answer.body):
            case Progress.AGAIN:
                return self._call(RUN_FUNCTION, now)
            case Progress.UNSTABLE:
                return self._fail(Fault.UNSTABLE)
            case Progress.FINAL:
                return self._end_step(answer.body, now)

    def _end_step(self, response: pb.RunFunctionResponse, now: float) -> list[Effect]:
        outcome = self.outcome
        outcome.conditions.extend(response.conditions)
        outcome.events.extend(itertools.takewhile(lambda r: r.severity != pb.SEVERITY_FATAL, response.results))
        if fatal := fatal_result(response):
            return self._fail(Fault.FATAL, fatal.message)

        ttl = response.meta.ttl.seconds + response.meta.ttl.nanos / 1e9
        if ttl > 0:
            outcome.ttl = min(ttl, outcome.ttl or ttl)
        outcome.requirements[self.step.name] = response.requirements
        if self._observed is None and response.HasField("output"):
            outcome.outputs[self.step.name] = from_struct(response.output)
            try:
                json.dumps(outcome.outputs[self.step.name], allow_nan=False)
            except ValueError:
                return self._fail(Fault.OUTPUT)

        # Replace, never merge: what a response leaves out is absent from the next request.
        self._carried = pb.RunFunctionRequest(
            desired=response.desired if response.HasField("desired") else None,
            context=response.context if response.HasField("context") else None,
        )
        self._position += 1
        return self._begin_step(now)

    def _fail(self, fault: Fault, detail: str = "") -> list[Effect]:
        if fault is not Fault.FATAL:
            self.outcome.events, self.outcome.conditions = [], []
        self.outcome.failure, self.done = StepFailure(self.step, fault, detail), True
        return []
