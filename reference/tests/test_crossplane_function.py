import base64

import pytest

from reference.tests.crossplane_cases import CASES, FATAL, TTLS, request_for, request_with_ttl, ttl_of
from wireproof_protos.crossplane import fatal_result
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import from_struct, to_struct
from wireproof_reference.crossplane.function.compose import ENVIRONMENT_KEY, respond

THING = {"apiVersion": "example.org/v1", "kind": "Thing"}
XR = {"apiVersion": "example.org/v1", "kind": "XR", "metadata": {"name": "x"}, "spec": {"size": 3}}
READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


def request(given=None, *, observed=None, desired=None, xr=XR, capabilities=(), **fields):
    def resources(bodies):
        return {key: pb.Resource(resource=to_struct(body)) for key, body in (bodies or {}).items()}

    return pb.RunFunctionRequest(
        meta=pb.RequestMeta(capabilities=capabilities),
        observed=pb.State(composite=pb.Resource(resource=to_struct(xr)), resources=resources(observed)) if xr else None,
        desired=pb.State(resources=resources(desired)),
        input=given and to_struct(given),
        **fields,
    )


def thing(**template):
    return {"resources": [{"name": "thing", "base": THING, **template}]}


def body(response, key="thing"):
    assert fatal_result(response) is None
    return from_struct(response.desired.resources[key].resource)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_patches(case):
    response = respond(request_for(case))

    if case.expected is FATAL:
        assert fatal_result(response).message.startswith(("resource thing: ", "input.resources[0].patches[0]"))
    else:
        assert body(response)["spec"] == {"kept": "yes", "out": case.expected}


def test_the_ttl_is_a_go_duration():
    assert {ttl: ttl_of(respond(request_with_ttl(ttl))) for ttl in TTLS} == TTLS
    assert ttl_of(respond(request_with_ttl("-1s"))) is FATAL


def test_a_count_composes_that_many_copies():
    response = respond(request(thing(countFromFieldPath="spec.size")))

    assert sorted(response.desired.resources) == ["thing-0", "thing-1", "thing-2"]


@pytest.mark.parametrize("spec", [{}, {"size": -1}, {"size": 1.5}, {"size": "3"}, {"size": True}, {"size": 10_001}])
def test_an_unusable_count_is_fatal_and_so_deletes_nothing(spec):
    response = respond(request(thing(countFromFieldPath="spec.size"), xr=XR | {"spec": spec}))

    assert fatal_result(response).message == "resource thing: spec.size must be a whole number from 0 to 10,000"


def test_a_misspelt_member_gets_a_suggestion():
    message = fatal_result(respond(request(thing(paches=[])))).message

    assert message == "input.resources[0].paches: unknown key. Did you mean patches?"


def test_values_flow_from_a_resource_through_the_environment_to_another():
    given = {
        "patchSets": [{"name": "in", "patches": [{"type": "FromEnvironmentFieldPath", "fromFieldPath": "id"}]}],
        "environment": {"patches": [{"fromFieldPath": "spec.size", "toFieldPath": "size"}]},
        "resources": [
            {"name": "a", "base": THING, "patches": [{"type": "ToEnvironmentFieldPath", "fromFieldPath": "id"}]},
            {"name": "b", "base": THING, "patches": [{"type": "PatchSet", "patchSetName": "in"}]},
        ],
    }

    response = respond(request(given, observed={"a": THING | {"id": "i-1"}}))

    assert body(response, "b")["id"] == "i-1"
    assert from_struct(response.context) == {ENVIRONMENT_KEY: {"id": "i-1", "size": 3}}


@pytest.mark.parametrize(("observed", "withheld"), [({}, True), ({"thing": THING}, False)])
def test_a_missing_required_value_withholds_only_a_resource_that_does_not_exist(observed, withheld):
    patch = {"fromFieldPath": "spec.absent", "policy": {"fromFieldPath": "Required"}}

    response = respond(request(thing(patches=[patch]), observed=observed))

    assert [result.severity for result in response.results] == [pb.SEVERITY_WARNING]
    assert ("thing" not in response.desired.resources) == withheld
    assert (response.desired.composite.ready == pb.READY_FALSE) == withheld


