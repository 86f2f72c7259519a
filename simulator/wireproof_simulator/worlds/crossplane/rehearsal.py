"""Where a composite ends up if nothing goes wrong and its resources are ready at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object
from wireproof_reference.calls import Reply
from wireproof_reference.core import Received, Send, Started
from wireproof_reference.crossplane.caller.apply import ApplyError, composite_conditions, observe, plan
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Outcome, PipelineRun, Step
from wireproof_reference.crossplane.caller.statuses import Stage, as_observed
from wireproof_reference.crossplane.function.compose import respond

MAX_RUNS = 50


@dataclass(frozen=True)
class Ending:
    composite: Object
    applied: Mapping[str, Object] = field(default_factory=dict)
    failure: str = ""
    waiting_for: str = ""


def rehearse(composite: Object, steps: Sequence[Step], cluster: Cluster, samples: Mapping[str, Object]) -> Ending:
    applied: dict[str, Object] = {}
    for _ in range(MAX_RUNS):
        observed = {key: as_observed(body, Stage.READY, samples.get(key)) for key, body in applied.items()}
        outcome = _run(PipelineRun(steps, observe(composite, observed.values()), cluster))
        if outcome.failure:
            return Ending(composite, failure=str(outcome.failure))
        try:
            result = plan(composite, observed, outcome.desired)
        except ApplyError as error:
            return Ending(composite, failure=str(error))
        status = result.status | {"conditions": composite_conditions(composite, outcome, result)}
        if (result.apply, status) == (applied, composite.get("status")):
            reasons = [f"{key} is not ready" for key in result.unready]
            reasons += [event.message for event in outcome.events if event.severity == pb.SEVERITY_WARNING]
            return Ending(composite, applied, waiting_for="" if result.ready else "; ".join(reasons[:3]))
        composite, applied = composite | {"status": status}, result.apply
    return Ending(composite, applied)


def _run(run: PipelineRun) -> Outcome:
    effects = run.handle(Started(), 0)
    while effects and isinstance(sent := effects[0], Send):
        effects = run.handle(Received(sent.peer, Reply(sent.message.id, respond(sent.message.body))), 0)
    return run.outcome
