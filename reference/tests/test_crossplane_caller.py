"""The pipeline, the requirements loop and what gets applied."""

import hashlib

import pytest

from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import from_struct, to_struct
from wireproof_reference.calls import Failure, Reply
from wireproof_reference.core import Received, Started
from wireproof_reference.crossplane.caller.apply import ApplyError, composite_conditions, observe, plan
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome, PipelineRun, Step, StepFailure
from wireproof_reference.drivers.blocking import run_calls

Response = pb.RunFunctionResponse
MAP = {"apiVersion": "v1", "kind": "ConfigMap"}
XR = {"apiVersion": "example.org/v1", "kind": "XR", "metadata": {"name": "app", "uid": "u-1"}}
CLUSTER = Cluster(
    objects=[
        MAP | {"metadata": {"name": "b", "namespace": "x", "labels": {"team": "a"}}},
        MAP | {"metadata": {"name": "a", "namespace": "y", "labels": {"team": "a"}}},
        MAP | {"metadata": {"name": "a", "namespace": "x"}},
    ],
    secrets={("x", "token"): {"value": b"secret"}},
)
OBSERVED = observe(XR, [])


def selector(**match):
    return pb.ResourceSelector(api_version="v1", kind="ConfigMap", **match)


def asking(*keys, channel="resources"):
    return pb.Requirements(**{channel: {key: selector(match_name="a", namespace="x") for key in keys}})


def result(severity, message=""):
    return pb.Result(severity=severity, message=message)


def run(*functions, steps=None, observed=OBSERVED, **options):
    """Each function is one step. Returns the outcome and every call."""
    calls = []

    def call(peer, message):
        calls.append(message)
        answer = functions[int(peer)](message.body)
        return Failure(message.id, answer) if isinstance(answer, str) else Reply(message.id, answer)

    core = PipelineRun(steps or [Step(f"s{n}", str(n)) for n in range(len(functions))], observed, CLUSTER, **options)
    run_calls(core, call)
    assert core.done
    return core.outcome, calls


def test_the_first_request():
    step = Step("s", "0", {"a": 1}, {"api": ("x", "token")}, asking("declared"))

    _, [call] = run(lambda _: Response(), steps=[step])

    request = call.body
    assert (request.HasField("desired"), request.desired.HasField("composite")) == (True, False)
    assert request.HasField("context")
    assert request.credentials["api"].credential_data.data["value"] == b"secret"
    assert len(request.required_resources["declared"].items) == 1
    assert list(request.meta.capabilities) == [1, 2, 3, 4, 5]
    tag = request.meta.tag
    request.ClearField("meta")
    assert tag == hashlib.sha256(request.SerializeToString(deterministic=True)).hexdigest()


def test_state_is_replaced_and_never_merged():
    first = Response(desired=pb.State(resources={"a": pb.Resource()}), context={"k": 1})

    outcome, calls = run(lambda _: first, lambda _: Response(), lambda _: Response())

    assert (calls[1].body.desired, calls[1].body.context) == (first.desired, first.context)
    assert not calls[2].body.HasField("desired")
    assert not calls[2].body.HasField("context")
    assert not outcome.desired.resources


def test_only_unimplemented_falls_back_to_v1beta1_and_it_is_not_remembered():
    answers = iter(["UNIMPLEMENTED", Response(), "UNAVAILABLE"])

    outcome, calls = run(lambda _: next(answers), lambda _: next(answers))

    assert [call.method.path.split(".")[3] for call in calls] == ["v1", "v1beta1", "v1"]
    assert outcome.failure.fault is Fault.RPC


@pytest.mark.parametrize(
    ("links", "calls", "fault"), [(0, 1, None), (1, 2, None), (5, 6, None), (6, 6, Fault.UNSTABLE)]
)
def test_a_chain_of_look_ups_takes_one_call_more_than_it_has_links(links, calls, fault):
    def function(request):
        wanted = min(links, len(request.required_resources) + 1)
        return Response(requirements=asking(*map(str, range(wanted))) if wanted else None)

    outcome, made = run(function)

    assert (len(made), outcome.failure and outcome.failure.fault) == (calls, fault)


