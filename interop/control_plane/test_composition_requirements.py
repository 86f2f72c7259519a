"""What follows in a real cluster from the faulty example of each MUST of the composition suite."""

import itertools

import pytest
import yaml

from interop.control_plane.kubernetes import Refused, named, until
from interop.control_plane.trials import Composite, Trial, add_composition, machinery, renamed
from wireproof_conformance.composition.samples import SAMPLES, faulty_examples
from wireproof_conformance.composition.suite import SUITE
from wireproof_reference.crossplane.objects import condition_status, conditions, dig

pytestmark = pytest.mark.xdist_group("control-plane")

NO_CONSEQUENCE = {"XCO-EXP-001": "the user says what is right"}
TRIALS = []


def apply(plane, path):
    composition, composite = yaml.safe_load_all(path.read_text())
    add_composition(plane.api, composition)
    return Composite(plane, composite), composite


def shows(name, slow=False):
    def register(function):
        example = faulty_examples()[name]

        def run(plane):
            function(*apply(plane, example.variant), plane)

        TRIALS.append(Trial(name, example.breaks, run, slow))
        return function

    return register


def make_ready(xr, *keys):
    for key in keys:
        xr.provide(key, atProvider={"id": f"{key}-1"})
    xr.until(lambda: xr.ready)


def is_never_created(name, words, event=""):
    @shows(name)
    def nothing_is_created(xr, given, plane):
        xr.fails_with(words)
        xr.reports(event)
        assert (xr.resources, xr.ready) == ({}, False)


is_never_created("reads-what-is-not-there", "returned a fatal result")
is_never_created("misspelt-field", "onwer: field not declared in schema")
is_never_created("breaks-a-rule", "Unsynced resources: database", "needs two replicas")
is_never_created("address-in-a-label", "Unsynced resources: network", "metadata.labels: Invalid value")
is_never_created("cluster-scoped-in-a-namespace", "cluster scoped")


def the_correct_example_survives_all_of_it(plane):
    xr, _ = apply(plane, SAMPLES / "correct.yaml")
    make_ready(xr, "network", "subnet")
    assert all(len(machinery(state)["resourceRefs"]) == 2 for state in xr.history() if is_ready(state))
    subnet = xr.resource("subnet")
    xr.provide("network", ready=False, atProvider=None)
    xr.until(lambda: not xr.ready)
    plane.api.delete(network := xr.resource("network"))
    xr.loses(network)
    make_ready(xr, "network")
    assert xr.resource("subnet")["metadata"]["uid"] == subnet["metadata"]["uid"]
    resources = xr.resources
    plane.api.delete(xr.created)
    for resource in resources.values():
        xr.loses(resource)


def is_ready(body):
    return condition_status(body, "Ready") == "True"


TRIALS.append(Trial("correct", (), the_correct_example_survives_all_of_it))


@shows("misspelt-status")
def the_status_is_refused(xr, given, plane):
    xr.provide("network")
    xr.reports("adress: field not declared in schema")
    assert xr.own_conditions == []


@shows("misspelt-source")
def the_text_is_applied(xr, given, plane):
    assert xr.resource("network")["spec"]["forProvider"]["region"] == "<no value>"


@shows("details-of-a-modern-xr")
def it_is_ready_with_no_secret(xr, given, plane):
    make_ready(xr, "network")
    assert not any(
        "host" in secret.get("data", {}) and xr.name in str(secret) for secret in plane.api.find(named("v1", "Secret"))
    )


@shows("key-used-twice")
def only_the_later_one_is_composed(xr, given, plane):
    make_ready(xr, "main")
    assert [reference["kind"] for reference in xr.references] == ["Database"]


@shows("only-while-ready")
def unreadiness_deletes_the_subnet(xr, given, plane):
    make_ready(xr, "network", "subnet")
    subnet = xr.resource("subnet")
    xr.provide("network", ready=False)
    xr.loses(subnet)


@shows("only-while-the-id-is-there")
def a_lost_status_deletes_the_subnet(xr, given, plane):
    make_ready(xr, "network", "subnet")
    subnet = xr.resource("subnet")
    xr.provide("network", atProvider=None)
    xr.loses(subnet)


@shows("only-while-it-exists")
def one_deletion_brings_another(xr, given, plane):
    make_ready(xr, "network", "subnet")
    subnet = xr.resource("subnet")
    xr.delete_until("network", lambda: xr.lacks(subnet))


@shows("one-name-twice")
def each_apply_overwrites_the_other(xr, given, plane):
    subnet = until(lambda: plane.api.get(named("cloud.example.org/v1", "Subnet", xr.name)))

    def zones():
        states = plane.api.changes(subnet, subnet, fieldSelector=f"metadata.name={xr.name}")
        return list(itertools.groupby(state["spec"]["forProvider"]["zone"] for state in states))

    xr.until(lambda: len(zones()) > 3)
    xr.pause()
    assert [reference["name"] for reference in xr.references] == [xr.name] * 2


@shows("fixed-name")
def the_second_composite_does_not_get_it(xr, given, plane):
    make_ready(xr, "network")
    second = Composite(plane, renamed(given, f"{xr.name}-second"))
    second.fails_with("Unsynced resources: network")
    assert [owner["name"] for owner in xr.resource("network")["metadata"]["ownerReferences"]] == [xr.name]
    assert not second.ready


@shows("id-through-the-status")
def it_is_ready_before_the_subnet_exists(xr, given, plane):
    make_ready(xr, "network", "subnet")
    assert any(is_ready(state) and len(machinery(state)["resourceRefs"]) == 1 for state in xr.history())


@shows("waits-for-a-provider-config")
def it_stays_unready(xr, given, plane):
    xr.provide("network")
    waiting = {"type": "Ready", "reason": "Creating", "message": "Unready resources: config"}
    xr.until(lambda: any(waiting.items() <= each.items() for each in conditions(xr.body)))
    assert "status" not in xr.resource("config")


@shows("copies-its-own-version", slow=True)
def it_writes_until_the_circuit_breaker_opens(xr, given, plane):
    xr.until(lambda: condition_status(xr.body, "Responsive") == "False")


@shows("kind-follows-the-tier")
def the_old_resource_is_forgotten(xr, given, plane):
    make_ready(xr, "main")
    network = xr.resource("main")
    plane.api.patch(xr.created, {"spec": {"tier": "large"}})
    xr.until(lambda: dig(xr.resources, "main", "kind") == "Database")
    assert xr.synced()["status"] == "True"
    assert [reference["kind"] for reference in xr.references] == ["Database"]
    assert "deletionTimestamp" not in plane.api.get(network)["metadata"]


@shows("usages-in-a-circle")
def neither_can_be_deleted(xr, given, plane):
    make_ready(xr, "network", "subnet")
    resources = xr.resources
    plane.api.delete(xr.created)
    xr.loses(xr.created)
    for resource in (resources["network"], resources["subnet"]):
        until(lambda resource=resource: "deletion-attempt" in str(plane.api.get(resource)["metadata"]["annotations"]))
    for resource in (resources["network"], resources["subnet"]):
        with pytest.raises(Refused, match="in-use"):
            plane.api.delete(resource)


@pytest.mark.parametrize("trial", TRIALS, ids=str)
def test_the_consequence_follows(trials, trial):
    trials[trial].result()


def test_every_must_has_a_trial():
    shown = {requirement for trial in TRIALS for requirement in trial.requirements}

    assert {each.id for each in SUITE.catalogue if each.level == "MUST"} - shown == set(NO_CONSEQUENCE)
