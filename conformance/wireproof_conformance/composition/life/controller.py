"""One reconcile of an XR: observe, run the pipeline, delete, apply, and write the status."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from wireproof_conformance.composition.functions import Functions
from wireproof_conformance.composition.inputs.scenario import Scenario
from wireproof_conformance.composition.life.made_up import is_made_up
from wireproof_conformance.composition.life.providers import Providers
from wireproof_conformance.composition.life.record import XR, Reconcile, Resource, Takeover, World
from wireproof_conformance.engine import Entry, Failed
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, Struct, from_struct
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.crossplane.apiserver.refusals import Ground, Refusal, leaves
from wireproof_reference.crossplane.apiserver.schemas import violations
from wireproof_reference.crossplane.caller.apply import ApplyError, Plan, composite_conditions, observe, plan
from wireproof_reference.crossplane.caller.composites import referring_to
from wireproof_reference.crossplane.caller.pipeline import Outcome, PipelineRun
from wireproof_reference.crossplane.caller.statuses import TIME, Stage
from wireproof_reference.crossplane.objects import dig, group_and_kind, mapping, merged, text
from wireproof_reference.drivers.blocking import run_calls


class FunctionLost(Failed):
    """A function died, or did not answer in time."""


class Controller:
    def __init__(self, scenario: Scenario, functions: Functions, providers: Providers) -> None:
        self._scenario = scenario
        self._api = scenario.api
        self._functions = functions
        self._providers = providers
        self._bodies: dict[bytes, Object] = {}
        self.reconciles = 0

    def reconcile(self, world: World, occasion: str) -> Reconcile:
        self.reconciles += 1
        record = Reconcile(occasion, world, world)
        outcome = self._run_pipeline(record)
        result: Plan | str = str(outcome.failure)
        if not outcome.failure:
            result = self._apply(record, outcome.desired)
        # A status that is refused takes Crossplane's own conditions with it.
        if not (record.applied and XR in dict(record.refusals)):
            self._write_status(record, outcome, result)
        return record

    def _run_pipeline(self, record: Reconcile) -> Outcome:
        scenario, world = self._scenario, record.before
        bodies = [resource.stored for resource in world.resources.values()]
        observed = observe(referring_to(world.composite, bodies), ())
        observed.composite.connection_details.update(world.details)
        for key, resource in world.resources.items():
            observed.resources[key].CopyFrom(resource.message)
        cluster = replace(scenario.cluster, objects=[o for o in scenario.cluster.objects if o is not world.missing])
        run = PipelineRun(scenario.steps, observed, cluster, context=scenario.context, seeds=world.seeds)
        entries: list[Entry] = []
        returned: dict[str, pb.State] = {}
        not_found: dict[str, list[str]] = {}

        def call(function: str, message: Call) -> Reply | Failure:
            answer = self._functions.call(function, message, f'step "{run.step.name}", {record.occasion}')
            entries.extend(answer.entries)
            if silence := self._functions.silence(function, answer):
                subject = f'The function {function} in step "{run.step.name}", {record.occasion}'
                raise FunctionLost(subject, expected="an answer", received=silence, exchange=answer.entries)
            if answer.rejected:
                return Failure(message.id, answer.status.code, answer.status.detail)
            returned[run.step.name] = answer.response.desired
            found = {**message.body.extra_resources, **message.body.required_resources}
            not_found[run.step.name] = [name for name in sorted(found) if not found[name].items]
            return Reply(message.id, answer.response)

        run_calls(run, call)
        # Each step repeats the state of the one before it, so the last call says most.
        record.entries = [*(replace(entry, body=None) for entry in entries[:-2]), *entries[-2:]]
        record.failure = run.outcome.failure
        record.not_found = list(itertools.chain.from_iterable(not_found.values()))
        record.warnings = [each.message for each in run.outcome.events if each.severity == pb.SEVERITY_WARNING]
        if not record.failure:
            record.takeovers = list(_takeovers(returned))
        return run.outcome

    def _apply(self, record: Reconcile, desired: pb.State) -> Plan | str:
        """Returns the plan, or why the reconcile failed."""
        world = record.before
        record.desired = {key: self._decoded(desired.resources[key].resource) for key in sorted(desired.resources)}
        record.desired |= {XR: self._decoded(desired.composite.resource)}
        record.details = dict(desired.composite.connection_details)
        try:
            planned = plan(world.composite, {key: each.stored for key, each in world.resources.items()}, desired)
        except ApplyError as error:
            record.refusals = [
                (error.key, Refusal(Ground.METADATA, (), str(error), str(error) if is_made_up(str(error)) else None))
            ]
            return str(error)
        record.prepared, record.unready = planned.apply, planned.unready
        if out_of_scope := list(self._out_of_scope(world, planned)):
            record.refusals = out_of_scope
            return str(out_of_scope[0][1])

        resources: dict[str, Resource] = {}
        refusals, orphaned = [], []
        for key, body in planned.apply.items():
            existing = world.resources.get(key)
            if existing and group_and_kind(existing.applied) != group_and_kind(body):
                orphaned.append(key)
                existing = None
            if existing and existing.applied == body:
                planned.apply[key] = existing.applied
            elif refused := self._inexcusable(self._api.refusals(body, existing.stored if existing else None)):
                refusals += [(key, refusal) for refusal in refused]
            else:
                existing = self._providers.resource(key, body, existing.stage if existing else Stage.CREATED, existing)
            resources |= {key: existing} if existing else {}
        refusals += [(XR, refusal) for refusal in self._status_refusals(world.composite, record.desired[XR])]
        record.refusals, record.orphaned, record.deleted = refusals, orphaned, planned.delete
        record.after, record.applied = replace(world, resources=resources), True
        ending = (refusal for key, refusal in refusals if key == XR or refusal.ends_the_reconcile)
        return next(map(str, ending), planned)

    def _decoded(self, body: Struct) -> Object:
        """A life has hundreds of reconciles that are much alike, and share their bodies."""
        if (encoded := body.SerializeToString(deterministic=True)) not in self._bodies:
            self._bodies[encoded] = from_struct(body)
        return self._bodies[encoded]

    def _out_of_scope(self, world: World, planned: Plan) -> Iterator[tuple[str, Refusal]]:
        if text(world.composite, "metadata", "namespace"):
            for key, body in planned.apply.items():
                if self._api.kind_of(body).namespaced is False:
                    yield (
                        key,
                        Refusal(
                            Ground.SCOPE, (), f"the kind {body['kind']} is cluster-scoped, and the XR is namespaced"
                        ),
                    )

    def _status_refusals(self, composite: Object, desired: Object) -> list[Refusal]:
        """The whole desired XR has to fit the schema's fields and types, though only its status is kept."""
        if (schema := self._api.kind_of(composite).schema) is None:
            return []
        sent = self._api.defaulted(desired | {member: composite[member] for member in ("apiVersion", "kind")})
        found = [each for each in violations(sent, schema) if each.ends_the_reconcile]
        if not found and (status := mapping(sent, "status")):
            whole = composite | {"status": status}
            found = [
                e for e in violations(whole, schema) if e.keys[:1] == ("status",) and e.ground is not Ground.PRUNED
            ]
            broken = () if found else self._api.rules.broken(self._api.stored(whole), composite, schema)
            found += [each for each in broken if each.keys[:1] != ("spec",)]
        return self._inexcusable(found)

    def _inexcusable(self, refusals: list[Refusal]) -> list[Refusal]:
        if self._scenario.may_be_namespaced:
            refusals = [each for each in refusals if each.ground is not Ground.SCOPE]
        return [each for each in refusals if not self._providers.made_up.excuses(each)]

    def _write_status(self, record: Reconcile, outcome: Outcome, result: Plan | str) -> None:
        world, composite = record.after, record.before.composite
        status = mapping(composite, "status")
        if isinstance(result, Plan):
            status = mapping(self._api.stored(composite | {"status": result.status}), "status")
            allowed = dig(self._scenario.definition, "spec", "connectionSecretKeys")
            published = {
                name: value for name, value in result.connection_details.items() if not allowed or name in allowed
            }
            if dig(composite, "spec", "writeConnectionSecretToRef"):
                world = replace(world, details={**world.details, **published})
            world = replace(world, seeds=outcome.requirements)
        listed = [{"lastTransitionTime": TIME} | each for each in composite_conditions(composite, outcome, result)]
        if record.refusals and isinstance(result, Plan):
            unsynced = {"status": "False", "reason": "ReconcileError"}
            listed = [each | unsynced if each["type"] == "Synced" else each for each in listed]
        written = composite | {"status": status | {"conditions": listed}}
        if written != composite:
            version = int(text(composite, "metadata", "resourceVersion") or 0) + 1
            written = merged(written, {"metadata": {"resourceVersion": str(version)}})
        record.after = replace(world, composite=written)