def test_within_the_loop_context_is_threaded_while_desired_and_the_tag_are_not():
    response = Response(
        desired=pb.State(resources={"a": pb.Resource()}),
        context={"k": 1},
        requirements=asking("old", channel="extra_resources"),
        results=[result(pb.SEVERITY_NORMAL)],
    )

    outcome, (first, second) = run(lambda _: response)

    assert (second.body.meta, second.body.desired) == (first.body.meta, first.body.desired)
    assert second.body.context == response.context
    assert (list(second.body.extra_resources), list(second.body.required_resources)) == (["old"], [])
    assert len(outcome.events) == 1


def test_a_function_that_stops_asking_never_stabilises():
    outcome, _ = run(lambda request: Response(requirements=None if request.required_resources else asking("a")))

    assert outcome.failure.fault is Fault.UNSTABLE


@pytest.mark.parametrize(("shortcut", "calls"), [(True, 1), (False, 2)])
def test_the_shortcut_saves_a_call_when_nothing_new_would_be_fetched(shortcut, calls):
    _, empty = run(lambda _: Response(requirements=pb.Requirements()), shortcut=shortcut)
    _, seeded = run(lambda _: Response(requirements=asking("a")), seeds={"s0": asking("a")}, shortcut=shortcut)

    assert (len(empty), len(seeded)) == (calls, calls)


@pytest.mark.parametrize(
    ("match", "found"),
    [
        ({"match_name": "a", "namespace": "y"}, ["y/a"]),
        ({"match_name": "a"}, []),
        ({"match_labels": {"labels": {"team": "a"}}}, ["x/b", "y/a"]),
        ({"match_labels": {}, "namespace": "x"}, ["x/a", "x/b"]),
        ({}, ["x/a", "x/b", "y/a"]),
    ],
)
def test_selectors(match, found):
    items = [from_struct(item.resource)["metadata"] for item in CLUSTER.resources(selector(**match)).items]

    assert [f"{item['namespace']}/{item['name']}" for item in items] == found


def test_fatal_ends_the_run_and_keeps_earlier_events_but_an_error_loses_them():
    first = Response(results=[result(pb.SEVERITY_WARNING, "first")], conditions=[pb.Condition(type="A")])
    fatal = Response(
        results=[result(pb.SEVERITY_FATAL, "no"), result(pb.SEVERITY_NORMAL)], conditions=[pb.Condition(type="B")]
    )

    declined, calls = run(lambda _: first, lambda _: fatal, lambda _: Response())
    failed, _ = run(lambda _: first, lambda _: "INTERNAL")

    assert (len(calls), str(declined.failure)) == (2, "step s1 returned a FATAL result: no")
    assert ([e.message for e in declined.events], [c.type for c in declined.conditions]) == (["first"], ["A", "B"])
    assert (failed.events, failed.conditions) == ([], [])


@pytest.mark.parametrize(
    ("response", "options", "fault"),
    [
        (Response(context={"big": "x" * 4 * 1024 * 1024}), {}, Fault.OVERSIZED),
        (Response(requirements=pb.Requirements(schemas={"s": pb.SchemaSelector()})), {}, Fault.LOOK_UP),
        (Response(), {"steps": [Step("s", "0", credentials={"api": ("x", "absent")})]}, Fault.LOOK_UP),
        (Response(output={"n": float("nan")}), {"observed": None}, Fault.OUTPUT),
    ],
    ids=["oversized", "selector", "secret", "output"],
)
def test_other_ways_to_fail(response, options, fault):
    assert run(lambda _: response, **options)[0].failure.fault is fault


def test_the_ttl_is_the_smallest_positive_one():
    functions = [lambda _, s=seconds: Response(meta={"ttl": {"seconds": s}}) for seconds in (60, 0, 30, -1)]

    assert run(*functions)[0].ttl == 30


def test_all_steps_share_one_deadline():
    core = PipelineRun([Step(name, "f") for name in "abc"], OBSERVED, CLUSTER)

    [first] = core.handle(Started(), 1000)
    [second] = core.handle(Received("f", Reply(first.message.id, Response())), 1100)
    stale = core.handle(Received("f", Reply(first.message.id, Response())), 1101)
    late = core.handle(Received("f", Reply(second.message.id, Response())), 1120)

    assert (first.message.timeout, second.message.timeout, stale, late) == (120, 20, [], [])
    assert core.outcome.failure.detail == "DEADLINE_EXCEEDED"


