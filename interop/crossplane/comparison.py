"""One reconcile by our caller and one by Crossplane, on the same state, and every field in which they differ.

Ours goes first. Crossplane is then given the same answers in the same order, so a function may be random.
"""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import grpc

from interop.crossplane.render import Rendered, render
from wireproof_conformance.crossplane.compare import Difference, differences
from wireproof_protos.crossplane import RESOURCE_NAME_ANNOTATION, RUN_FUNCTION, RUN_FUNCTION_V1BETA1
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plain import plain
from wireproof_protos.rpc import Method
from wireproof_protos.wellknown import Object
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.crossplane.caller.apply import ApplyError, Plan, composite_conditions, observe, plan
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.composites import referring_to
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome, PipelineRun, Step
from wireproof_reference.crossplane.caller.statuses import TIME, Stage, as_observed
from wireproof_reference.crossplane.objects import conditions, dig, mapping, text
from wireproof_reference.drivers.blocking import run_calls

Functions = Callable[[str, Call], Reply | Failure]
Exchange = tuple[str, Method, pb.RunFunctionRequest, Reply | Failure]

MOST_RECONCILES = 6
_OWN_EVENTS = ("Successfully selected composition", "Composed resource ", "cannot compose resources")
"""What Crossplane says of its own work. Our caller keeps only the events that functions cause."""


@dataclass(frozen=True)
class Case:
    files: Object
    """The input of render, as the files have it."""
    steps: Sequence[Step]
    cluster: Cluster
    composite: Object | None = None
    """As our caller completes it. An Operation has none."""
    ready: Mapping[str, Object] = field(default_factory=dict)


class Understudy:
    """Answers Crossplane as the functions answered us."""

    def __init__(self) -> None:
        self._script: Sequence[Exchange] = ()
        self._heard: list[tuple[str, Method, pb.RunFunctionRequest]] = []
        self._servers: dict[str, tuple[grpc.Server, str]] = {}
        self._rendered: dict[str, tuple[Rendered, list[Object]]] = {}

    def close(self) -> None:
        for server, _ in self._servers.values():
            server.stop(None)

    def render(
        self, kind: str, given: Object, steps: Sequence[Step], script: Sequence[Exchange]
    ) -> tuple[Rendered, list[Object]]:
        """Most defects change only some reconciles, and the others are rendered once."""
        answers = [plain(each.body) if isinstance(each, Reply) else each.code for *_, each in script]
        if (key := json.dumps([given, answers], sort_keys=True)) not in self._rendered:
            self._script, self._heard = script, []
            functions = [{"name": step.function, "address": self._address(step.function)} for step in steps]
            self._rendered[key] = render({kind: given | {"functions": functions}}), _requests(self._heard)
        return self._rendered[key]

    def _address(self, function: str) -> str:
        if function not in self._servers:
            server = grpc.server(ThreadPoolExecutor(1), options=[("grpc.max_receive_message_length", -1)])
            for method in (RUN_FUNCTION, RUN_FUNCTION_V1BETA1):
                handler: grpc.RpcMethodHandler[bytes, bytes]
                handler = grpc.unary_unary_rpc_method_handler(partial(self._answer, function, method))
                service = method.path[1:].partition("/")[0]
                server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {method.name: handler})])
            self._servers[function] = server, f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
            server.start()
        return self._servers[function][1]

    def _answer(self, function: str, method: Method, payload: bytes, context: grpc.ServicerContext) -> bytes:
        self._heard.append((function, method, pb.RunFunctionRequest.FromString(payload)))
        if len(self._heard) > len(self._script):
            context.abort(grpc.StatusCode.ABORTED, "our caller made no such call")
        answer = self._script[len(self._heard) - 1][-1]
        if isinstance(answer, Failure):
            context.abort(grpc.StatusCode[answer.code], answer.detail)
        response: bytes = answer.body.SerializeToString()
        return response


def compare_life(case: Case, functions: Functions, understudy: Understudy) -> list[Difference]:
    """From nothing to ready, and then with a resource that is no longer wanted. Crossplane's value comes first."""
    assert case.composite is not None
    composite, found = case.composite, []
    stages: dict[str, Stage] = {}
    observed: dict[str, Object] = {}
    for _ in range(MOST_RECONCILES):
        composite, result, differing = _reconcile(case, composite, observed, functions, understudy)
        found += differing
        if isinstance(result, str):
            return found
        if stages.keys() == result.apply.keys() and set(stages.values()) <= {Stage.READY}:
            break
        stages = {key: Stage.READY if key in stages else Stage.CREATED for key in result.apply}
        observed = {key: as_observed(result.apply[key], stages[key], case.ready.get(key)) for key in stages}
    for body in list(observed.values())[:1]:
        for key, owners in (("unwanted", body["metadata"]["ownerReferences"]), ("uncontrolled", [])):
            metadata: Object = {"name": key, "annotations": {RESOURCE_NAME_ANNOTATION: key}, "ownerReferences": owners}
            observed[key] = body | {"metadata": body["metadata"] | metadata}
    return found + _reconcile(case, composite, observed, functions, understudy)[-1]


