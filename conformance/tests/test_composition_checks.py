"""Each kind of fault is found, and the correct Composition that looks most like it passes."""

import time
import uuid

import pytest

from conformance.tests.compositions import (
    CHECKS,
    NETWORK_ID,
    composition,
    definition,
    life_of,
    reference,
    resource,
    serving_the_reference,
    write,
    xr,
)
from conformance.tests.crossplane_functions import serving
from wireproof_conformance.composition.samples import faulty_examples, shipped
from wireproof_conformance.composition.suite import SUITE
from wireproof_conformance.engine import Failed
from wireproof_conformance.engine.running.examining import judging
from wireproof_protos.pb import crossplane as pb

NETWORK = resource("network")
SECRET = {"name": "secret", "namespace": "default"}
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "labels": {"use": "shop"}}}
CLAIMS = definition("Depot", claimNames={"kind": "DepotClaim", "plural": "depotclaims"})
BOTH_KEYS = NETWORK + "connectionDetails: {host: h, password: p}"


@pytest.fixture(scope="module")
def address():
    with serving_the_reference() as address:
        yield address


def when(condition, lines):
    return f"{{% if {condition} %}}\n{lines}{{% endif %}}\n"


def named(name):
    return resource("network", metadata={"name": name})


def requiring(selector, lines):
    made = composition(lines)
    wanted = {"requirementName": "settings", "apiVersion": "v1", "kind": "ConfigMap", **selector}
    made["spec"]["pipeline"][0]["requirements"] = {"requiredResources": [wanted]}
    return made


def patches(*templates):
    return {"kind": "Resources", "resources": list(templates)}


def base(kind, api="other.example.org/v1"):
    return {"apiVersion": api, "kind": kind, "spec": {"forProvider": {"region": "north"}}}


def with_status(**properties):
    xrd = definition()
    xrd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"] = properties
    return xrd


def case(name, requirement, expected, *documents):
    documents = [composition(each) if isinstance(each, str) else each for each in documents]
    has_example = any(each["apiVersion"] == "demo.example.org/v1" for each in documents)
    return pytest.param(requirement, expected, documents + [xr()] * (not has_example), id=name)