def _takeovers(returned: Mapping[str, pb.State]) -> Iterator[Takeover]:
    authors: dict[str, str] = {}
    before = pb.State()
    for step, after in returned.items():
        only_its_own = after.resources and not set(before.resources) & set(after.resources)
        for key in sorted(before.resources):
            if only_its_own:
                yield Takeover(key, authors[key], step, from_struct(before.resources[key].resource), None)
            elif key in after.resources and before.resources[key].resource != after.resources[key].resource:
                first, second = (from_struct(state.resources[key].resource) for state in (before, after))
                if _is_another(first, second):
                    yield Takeover(key, authors[key], step, first, second)
        authors = {key: authors.get(key, step) for key in after.resources}
        before = after


def _is_another(first: Object, second: Object) -> bool:
    """A step may patch what an earlier one made. Patches keep the kind, the name and most of the fields."""
    if all(group_and_kind(first)) and group_and_kind(first) != group_and_kind(second):
        return True
    old, new = (text(body, "metadata", "name") for body in (first, second))
    if old and new and old not in new:
        return True
    contents = [
        {place for place, _ in leaves(body) if place[0] not in ("apiVersion", "kind", "metadata", "status")}
        for body in (first, second)
    ]
    return len(contents[0] - contents[1]) > len(contents[0] & contents[1])