def compare_operation(case: Case, functions: Functions, understudy: Understudy) -> list[Difference]:
    outcome, script = _run(case, None, functions)
    rendered, requests = understudy.render("operation", case.files, case.steps, script)
    ours: Object = {"requests": _requests([each[:3] for each in script]), "failed": bool(outcome.failure)}
    theirs: Object = {"requests": requests, "failed": bool(rendered.error)}
    if not (outcome.failure or rendered.error):
        applied = [plain(each.resource) for each in outcome.desired.resources.values()]
        outputs = {each["step"]: each["output"] for each in dig(rendered.output, "subject", "status", "pipeline") or ()}
        ours |= {"applied": sorted(applied, key=_identity), "outputs": outcome.outputs}
        theirs |= {"applied": sorted(rendered.output.get("applied", []), key=_identity), "outputs": outputs}
    return list(differences(theirs, ours))


def _run(case: Case, observed: pb.State | None, functions: Functions) -> tuple[Outcome, list[Exchange]]:
    script: list[Exchange] = []

    def call(function: str, message: Call) -> Reply | Failure:
        script.append((function, message.method, message.body, answer := functions(function, message)))
        return answer

    run_calls(run := PipelineRun(case.steps, observed, case.cluster), call)
    return run.outcome, script


def _reconcile(
    case: Case, composite: Object, observed: dict[str, Object], functions: Functions, understudy: Understudy
) -> tuple[Object, Plan | str, list[Difference]]:
    outcome, script = _run(case, observe(referring_to(composite, observed.values()), observed.values()), functions)
    result: Plan | str = str(outcome.failure)
    with contextlib.suppress(ApplyError):
        result = str(outcome.failure) if outcome.failure else plan(composite, observed, outcome.desired)
    status = result.status if isinstance(result, Plan) else mapping(composite, "status")
    listed = [{"lastTransitionTime": TIME} | each for each in composite_conditions(composite, outcome, result)]
    after = composite | {"status": status | {"conditions": listed}}

    given = case.files["composite"] | ({"status": composite["status"]} if "status" in composite else {})
    # In a cluster, the references are those that Crossplane sorted in the reconcile before.
    existing = sorted(observed.values(), key=_identity)
    rendered, requests = understudy.render(
        "composite", case.files | {"composite": given, "observed": existing}, case.steps, script
    )

    ours: Object = {"requests": _requests([each[:3] for each in script]), "failed": isinstance(result, str)}
    theirs: Object = {"requests": requests, "failed": bool(rendered.error)}
    fatal = outcome.failure is not None and outcome.failure.fault is Fault.FATAL
    if ours["failed"] == theirs["failed"] and (fatal or rendered.output):
        ours |= _our_outcome(after, observed, outcome, result)
        theirs |= _their_outcome(rendered.output)
        # Render shows the XR as it was last updated, which is before the references unless the status changed.
        if isinstance(result, Plan) and _status(after) != _status(composite):
            ours["references"] = _references(referring_to(after, result.apply.values()))
            theirs["references"] = _references(rendered.output["subject"])
    return after, result, list(differences(theirs, ours))


def _our_outcome(after: Object, observed: Object, outcome: Outcome, result: Plan | str) -> Object:
    events = [["Normal" if each.severity == pb.SEVERITY_NORMAL else "Warning", each.message] for each in outcome.events]
    view = {"status": _status(after), "events": events, "applied": {}, "deleted": [], "moved": 0}
    if isinstance(result, Plan):
        view |= {"applied": result.apply, "deleted": result.delete, "moved": len(result.warnings)}
    return view


def _their_outcome(output: Object) -> Object:
    def key(body: Object) -> str:
        return text(body, "metadata", "annotations", RESOURCE_NAME_ANNOTATION)

    events = [each for each in output.get("events", []) if not text(each, "message").startswith(_OWN_EVENTS)]
    moved = [each for each in events if each["reason"] == "NamespaceOverridden"]
    return {
        "status": _status(mapping(output, "subject")),
        # Each message is the function's, after the name of its step.
        "events": [[each["type"], each["message"].partition(": ")[2]] for each in events if each not in moved],
        "moved": len(moved),
        "applied": {key(body): body for body in output.get("applied", [])},
        "deleted": sorted(map(key, output.get("deleted", []))),
    }


def _references(composite: Object) -> Any:
    return dig(composite, "spec", "crossplane", "resourceRefs") or dig(composite, "spec", "resourceRefs") or []


def _status(composite: Object) -> Object:
    """Conditions by type, since their order means nothing, and without the clock."""
    by_type = {text(each, "type"): each | {"lastTransitionTime": TIME} for each in conditions(composite)}
    return mapping(composite, "status") | {"conditions": by_type}


def _requests(calls: Sequence[tuple[str, Method, pb.RunFunctionRequest]]) -> list[Object]:
    """A tag is opaque, so what counts is its form and which calls share it."""
    tags, views = [request.meta.tag for *_, request in calls], []
    for function, method, request in calls:
        view = plain(request) | {"function": function, "method": method.path}
        view["meta"]["tag"] = [len(request.meta.tag), tags.index(request.meta.tag)]
        if composite := dig(view, "observed", "composite", "resource"):
            composite["status"] = _status(composite)
        views.append(view)
    return views


def _identity(body: Object) -> str:
    return "".join(
        (text(body, "apiVersion"), text(body, "kind"), *(text(body, "metadata", n) for n in ("name", "namespace")))
    )