CASES = [
    case(
        "a copied uid",
        "RDY-003",
        "network has metadata.uid",
        resource("network", metadata={"uid": "{{ observed.network.metadata.uid or xr.metadata.uid }}"}),
    ),
    case(
        "a patch from a misspelt field",
        "PIP-003",
        "the XR has no spec.regoin. Did you mean region?",
        composition(patches({"name": "a", "base": base("Queue"), "patches": [{"fromFieldPath": "spec.regoin"}]})),
    ),
    case(
        "a patch from Crossplane's own field",
        "PIP-003",
        "passed",
        composition(
            patches(
                {
                    "name": "a",
                    "base": base("Queue"),
                    "patches": [{"fromFieldPath": "spec.crossplane.compositionRef.name"}],
                }
            )
        ),
    ),
    case("a null", "API-002", "owner: expected string, found null", resource("network", owner=None)),
    case(
        "a null in the status", "API-001", "address: expected string, found null", NETWORK + "xr: {status: {address: }}"
    ),
    case("a null in the example", "API-002", "passed", NETWORK, xr(owner=None)),
    case(
        "a status that is pruned",
        "API-001",
        "status.facts.a is dropped",
        with_status(facts={"type": "object"}),
        NETWORK + "xr: {status: {facts: {a: b}}}",
    ),
    case(
        "status of another type", "API-001", "status.address: expected string", NETWORK + "xr: {status: {address: 7}}"
    ),
    case(
        "a required field left out",
        "API-002",
        "'region' is a required",
        resource("network", body={"spec": {"forProvider": {}}}),
    ),
    case(
        "a version that is not served", "API-002", "v2 is not served", resource("network", api="cloud.example.org/v2")
    ),
    case(
        "a nested XR",
        "API-002",
        "spec.tier: 'huge'",
        resource("inner", "Shop", api="demo.example.org/v1", body={"spec": {"region": "a", "tier": "huge"}}),
    ),
    case("a kind with no CRD", "API-002", "not-run: --crds", resource("queue", "Queue", api="other.example.org/v1")),
    case(
        "a Secret in clear",
        "API-002",
        "not base64",
        resource("s", "Secret", api="v1", metadata=SECRET, body={"data": {"a": "b c"}}),
    ),
    case("a rule that is kept", "API-003", "passed", resource("db", "Database", highlyAvailable=True, replicas=2)),
    case("a name in capitals", "API-004", "invalid name 'Main'", named("Main")),
    case(
        "a label that is too long",
        "API-004",
        "no valid label value",
        resource("network", metadata={"labels": {"a": "b" * 64}}),
    ),
    case(
        "an annotation's key",
        "API-004",
        "'a b' is no valid key",
        resource("network", metadata={"annotations": {"a b": "c"}}),
    ),
    case(
        "a value that comes late",
        "API-005",
        "networkId holds <no value>",
        NETWORK + resource("subnet", "Subnet", networkId=f"{{{{ {NETWORK_ID} }}}}"),
    ),
    case("Python's None in a name", "API-005", "holds None", resource("network", owner="{{ none }}-team")),
    case("None as a value", "API-005", "passed", resource("network", owner="None")),
    case(
        "a status that comes late",
        "API-005",
        "passed",
        NETWORK + f'xr: {{status: {{networkId: "{{{{ {NETWORK_ID} }}}}"}}}}',
    ),
    case("no namespace", "API-006", "needs a namespace", resource("map", "ConfigMap", api="v1", body={"data": {}})),
    case(
        "another namespace",
        "API-008",
        "namespace other of map",
        composition(
            resource("map", "ConfigMap", api="v1", metadata={"namespace": "other"}, body={"data": {}}), kind="Stall"
        ),
        xr(kind="Stall"),
    ),
    case(
        "a claim's Secret",
        "CON-001",
        "passed",
        CLAIMS,
        composition(BOTH_KEYS, kind="Depot", writeConnectionSecretsToNamespace="ns"),
        xr(kind="DepotClaim", writeConnectionSecretToRef={"name": "s"}),
    ),
    case(
        "a claim's Secret with no source",
        "CON-001",
        "no writeConnectionSecretsToNamespace",
        CLAIMS,
        composition(BOTH_KEYS, kind="Depot"),
        xr(kind="DepotClaim", writeConnectionSecretToRef={"name": "s"}),
    ),
    case(
        "a misspelt key",
        "CON-001",
        "returns pasword",
        composition(BOTH_KEYS.replace("password", "pasword"), kind="Depot"),
        xr(kind="Depot", writeConnectionSecretToRef=SECRET),
    ),
    case(
        "one key for two names",
        "LOS-001",
        "the Network east in the place of the Network west",
        composition(named("west"), named("east")),
    ),
    case(
        "a later step that patches",
        "LOS-001",
        "passed",
        composition(
            NETWORK,
            patches(
                {
                    "name": "network",
                    "patches": [{"fromFieldPath": "metadata.name", "toFieldPath": "spec.forProvider.region"}],
                }
            ),
        ),
    ),
    case(
        "a key made from a status",
        "LOS-002",
        "subnet-none is deleted, and subnet-made-up",
        NETWORK + resource(f"subnet-{{{{ {NETWORK_ID} or 'none' }}}}", "Subnet"),
    ),
    case(
        "only in one order",
        "LOS-002",
        "Subnet subnet is deleted",
        NETWORK
        + resource("db", "Database")
        + when(f"{NETWORK_ID} or not observed.db.status.atProvider.id", resource("subnet", "Subnet")).replace(
            "not observed.db.status.atProvider.id",
            "observed.db.status.conditions | selectattr('status', 'eq', 'True') | list | length < 2",
        ),
    ),
    case(
        "an external name from a status",
        "LOS-003",
        "external name of subnet changes",
        NETWORK
        + when(
            f"{NETWORK_ID} or observed.subnet",
            resource(
                "subnet",
                "Subnet",
                metadata={"annotations": {"crossplane.io/external-name": f"{{{{ {NETWORK_ID} or xr.kind }}}}"}},
            ),
        ),
    ),
    case(
        "a required resource goes",
        "LOS-003",
        "Network network is deleted",
        requiring({"name": "settings"}, when("required.settings", NETWORK)),
        SETTINGS,
    ),
    case(
        "FATAL keeps everything",
        "LOS-003",
        "passed",
        requiring({"name": "settings"}, NETWORK + when("not required.settings", "fatal: no settings\n")),
        SETTINGS,
    ),
    case(
        "one resource for each that is found",
        "LOS-003",
        "passed",
        requiring({"matchLabels": {"use": "shop"}}, when("required.settings", NETWORK)),
        SETTINGS,
    ),
    case("named after the XR", "OWN-002", "passed", named("{{ xr.metadata.name }}")),
    case("named after an id", "OWN-003", "passed", named("{{ xr.spec.owner }}"), xr(owner="corner")),
    case(
        "named after a claim",
        "OWN-003",
        "same name in another namespace",
        CLAIMS,
        composition(named("{{ xr.spec.claimRef.name }}"), kind="Depot"),
        xr(kind="DepotClaim"),
    ),
    case(
        "Ready before anything exists",
        "RDY-001",
        "network is composed only later",
        when("xr.status.address", NETWORK) + "xr: {status: {address: a}}",
    ),
    case(
        "held back until all is there",
        "RDY-001",
        "passed",
        when("xr.status.address", NETWORK)
        + "xr: {status: {address: a}}\n"
        + when("not observed.network", "xrReady: false\n"),
    ),
    case("no step for readiness", "RDY-002", "no step marks network ready", composition(NETWORK, ready=False)),
    case(
        "a role",
        "RDY-002",
        "ClusterRole role never gets",
        resource("role", "ClusterRole", api="rbac.authorization.k8s.io/v1", body={"rules": []}),
    ),
    case(
        "a Deployment",
        "RDY-002",
        "passed",
        resource("app", "Deployment", api="apps/v1", metadata={"namespace": "a"}, body={"spec": {"replicas": 3}}),
    ),
    case(
        "a state that is waited for",
        "RDY-002",
        "passed",
        composition(
            patches(
                {
                    "name": "queue",
                    "base": base("Queue"),
                    "readinessChecks": [
                        {"type": "MatchString", "fieldPath": "status.atProvider.state", "matchString": "UP"}
                    ],
                }
            ),
            ready=False,
        ),
    ),
    case(
        "a status that cannot be guessed",
        "PIP-001",
        "not-run: --observed-resources",
        NETWORK + when(f"{NETWORK_ID} and {NETWORK_ID}[:4] != 'vpc-'", "fatal: no such id\n"),
    ),
    case(
        "an object that was not given",
        "PIP-001",
        "not-run: --required-resources",
        requiring({"name": "settings"}, "fatal: no settings"),
    ),
    case(
        "a status that counts",
        "RDY-003",
        "the XR's status.address changes",
        NETWORK + 'xr: {status: {address: "{{ xr.status.address or 0 }}1"}}',
    ),
    case(
        "keys by value",
        "UPD-003",
        "passed",
        "{% for z in xr.spec.zones %}\n" + resource("subnet-{{ z }}", "Subnet", zone="{{ z }}") + "{% endfor %}",
        xr(zones=["a", "b"]),
    ),
]


