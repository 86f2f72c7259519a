"""One reconcile: observe, run the reference pipeline, and write what it asks for."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from wireproof_protos.crossplane import RECONCILE_SECONDS, RUN_FUNCTION
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.core import Received, Send, Started
from wireproof_reference.crossplane.caller.apply import ApplyError, composite_conditions, observe, plan
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome, PipelineRun, Step, StepFailure
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_reference.crossplane.objects import mapping
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.crossplane.api import ApiServer, Composite
from wireproof_simulator.worlds.crossplane.course import Course, Steps
from wireproof_simulator.worlds.crossplane.functions import Channel
from wireproof_simulator.worlds.crossplane.section import Crossplane

Seeds = Mapping[str, pb.Requirements]
Write = tuple[int, Callable[[], object] | None]
"""How many requests to the API server it takes, and what it changes, if anything."""

_NO_SEEDS: Seeds = {}


@dataclass(frozen=True, slots=True)
class Result:
    failure: str = ""
    ready: bool = False
    ttl: float | None = None


@dataclass(frozen=True, slots=True)
class Conclusion:
    """What follows from a run of the pipeline."""

    result: Result
    status: Object
    apply: Mapping[str, Object] = field(default_factory=dict)
    delete: Sequence[str] = ()
    seeds: Seeds = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class KnownRun:
    """The function keeps no state, so a run that starts from the same objects goes the same way."""

    calls: Sequence[Step]
    conclusion: Conclusion


@dataclass(frozen=True, slots=True)
class IdleRun:
    """A run that changed nothing. Until the composite changes, every run is the same."""

    version: int
    calls: Sequence[Step]
    writes: int
    result: Result


@dataclass(frozen=True)
class ControlPlane:
    """What the reconciles share during one life of the process."""

    simulation: Simulation
    machine: Machine
    settings: Crossplane
    cluster: Cluster
    api: ApiServer
    channels: dict[str, Channel]
    skips_runs: bool
    call_ids: Iterator[int] = field(default_factory=itertools.count)
    seeds: dict[Composite, Seeds] = field(default_factory=dict)
    """What the steps last asked for. It is fetched up front next time, in realtime mode."""
    idle_runs: dict[Composite, IdleRun] = field(default_factory=dict)


def may_skip_runs(simulation: Simulation) -> bool:
    """Only the sound parts are known to keep no state and to leave nothing to chance."""
    return not simulation.exact and all(simulation.part(sound) is sound for sound in (FunctionCore, Reconcile))


class Reconcile:
    """A run whose end is known still makes its calls, without their bodies, and takes its time."""

    def __init__(self, plane: ControlPlane, composite: Composite, course: Course) -> None:
        self._plane = plane
        self._course = course
        self._composite = composite
        self._version = composite.version
        self._body = composite.body
        self._seeds = plane.seeds.get(composite, _NO_SEEDS)
        self._deadline = plane.simulation.now + RECONCILE_SECONDS
        plane.machine.at(self._deadline, _give_up, course)

    def run(self) -> Steps[Result]:
        plane, composite = self._plane, self._composite
        idle = plane.idle_runs.get(composite)
        writes: Sequence[Write] = ()
        if idle and idle.version == self._version:
            if not (failed := (yield from self._replay(idle.calls))):
                writes, result = [(idle.writes, None)], idle.result
        else:
            run = yield from self._find_run()
            if not (failed := run.conclusion if run.conclusion.result.failure else None):
                writes, result = self.writes(run.conclusion), run.conclusion.result
                self._remember(run, writes)
        if not failed:
            if (yield from self._write(writes)):
                return result
            failed = self._failed(Outcome(), "the deadline passed while resources were written")
        plane.machine.after(plane.settings.write_time, self._course.wake, "the failure is written")
        yield "the failure is written"
        plane.simulation.counters["api_writes"] += 1
        plane.simulation.record("reconcile-failed", composite.subject, failed.result.failure)
        plane.api.write_status(composite, failed.status)
        return failed.result

    def conclude(self, outcome: Outcome, observed: Mapping[str, Object]) -> Conclusion:
        if outcome.failure:
            return self._failed(outcome, str(outcome.failure))
        try:
            planned = plan(self._body, observed, outcome.desired)
        except ApplyError as error:
            return self._failed(outcome, str(error))
        # Copies, since a part of a message keeps all of it in memory.
        seeds = {
            step: pb.Requirements.FromString(encoded)
            for step, requirements in outcome.requirements.items()
            if self._plane.settings.mode == "realtime" and (encoded := requirements.SerializeToString())
        }
        status = planned.status | {"conditions": composite_conditions(self._body, outcome, planned)}
        return Conclusion(Result(ready=planned.ready, ttl=outcome.ttl), status, planned.apply, planned.delete, seeds)

    def writes(self, conclusion: Conclusion) -> list[Write]:
        api, composite, status = self._plane.api, self._composite, conclusion.status
        writes: list[Write] = [(2, partial(api.delete, composite, key)) for key in conclusion.delete]
        writes.append((1, None))  # The references to the resources.
        for key, body in conclusion.apply.items():
            same = key in composite.resources and composite.resources[key].applied == body
            writes.append((1, None if same else partial(api.apply, composite, key, body)))
        same = status == self._body.get("status")
        return [*writes, (1, None) if same else (2, partial(api.write_status, composite, status))]

    def _failed(self, outcome: Outcome, failure: str) -> Conclusion:
        conditions = composite_conditions(self._body, outcome, failure)
        return Conclusion(Result(failure), mapping(self._body, "status") | {"conditions": conditions})

    def _remember(self, run: KnownRun, writes: Sequence[Write]) -> None:
        plane, conclusion = self._plane, run.conclusion
        if conclusion.seeds != self._seeds:
            plane.seeds[self._composite] = conclusion.seeds
        elif plane.skips_runs and not any(change for _, change in writes):
            plane.idle_runs[self._composite] = IdleRun(self._version, run.calls, len(writes), conclusion.result)

    def _find_run(self) -> Steps[KnownRun]:
        """That of a composite like this one, or its own."""
        plane, memo, steps = self._plane, self._composite.memo, self._composite.steps
        observed = {key: resource.body for key, resource in self._composite.resources.items()}
        sources = self._body, steps, self._seeds, *observed.values()
        key = *observed, *map(id, sources)
        known: KnownRun | None = memo.recall(key)
        if known:
            failed = yield from self._replay(known.calls)
            return KnownRun((), failed) if failed else known
        state = observe(self._body, observed.values())
        pipeline = PipelineRun(steps, state, plane.cluster, seeds=self._seeds, call_ids=plane.call_ids)
        calls = yield from self._call_functions(pipeline)
        run, failure = KnownRun(calls, self.conclude(pipeline.outcome, observed)), pipeline.outcome.failure
        if not (failure and failure.fault is Fault.RPC):
            memo.keep(key, run, sources=sources, bodies=1 + len(run.conclusion.apply))
        return run

    def _call_functions(self, pipeline: PipelineRun) -> Steps[list[Step]]:
        """Returns the step of each call."""
        simulation, calls = self._plane.simulation, []
        effects = pipeline.handle(Started(), simulation.now)
        while not pipeline.done:
            [sent] = effects
            assert isinstance(sent, Send), "a pipeline only calls"
            calls.append(step := pipeline.step)
            answer = self._in_time(step, sent.message, (yield self._call(step, sent.message)))
            effects = pipeline.handle(Received(sent.peer, answer), simulation.now)
        return calls

    def _replay(self, calls: Sequence[Step]) -> Steps[Conclusion | None]:
        """Returns what follows if a call fails."""
        for step in calls:
            call = Call(next(self._plane.call_ids), RUN_FUNCTION, None)
            answer = self._in_time(step, call, (yield self._call(step, call)))
            if isinstance(answer, Failure):
                failure = StepFailure(step, Fault.RPC, f"{answer.code} {answer.detail}".strip())
                return self._failed(Outcome(failure=failure), str(failure))
        self._plane.simulation.counters["reconciles_replayed"] += 1
        return None

    def _call(self, step: Step, call: Call) -> int:
        """Returns what to wait for."""
        self._plane.simulation.counters["function_calls"] += 1
        self._plane.channels[step.function].call(call, self._answered)
        return call.id

    def _answered(self, answer: Reply | Failure) -> None:
        # A lost connection fails all its calls in one go.
        (self._course.wake_soon if isinstance(answer, Failure) else self._course.wake)(answer.id, answer)

    def _in_time(self, step: Step, call: Call, answer: Reply | Failure) -> Reply | Failure:
        # After a pause, an answer can be read past the deadline.
        if self._plane.simulation.now >= self._deadline:
            self._plane.channels[step.function].cancel(call.id)
            return Failure(call.id, "DEADLINE_EXCEEDED")
        return answer

    def _write(self, writes: Sequence[Write]) -> Steps[bool]:
        """One request follows another. False if the deadline comes first."""
        plane, requests, due = self._plane, 0, []
        left = self._deadline - plane.simulation.now
        for position, (count, change) in enumerate(writes, 1):
            requests += count
            if change or position == len(writes):
                plane.machine.after(min(requests * plane.settings.write_time, left), self._course.wake, "a write ends")
                due.append(change)
        for change in due:
            yield "a write ends"
            if plane.simulation.now >= self._deadline:
                return False
            if change:
                change()
        plane.simulation.counters["api_writes"] += requests
        return True


def _give_up(course: Course) -> None:
    """Ends the wait for a call. Writes end by themselves."""
    if isinstance(course.awaited, int):
        course.wake(course.awaited)