def desiring(ready=pb.READY_UNSPECIFIED, **bodies):
    return pb.State(resources={key: pb.Resource(resource=to_struct(b), ready=ready) for key, b in bodies.items()})


def test_the_key_is_the_identity_and_what_is_left_out_is_deleted():
    controlled = MAP | {"metadata": {"ownerReferences": [{"uid": "u-1", "controller": True}]}}
    observed = {"kept": MAP | {"metadata": {"name": "old"}}, "gone": controlled, "only forgotten": MAP}

    planned = plan(XR, observed, desiring(kept=MAP | {"metadata": {"name": "new"}}, fresh=MAP | {"status": {"a": 1}}))

    fresh = planned.apply["fresh"]
    assert (planned.apply["kept"]["metadata"]["name"], planned.delete) == ("old", ["gone"])
    assert fresh["metadata"]["name"] == "app-" + hashlib.sha256(b"u-1fresh").hexdigest()[:12]
    assert "status" not in fresh
    assert list(observe(XR, [fresh]).resources) == ["fresh"]
    assert list(observe(XR | {"metadata": {"uid": "another"}}, [fresh]).resources) == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (MAP | {"metadata": {"name": "a:b"}}, "invalid name"),
        ({"kind": "ConfigMap"}, "lacks a key, an apiVersion or a kind"),
        (MAP | {"metadata": {"ownerReferences": [{"uid": "other", "controller": True}]}}, "controlled by another"),
    ],
)
def test_one_bad_resource_fails_the_plan(body, message):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "a:b"}}

    assert plan(XR, {}, desiring(role=role)).apply
    with pytest.raises(ApplyError, match=message):
        plan(XR, {}, desiring(role=role, bad=body))


@pytest.mark.parametrize(("prefix", "start"), [("odd", "odd-"), ("odd-", "odd-"), ("x" * 70, "x" * 50 + "-")])
def test_a_generated_name_has_one_hyphen_before_its_suffix(prefix, start):
    applied = plan(XR, {}, desiring(a=MAP | {"metadata": {"generateName": prefix}})).apply["a"]

    assert applied["metadata"]["name"][:-12] == start


def test_what_is_not_json_or_not_text_is_changed_and_not_refused():
    body = MAP | {"metadata": {"labels": {"a": "b", "size": 3}, "annotations": {"c": None}}, "share": float("nan")}

    applied = plan(XR, {}, desiring(a=body)).apply["a"]

    assert applied["metadata"]["labels"] == {"crossplane.io/composite": "app"}
    assert (applied["metadata"]["annotations"]["c"], applied["share"]) == ("", "NaN")


def test_a_namespaced_composite_forces_its_namespace():
    planned = plan(
        XR | {"metadata": {"name": "app", "namespace": "x"}}, {}, desiring(a=MAP | {"metadata": {"namespace": "y"}})
    )

    assert (planned.apply["a"]["metadata"]["namespace"], len(planned.warnings)) == ("x", 1)


def test_readiness_comes_from_the_pipeline_alone():
    overridden = desiring(a=MAP)
    overridden.composite.ready = pb.READY_TRUE

    states = [pb.State(), desiring(a=MAP), desiring(pb.READY_TRUE, a=MAP), overridden]

    assert [plan(XR, {}, state).ready for state in states] == [True, False, True, True]


def test_reserved_conditions_are_dropped_and_a_failure_makes_unreported_ones_unknown():
    composite = XR | {"status": {"conditions": [{"type": "Old", "status": "True"}]}}
    reported = [pb.Condition(type=kind, status=pb.STATUS_CONDITION_FALSE) for kind in ("New", "Ready")]

    def statuses(ending, failure=None):
        listed = composite_conditions(composite, Outcome(conditions=reported, failure=failure), ending)
        return {c["type"]: c["status"] for c in listed if c["type"] != "Responsive"}

    assert statuses(plan(XR, {}, pb.State())) == {"Old": "True", "New": "False", "Synced": "True", "Ready": "True"}
    assert statuses("it cannot be applied") == {"Old": "Unknown", "Synced": "False"}
    assert statuses("it failed", StepFailure(Step("s", "f"), Fault.FATAL)) == {
        "Old": "Unknown",
        "New": "False",
        "Synced": "False",
    }