@pytest.mark.parametrize(("requirement", "expected", "documents"), CASES)
def test_a_check_ends_as_it_should(address, tmp_path, requirement, expected, documents):
    with life_of(address, tmp_path, *documents) as outcome:
        found = outcome(requirement)

    assert expected in found
    assert found.startswith("failed") == (not expected.startswith(("passed", "not-run")))


@pytest.mark.parametrize("example", list(faulty_examples()), ids=lambda example: example.name)
def test_a_shipped_example_breaks_its_requirement(address, example):
    options = shipped(SUITE.options(defect=example.name, function=[f"*={address}"]))
    with judging(SUITE, options) as judge:
        judge.session.open()
        [judge.run.requirement_id] = example.breaks
        with pytest.raises(Failed):
            CHECKS[judge.run.requirement_id](judge.session)


def test_every_requirement_has_a_faulty_example():
    assert sorted(id_ for example in faulty_examples() for id_ in example.breaks) == sorted(CHECKS)


def test_what_waits_for_a_status_is_reached_and_the_rest_is_named(address, tmp_path):
    to_the_xr = {
        "type": "ToCompositeFieldPath",
        "fromFieldPath": "status.atProvider.peers[0].arn",
        "toFieldPath": "status.address",
    }
    to_the_xr["transforms"] = [
        {"type": "string", "string": {"type": "Regexp", "regexp": {"match": r"^peer/(\d+)", "group": 1}}}
    ]

    def waiting_for(name, path):
        patch = {"fromFieldPath": path, "toFieldPath": "spec.forProvider.zone", "policy": {"fromFieldPath": "Required"}}
        return {"name": name, "base": base("Subnet", "cloud.example.org/v1"), "patches": [patch]}

    given = patches(
        {"name": "queue", "base": base("Queue"), "patches": [to_the_xr]},
        waiting_for("reached", "status.address"),
        waiting_for("forgotten", "status.networkId"),
    )
    with life_of(address, tmp_path, composition(given), xr()) as outcome:
        assert set(outcome.session.end.after.resources) == {"queue", "reached"}
        assert outcome.session.never_reached() == ["forgotten"]
        assert outcome("RDY-002") != "passed"


