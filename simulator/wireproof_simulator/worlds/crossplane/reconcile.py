"""One reconcile: observe, run the reference pipeline, and write what it asks for."""

import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import simpy

from wireproof_protos.crossplane import RECONCILE_SECONDS, RUN_FUNCTION
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.calls import Call, Failure
from wireproof_reference.core import Effect, Event, Received, Send, Started
from wireproof_reference.crossplane.caller.apply import ApplyError, Plan, composite_conditions, observe, plan
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome, PipelineRun, Step, StepFailure
from wireproof_reference.crossplane.objects import mapping
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.crossplane.api import ApiServer, Composite
from wireproof_simulator.worlds.crossplane.functions import Channel
from wireproof_simulator.worlds.crossplane.section import Crossplane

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


@dataclass(frozen=True)
class ControlPlane:
    """What the reconciles share during one life of the process."""

    simulation: Simulation
    machine: Machine
    settings: Crossplane
    cluster: Cluster
    api: ApiServer
    channels: dict[str, Channel]
    call_ids: Iterator[int] = field(default_factory=itertools.count)
    seeds: dict[Composite, Seeds] = field(default_factory=dict)
    """What the steps last asked for. It is fetched up front next time, in realtime mode."""
    idle_runs: dict[Composite, IdleRun] = field(default_factory=dict)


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
    def __init__(self, plane: ControlPlane, composite: Composite) -> None:
        self._plane = plane
        self._composite = composite
        self._version = composite.version
        self._body = composite.body
        self._observed = {key: resource.body for key, resource in composite.resources.items()}
        self._seeds = plane.seeds.get(composite, {})
        self._deadline = plane.simulation.now + RECONCILE_SECONDS
        # The timer does not hold the reconcile, whose messages would stay in memory until the deadline.
        self._awaited: list[simpy.Event] = []
        plane.machine.at(self._deadline, _give_up, self._awaited)
        self._calls: list[Step] = []

    def run(self) -> Generator[simpy.Event, Any, Result]:
        plane, composite = self._plane, self._composite
        pipeline: PipelineRun | _Replay
        idle = plane.idle_runs.get(composite)
        if idle and idle.version == composite.version and not plane.simulation.exact:
            pipeline = _Replay(idle, plane.call_ids)
        else:
            observed = observe(self._body, self._observed.values())
            pipeline = PipelineRun(composite.steps, observed, plane.cluster, seeds=self._seeds, call_ids=plane.call_ids)
        yield from self._call_functions(pipeline)

        writes: Sequence[Write]
        if isinstance(pipeline, _Replay) and not pipeline.outcome.failure:
            plane.simulation.counters["reconciles_replayed"] += 1
            writes, result = [(pipeline.idle.writes, None)], pipeline.idle.result
        else:
            writes, result = self.conclude(pipeline.outcome)
        if writes and not (yield from self._write(writes)):
            result = Result("the deadline passed while resources were written")
        if result.failure:
            conditions = composite_conditions(self._body, pipeline.outcome, result.failure)
            yield plane.machine.wait(plane.settings.write_time)
            plane.simulation.counters["api_writes"] += 1
            plane.simulation.record("reconcile-failed", composite.subject, result.failure)
            plane.api.write_status(composite, mapping(self._body, "status") | {"conditions": conditions})
        return result

    def conclude(self, outcome: Outcome) -> tuple[Sequence[Write], Result]:
        if outcome.failure:
            return (), Result(str(outcome.failure))
        try:
            planned = plan(self._body, self._observed, outcome.desired)
        except ApplyError as error:
            return (), Result(str(error))
        writes, result = self.writes(planned, outcome), Result(ready=planned.ready, ttl=outcome.ttl)
        # Copies, since a part of a message keeps all of it in memory.
        seeds = {
            step: pb.Requirements.FromString(encoded)
            for step, requirements in outcome.requirements.items()
            if self._plane.settings.mode == "realtime" and (encoded := requirements.SerializeToString())
        }
        if seeds or self._seeds:
            self._plane.seeds[self._composite] = seeds
        if seeds == self._seeds and not any(change for _, change in writes):
            self._plane.idle_runs[self._composite] = IdleRun(self._version, self._calls, len(writes), result)
        return writes, result

    def writes(self, planned: Plan, outcome: Outcome) -> list[Write]:
        api, composite = self._plane.api, self._composite
        writes: list[Write] = [(2, partial(api.delete, composite, key)) for key in planned.delete]
        writes.append((1, None))  # The references to the resources.
        for key, body in planned.apply.items():
            same = key in composite.resources and composite.resources[key].applied == body
            writes.append((1, None if same else partial(api.apply, composite, key, body)))
        status = planned.status | {"conditions": composite_conditions(self._body, outcome, planned)}
        same = status == self._body.get("status")
        return [*writes, (1, None) if same else (2, partial(api.write_status, composite, status))]

    def _call_functions(self, pipeline: PipelineRun | _Replay) -> Generator[simpy.Event, Any, None]:
        simulation = self._plane.simulation
        effects = pipeline.handle(Started(), simulation.now)
        while not pipeline.done:
            [sent] = effects
            assert isinstance(sent, Send), "a pipeline only calls"
            self._calls.append(pipeline.step)
            simulation.counters["function_calls"] += 1
            channel, answered = self._plane.channels[sent.peer], simpy.Event(simulation)
            channel.call(sent.message, answered.succeed)
            self._awaited[:] = [answered]
            answer = yield answered
            # After a pause, an answer can be read past the deadline.
            if simulation.now >= self._deadline:
                channel.cancel(sent.message.id)
                answer = Failure(sent.message.id, "DEADLINE_EXCEEDED")
            effects = pipeline.handle(Received(sent.peer, answer), simulation.now)
        self._awaited.clear()

    def _write(self, writes: Sequence[Write]) -> Generator[simpy.Event, Any, bool]:
        """One request follows another. False if the deadline comes first."""
        plane, requests, due = self._plane, 0, []
        left = self._deadline - plane.simulation.now
        for position, (count, change) in enumerate(writes, 1):
            requests += count
            if change or position == len(writes):
                due.append((plane.machine.wait(min(requests * plane.settings.write_time, left)), change))
        for written, change in due:
            yield written
            if plane.simulation.now >= self._deadline:
                return False
            if change:
                change()
        plane.simulation.counters["api_writes"] += requests
        return True


def _give_up(awaited: Sequence[simpy.Event]) -> None:
    for event in awaited:
        if not event.triggered:
            event.succeed()
