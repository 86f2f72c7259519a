"""One reconcile: observe, run the reference pipeline, and write what it asks for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from wireproof_protos.crossplane import RECONCILE_SECONDS, RUN_FUNCTION
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.core import Effect, Event, Received, Send, Started
from wireproof_reference.crossplane.caller.apply import ApplyError, Plan, composite_conditions, observe, plan
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome, PipelineRun, Step, StepFailure
from wireproof_reference.crossplane.objects import mapping
from wireproof_simulator.crossplane.api import Composite

if TYPE_CHECKING:
    from wireproof_simulator.crossplane.controller import Controller

Seeds = Mapping[str, pb.Requirements]
Write = tuple[int, Callable[[], object] | None]
"""How many requests to the API server it takes, and what it changes, if anything."""


@dataclass(frozen=True, slots=True)
class Result:
    failure: str = ""
    ready: bool = False
    ttl: float | None = None


@dataclass(frozen=True, slots=True)
class IdleRun:
    """A run that changed nothing. The function keeps no state, so until something changes every run is the same."""

    version: int
    calls: Sequence[Step]
    writes: int
    result: Result


class _Replay:
    """Stands in for the pipeline: it makes the calls of an idle run, without their bodies."""

    def __init__(self, idle: IdleRun, call_ids: Iterator[int]) -> None:
        self.idle = idle
        self.outcome = Outcome()
        self.done = False
        self._call_ids = call_ids
        self._position = -1

    @property
    def step(self) -> Step:
        return self.idle.calls[self._position]

    def handle(self, event: Event, now: float) -> list[Effect]:
        if isinstance(event, Received) and isinstance(answer := event.message, Failure):
            self.outcome.failure = StepFailure(self.step, Fault.RPC, f"{answer.code} {answer.detail}".strip())
        elif self._position + 1 < len(self.idle.calls):
            self._position += 1
            return [Send(self.step.function, Call(next(self._call_ids), RUN_FUNCTION, None))]
        self.done = True
        return []


class Reconcile:
    def __init__(self, controller: "Controller", composite: Composite) -> None:
        self.composite = composite
        self.generation = composite.generation
        self._controller = controller
        self._plane = plane = controller.plane
        self._version = composite.version
        self._body = composite.body
        self._observed = {key: resource.body for key, resource in composite.resources.items()}
        self._seeds = controller.seeds.get(composite, {})
        self._deadline = plane.simulation.now + RECONCILE_SECONDS
        self._calls: list[Step] = []
        self._pending: Send | None = None
        self._writing = False
        self._run: PipelineRun | _Replay
        idle = controller.idle_runs.get(composite)
        if idle and idle.version == composite.version and not plane.simulation.exact:
            self._run = _Replay(idle, plane.call_ids)
        else:
            observed = observe(self._body, self._observed.values())
            cluster = plane.settings.manifests.cluster
            self._run = PipelineRun(composite.steps, observed, cluster, seeds=self._seeds, call_ids=plane.call_ids)

    def start(self) -> None:
        self._feed(Started())

    def expire(self) -> None:
        """The deadline has come. Only the write of a failure may still follow."""
        if pending := self._pending:
            self._plane.channels[pending.peer].cancel(pending.message.id)
            self._feed(Received(pending.peer, Failure(pending.message.id, "DEADLINE_EXCEEDED")))
        elif self._writing:
            self._writing = False
            self._fail("the deadline passed while resources were written")

    def _answered(self, answer: Reply | Failure) -> None:
        # After a pause, an answer can be read past the deadline and before `expire`.
        if self._pending and self._plane.simulation.now < self._deadline:
            self._feed(Received(self._pending.peer, answer))

    def _feed(self, event: Event) -> None:
        self._pending = None
        for effect in self._run.handle(event, self._plane.simulation.now):
            assert isinstance(effect, Send), "a pipeline only calls"
            self._pending = effect
            self._calls.append(self._run.step)
            self._plane.simulation.counters["function_calls"] += 1
            self._plane.channels[effect.peer].call(effect.message, self._answered)
        if self._run.done:
            self._conclude(self._run.outcome)

    def _conclude(self, outcome: Outcome) -> None:
        if outcome.failure:
            self._fail(str(outcome.failure))
        elif isinstance(self._run, _Replay):
            self._plane.simulation.counters["reconciles_replayed"] += 1
            self._write([(self._run.idle.writes, None)], self._run.idle.result)
        else:
            self._plan(outcome)

    def _plan(self, outcome: Outcome) -> None:
        try:
            planned = plan(self._body, self._observed, outcome.desired)
        except ApplyError as error:
            self._fail(str(error))
        else:
            self._carry_out(planned, outcome)

    def _carry_out(self, planned: Plan, outcome: Outcome) -> None:
        api, composite = self._plane.api, self.composite
        writes: list[Write] = [(2, partial(api.delete, composite, key)) for key in planned.delete]
        writes.append((1, None))  # The references to the resources.
        for key, body in planned.apply.items():
            same = key in composite.resources and composite.resources[key].applied == body
            writes.append((1, None if same else partial(api.apply, composite, key, body)))
        status = planned.status | {"conditions": composite_conditions(self._body, outcome, planned)}
        same = status == self._body.get("status")
        writes.append((1, None) if same else (2, partial(api.write_status, composite, status)))

        result = Result(ready=planned.ready, ttl=outcome.ttl)
        seeds = self._controller.keep_seeds(composite, outcome.requirements)
        if seeds == self._seeds and not any(change for _, change in writes):
            self._controller.idle_runs[composite] = IdleRun(self._version, self._calls, len(writes), result)
        self._write(writes, result)

    def _write(self, writes: Sequence[Write], result: Result) -> None:
        """One request follows another."""
        machine, seconds, requests = self._plane.machine, self._plane.settings.write_time, 0
        self._writing = True
        for count, change in writes:
            requests += count
            if change:
                machine.after(requests * seconds, self._unless_late, change)
        machine.after(requests * seconds, self._unless_late, partial(self._succeed, result, requests))

    def _unless_late(self, action: Callable[[], object]) -> None:
        if self._plane.simulation.now < self._deadline:
            action()

    def _succeed(self, result: Result, requests: int) -> None:
        self._writing = False
        self._plane.simulation.counters["api_writes"] += requests
        self._controller.finish(self, result)

    def _fail(self, message: str) -> None:
        conditions = composite_conditions(self._body, self._run.outcome, message)
        status = mapping(self._body, "status") | {"conditions": conditions}
        self._plane.machine.after(self._plane.settings.write_time, self._report, status, message)

    def _report(self, status: Object, message: str) -> None:
        self._plane.simulation.counters["api_writes"] += 1
        self._plane.simulation.record("reconcile-failed", self.composite.subject, message)
        self._plane.api.write_status(self.composite, status)
        self._controller.finish(self, Result(failure=message))