@pytest.mark.parametrize(
    ("check", "ready"),
    [
        ({"type": "None"}, True),
        ({"type": "NonEmpty", "fieldPath": "status.absent"}, False),
        ({"type": "MatchString", "fieldPath": "status.state", "matchString": "up"}, True),
        ({"type": "MatchInteger", "fieldPath": "status.on", "matchInteger": 1}, False),
        ({"type": "MatchTrue", "fieldPath": "status.on"}, True),
        ({"type": "MatchFalse", "fieldPath": "status.on"}, False),
        ({"type": "MatchCondition", "matchCondition": {"type": "Synced", "status": "Unknown"}}, True),
    ],
)
def test_readiness_checks(check, ready):
    observed = {"thing": THING | {"status": {"state": "up", "on": True}}}

    response = respond(request(thing(readinessChecks=[check]), observed=observed))

    assert (response.desired.resources["thing"].ready == pb.READY_TRUE) == ready


DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": 2}}
AVAILABLE = {"conditions": [{"type": "Available", "status": "True"}], "updatedReplicas": 2}


@pytest.mark.parametrize(
    ("observed", "ready"),
    [
        (THING | READY, True),
        (THING, False),
        ({"apiVersion": "v1", "kind": "ConfigMap"}, True),
        ({"apiVersion": "v1", "kind": "Service", "spec": {"type": "LoadBalancer"}}, False),
        (DEPLOYMENT | {"status": AVAILABLE | {"availableReplicas": 2}}, True),
        (DEPLOYMENT | {"status": AVAILABLE | {"availableReplicas": 1}}, False),
    ],
)
def test_with_no_input_it_marks_resources_ready(observed, ready):
    response = respond(request(observed={"thing": observed}, desired={"thing": THING}))

    assert response.desired.resources["thing"].ready == (pb.READY_TRUE if ready else pb.READY_UNSPECIFIED)
    assert [condition.reason for condition in response.conditions] == ["AllReady" if ready else "Waiting"]


def test_connection_details_go_to_a_legacy_composite_or_into_a_secret():
    details = [
        {"name": "port", "type": "FromFieldPath", "fromFieldPath": "port"},
        {"name": "absent", "type": "FromConnectionSecretKey", "fromConnectionSecretKey": "absent"},
        {"name": "key", "type": "FromCredential", "fromCredential": {"name": "api", "key": "key"}},
    ]
    given = {
        "observed": {"thing": THING | {"port": 5432}},
        "credentials": {"api": pb.Credentials(credential_data=pb.CredentialData(data={"key": b"\xff"}))},
    }

    legacy = respond(request(thing(connectionDetails=details), **given))
    modern = respond(request(thing(connectionDetails=details), xr=XR | {"spec": {"crossplane": {}}}, **given))

    assert dict(legacy.desired.composite.connection_details) == {"port": b"5432", "key": b"\xff"}
    assert base64.b64decode(body(modern, "x-connection-secret")["data"]["port"]) == b"5432"
    assert not modern.desired.composite.connection_details


@pytest.mark.parametrize(
    ("capabilities", "channels"),
    [([], ["extra_resources", "resources"]), ([1, 2], ["resources"]), ([1], ["extra_resources"])],
)
def test_it_asks_through_the_channels_that_the_caller_may_have(capabilities, channels):
    given = {"environment": {"sources": [{"name": "all", **THING, "matchLabels": {}}]}}

    asked = respond(request(given, capabilities=capabilities)).requirements

    assert [field.name for field, _ in asked.ListFields()] == channels


def test_a_resource_that_breaks_its_schema_is_fatal():
    schema = pb.Schema(openapi_v3=to_struct({"required": ["spec"]}))

    first = respond(request(thing(checkSchema=True)))
    second = respond(
        request(thing(checkSchema=True), required_schemas=dict.fromkeys(first.requirements.schemas, schema))
    )

    assert fatal_result(first) is None
    assert "'spec' is a required property" in fatal_result(second).message


def test_a_schema_that_cannot_be_applied_is_fatal_and_fetches_nothing():
    schemas = {"example.org/v1/Thing": pb.Schema(openapi_v3=to_struct({"$ref": "urn:example:absent"}))}

    response = respond(request(thing(checkSchema=True), required_schemas=schemas))

    assert "cannot be applied" in fatal_result(response).message


def test_an_operation_gets_output_and_the_ttl_can_be_set():
    response = respond(request(thing() | {"ttlSeconds": 5}, xr=None))

    assert (from_struct(response.output), response.meta.ttl.seconds) == ({"resources": ["thing"]}, 5)