def test_a_given_status_replaces_the_made_up_one(address, tmp_path):
    sample = base("Network", "cloud.example.org/v1") | {
        "metadata": {"annotations": {"crossplane.io/composition-resource-name": "network"}},
        "status": {"atProvider": {"id": "net-1"}, "conditions": [{"type": "Ready", "status": "True"}]},
    }
    made = composition(NETWORK + when(f"{NETWORK_ID} == 'net-' ~ 1", "fatal: a reserved id\n"))
    with life_of(address, tmp_path, made, xr(), observed_resources=[write(tmp_path / "o.yaml", sample)]) as outcome:
        assert "a reserved id" in outcome("PIP-001")


def test_an_update_that_the_user_gives_is_judged_in_full(address, tmp_path):
    made = composition(
        resource("db", "Database") + when("xr.spec.owner", resource("more", "Database", highlyAvailable=True))
    )
    with life_of(address, tmp_path, made, xr(), update=[write(tmp_path / "u.yaml", xr(owner="sales"))]) as outcome:
        assert "needs two replicas" in outcome("API-003")


def test_two_given_xrs_that_share_a_name_fail_a_must(address, tmp_path):
    others = [write(tmp_path / "other.yaml", xr("station"))]
    with life_of(address, tmp_path, composition(named("{{ xr.spec.region }}")), xr(), neighbours=others) as outcome:
        assert "so does the example station" in outcome("OWN-002")


def with_owner(value):
    def function(request, response):
        reference(request, response)
        response.desired.resources["network"].resource["spec"]["forProvider"]["owner"] = value()

    return function


@pytest.mark.parametrize(
    "value", [lambda: uuid.uuid4().hex, lambda: time.strftime("%Y-%m-%dT%H:%M:%S")], ids=["random", "clock"]
)
def test_output_that_changes_by_itself_never_settles(tmp_path, value):
    with serving(with_owner(value)) as address, life_of(address, tmp_path, composition(NETWORK), xr()) as outcome:
        assert outcome("RDY-003") == "failed: network: spec.forProvider.owner changes"


def test_a_quirk_counts_only_if_it_changes_the_outcome(tmp_path):
    def forgetful(request, response):
        reference(request, response)
        if not request.input.fields:
            response.desired.composite.ready = pb.READY_UNSPECIFIED

    held_back = (
        when("xr.status.address", NETWORK)
        + "xr: {status: {address: a}}\n"
        + when("not observed.network", "xrReady: false\n")
    )
    with serving(forgetful) as address:
        with life_of(address, tmp_path / "plain", composition(NETWORK), xr()) as outcome:
            assert not any(outcome(id_.removeprefix("XCO-")).startswith("failed") for id_ in CHECKS)
        with life_of(address, tmp_path / "held", composition(held_back), xr()) as outcome:
            assert outcome("RDY-001").startswith("failed")


def test_a_step_that_passes_nothing_on_loses_the_earlier_resources(tmp_path):
    def selfish(request, response):
        request.desired.Clear()
        reference(request, response)

    made = composition(NETWORK, resource("db", "Database"), ready=False)
    with serving(selfish) as address, life_of(address, tmp_path, made, xr()) as outcome:
        assert "step step-1 drops the Network" in outcome("LOS-001")
