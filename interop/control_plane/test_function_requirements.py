"""What follows in a real cluster when a function breaks a requirement.

Most trials first bring the suite's sample to Ready on the reference, and then change one step to a defect.
"""

import base64
import itertools
import threading

import pytest
import yaml

from interop.control_plane.kubernetes import named, until
from interop.control_plane.plane import HOST, NAMESPACE
from interop.control_plane.trials import (
    Composite,
    Trial,
    add_composition,
    machinery,
    renamed,
    serve_reference,
    serve_rewriting,
)
from wireproof_conformance.crossplane.suite import SAMPLES, SUITE
from wireproof_protos.crossplane import CERTS_DIR_VARIABLE, COMPOSITE_LABEL, DEFAULT_PORT, RESOURCE_NAME_ANNOTATION
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.function.defects import DEFECTS
from wireproof_reference.crossplane.objects import condition_status, conditions, dig, merged

pytestmark = pytest.mark.xdist_group("control-plane")

XR, COMPOSITION, OPERATION = (
    yaml.safe_load((SAMPLES / f"{name}.yaml").read_text()) for name in ("xr", "composition", "operation")
)
RESOURCES, LABELS, READINESS = range(3)
NEARLY_A_MEBIBYTE = "x" * 900_000

# Crossplane takes no part in these, so the suite's own check shows all that there is to see.
SEEN_WITHOUT_A_CLUSTER = {
    "XFN-TLS-001": "another client is served",
    "XFN-TLS-003": "another client is served",
    "XFN-TLS-004": "another client is served",
    "XFN-CFG-003": "only `crossplane render` passes the flag",
}
TRIALS = []


class App:
    """A copy of the sample, with a Composition of its own."""

    def __init__(self, plane, name, defect):
        self.plane, self.api, self.name, self.defect = plane, plane.api, name, defect
        self.composition = renamed(COMPOSITION, name)
        self.steps = self.composition["spec"]["pipeline"]
        self.database, self.bucket = self.steps[RESOURCES]["input"]["resources"]
        self.sources = self.steps[RESOURCES]["input"]["environment"]["sources"]
        self.process, self.servers, self.xr = None, [], None

    def use_defect(self, step=RESOURCES):
        self.process = serve_reference(self.plane, self.name, self.defect)
        self.steps[step]["functionRef"]["name"] = self.name
        return self

    def use(self, rewrite, step=RESOURCES):
        function = f"{self.name}-{len(self.servers)}"
        self.servers.append(serve_rewriting(self.plane, function, rewrite))
        self.steps[step]["functionRef"]["name"] = function
        return self

    def another(self, name, **spec):
        spec = {"crossplane": {"compositionRef": {"name": self.name}}} | spec
        return Composite(self.plane, merged(renamed(XR, name), {"spec": spec}))

    def create(self, **spec):
        add_composition(self.api, self.composition)
        self.xr = self.another(self.name, **spec)
        return self.xr

    def make_ready(self, **spec):
        xr = self.create(**spec)
        xr.provide("database", endpoint="db.example.org")
        xr.provide("bucket")
        xr.until(lambda: xr.ready and dig(xr.body, "status", "database"))
        return xr

    def revise(self, wait=True):
        """Returns once the XR has been reconciled with the steps as they are now."""
        before = machinery(self.xr.body)["compositionRevisionRef"]
        self.api.patch(self.composition, {"spec": self.composition["spec"]})
        self.xr.until(lambda: machinery(self.xr.body)["compositionRevisionRef"] != before)
        return self.xr.synced() if wait else None

    def dies(self):
        until(lambda: self.process.exit_status is not None)
        assert "panic" in self.process.output

    def operation(self):
        operation = renamed(OPERATION, self.name)
        operation["spec"]["pipeline"][0]["functionRef"]["name"] = self.name
        self.process = serve_reference(self.plane, self.name, self.defect)
        return operation


def shows(*requirements, defect=None, slow=False):
    def register(function):
        name = defect or function.__name__.replace("_", "-")
        assert not defect or set(requirements) <= set(DEFECTS[defect].breaks)
        TRIALS.append(Trial(name, requirements, lambda plane: function(App(plane, name, defect)), slow))
        return function

    return register


def stops_a_new_composite(requirement, defect, words, slow=False, **spec):
    @shows(requirement, defect=defect, slow=slow)
    def nothing_is_composed(app):
        xr = app.use_defect().create(**spec)
        xr.fails_with(words)
        assert xr.resources == {}


stops_a_new_composite("XFN-RPC-001", "v1-not-found", "code = NotFound")
stops_a_new_composite("XFN-RPC-010", "bundles-everything", "code = ResourceExhausted")
stops_a_new_composite("XFN-RPC-009", "small-request-limit", "code = ResourceExhausted", notes="x" * 1_100_000)
stops_a_new_composite("XFN-TAG-003", "memoises-by-tag", "no earlier step made it")
stops_a_new_composite("XFN-DES-009", "omits-type-meta", "cannot compose resources")
stops_a_new_composite("XFN-DES-010", "names-with-underscores", "invalid name")
stops_a_new_composite("XFN-RES-004", "integers-only", "expected int64")
stops_a_new_composite("XFN-REQ-001", "retries-under-new-keys", "didn't stabilize", settings="absent")
stops_a_new_composite("XFN-REQ-002", "stops-asking", "didn't stabilize")
stops_a_new_composite("XFN-REQ-003", "selector-without-version", "fetching resources for")
stops_a_new_composite("XFN-REQ-006", "fatal-before-fetch", "was not found")
stops_a_new_composite("XFN-RPC-007", "waits-for-ever", "DeadlineExceeded", slow=True)
stops_a_new_composite("XFN-TLS-002", "trusts-own-certificate", "DeadlineExceeded", slow=True)


@shows("XFN-ROB-005", slow=True)
def crossplane_abandons_a_slow_call(app):
    released = threading.Event()
    xr = app.use(lambda request, response: released.wait()).create()
    try:
        xr.fails_with("DeadlineExceeded")
    finally:
        released.set()


@shows("XFN-RPC-011", defect="shared-composite")
def one_composite_gets_the_size_of_another(app):
    app.use_defect()
    add_composition(app.api, app.composition)
    crowd = {f"{app.name}-{size}": size for size in range(1, 7)}
    first, *_ = [app.another(name, storageGB=size) for name, size in crowd.items()]
    database = named("sql.example.org/v1", "Database", namespace="retail")

    def mixed_up():
        # A new revision sets them all off at once.
        app.steps[RESOURCES]["input"]["ttlSeconds"] = app.steps[RESOURCES]["input"].get("ttlSeconds", 60) + 1
        app.api.patch(app.composition, {"spec": app.composition["spec"]})
        states = app.api.changes(database, first.created, 3, labelSelector=f"{COMPOSITE_LABEL} in ({','.join(crowd)})")
        return any(
            each["spec"]["storageMB"] != 1024 * crowd[each["metadata"]["labels"][COMPOSITE_LABEL]] for each in states
        )

    until(mixed_up)


@shows("XFN-ROB-002", defect="panics-on-foreign-input")
def a_foreign_input_kills_it(app):
    app.steps[RESOURCES]["input"] = {"apiVersion": "other.example.org/v1", "kind": "Other"}
    app.use_defect().create()
    app.dies()


@shows("XFN-ROB-006", defect="unchecked-type-assertion")
def a_mistyped_member_kills_it(app):
    app.steps[RESOURCES]["input"]["resources"][0] = []
    app.use_defect().create()
    app.dies()


@shows("XFN-ROB-004", defect="needs-context")
def a_step_that_returns_no_context_stops_the_next(app):
    app.use(lambda request, response: response.ClearField("context")).make_ready()
    assert "cannot set properties" in app.use_defect(LABELS).revise()["message"]


@shows("XFN-ROB-007", defect="overruns-its-buffer")
def five_large_objects_kill_it(app):
    for number in range(5):
        large = named("v1", "ConfigMap", f"large-{number}", "retail") | {"data": {"text": NEARLY_A_MEBIBYTE}}
        app.api.create(merged(large, {"metadata": {"labels": {"size": "large"}}}))
    app.sources.append({"name": "large", "apiVersion": "v1", "kind": "ConfigMap", "matchLabels": {"size": "large"}})
    app.use_defect().create()
    app.dies()


@shows("XFN-ROB-008", defect="warns-and-returns")
def a_typing_error_deletes_everything(app):
    del app.steps[LABELS]
    xr = app.make_ready()
    before = xr.resources
    app.database["patches"] = 7
    assert (app.revise()["status"], xr.resources.keys()) == ("False", before.keys())
    assert app.use_defect().revise()["status"] == "True"
    for resource in before.values():
        xr.loses(resource)


@shows("XFN-DES-001", defect="drops-earlier-resources")
def the_database_is_deleted(app):
    database = app.make_ready().resource("database")
    app.use_defect(LABELS).revise()
    app.xr.loses(database)


@shows("XFN-DES-002", defect="prunes-empty-values")
def an_empty_list_is_removed(app):
    app.database["base"]["spec"]["allowedClients"] = []
    assert app.make_ready().resource("database")["spec"]["allowedClients"] == []
    app.use_defect(LABELS).revise()
    assert "allowedClients" not in app.xr.resource("database")["spec"]


@shows("XFN-DES-003", defect="resets-ready")
def the_composite_turns_unready(app):
    del app.steps[READINESS]
    xr = app.make_ready()
    assert (app.use_defect(LABELS).revise()["status"], xr.ready) == ("True", False)


@shows("XFN-DES-004", defect="replaces-composite-status")
def the_status_loses_its_field(app):
    xr = app.make_ready()
    app.use_defect(LABELS).revise()
    assert "database" not in xr.body["status"]


@shows("XFN-DES-005", defect="connection-details-as-text")
def a_binary_key_is_damaged(app):
    key = base64.b64encode(b"\xff\x00\xfe").decode()
    app.api.create(named("v1", "Secret", "binary", "retail") | {"data": {"token": key}})
    app.steps[RESOURCES]["credentials"][0]["secretRef"]["name"] = "binary"
    app.composition["spec"]["compositeTypeRef"]["kind"] = "LegacyApp"
    for resource in (app.database, app.bucket):
        resource["base"]["metadata"] = {"namespace": "retail"}
    add_composition(app.api, app.composition)
    secret = named("v1", "Secret", app.name, "retail")
    spec = XR["spec"] | {"compositionRef": {"name": app.name}, "writeConnectionSecretToRef": secret["metadata"]}
    app.xr = xr = Composite(app.plane, named(XR["apiVersion"], "LegacyApp", app.name) | {"spec": spec})
    xr.until(lambda: dig(app.api.get(secret), "data", "registry-token") == key)
    app.use_defect(LABELS).revise()
    assert base64.b64decode(app.api.get(secret)["data"]["registry-token"]) == "\ufffd\x00\ufffd".encode()


@shows("XFN-DES-006", defect="resets-composite-ready")
def the_composite_turns_ready_too_soon(app):
    xr = app.make_ready()
    app.use(lambda request, response: setattr(response.desired.composite, "ready", pb.READY_FALSE)).revise()
    assert not xr.ready
    app.use_defect(LABELS).revise()
    assert xr.ready


@shows("XFN-DES-012", defect="numeric-label")
def the_other_labels_are_dropped(app):
    app.database["base"]["metadata"] = {"labels": {"team": "retail"}}
    assert "team" in app.make_ready().resource("database")["metadata"]["labels"]
    assert app.use_defect().revise()["status"] == "True"
    assert list(app.xr.resource("database")["metadata"]["labels"]) == [COMPOSITE_LABEL]


@shows("XFN-DES-012", defect="divides-by-zero")
def the_number_becomes_text(app):
    xr = app.use_defect().create()
    xr.until(lambda: any(dig(state, "status", "readyShare") == "NaN" for state in xr.history()))


@shows("XFN-DES-013", defect="same-object-twice")
def one_object_is_overwritten_again_and_again(app):
    xr = app.use_defect().create()
    database = until(lambda: app.api.get(named("sql.example.org/v1", "Database", f"{app.name}-database", "retail")))

    def changes_of_key():
        states = app.api.changes(database, database, fieldSelector=f"metadata.name={app.name}-database")
        return len(
            list(itertools.groupby(each["metadata"]["annotations"][RESOURCE_NAME_ANNOTATION] for each in states))
        )

    xr.until(lambda: changes_of_key() > 3)
    xr.pause()


@shows("XFN-DES-017", defect="copies-observed-metadata")
def a_resource_is_refused(app):
    app.make_ready()
    app.use_defect().revise(wait=False)
    app.xr.reports("managedFields must be nil")
    app.xr.pause()


@shows("XFN-DES-017", defect="echoes-composite-spec")
def the_status_is_refused(app):
    xr = app.use_defect().create()
    xr.reports("managedFields must be nil")
    assert not xr.ready


@shows("XFN-DES-017", defect="copies-observed-uid", slow=True)
def the_composite_is_rewritten_without_end(app):
    xr = app.make_ready()
    app.use_defect().revise(wait=False)
    xr.until(lambda: condition_status(xr.body, "Responsive") == "False")


@shows("XFN-DES-014")
def a_copied_version_breaks_nothing(app):
    def copies(request, response):
        for key, observed in request.observed.resources.items():
            metadata = response.desired.resources[key].resource.get_or_create_struct("metadata")
            metadata["resourceVersion"] = observed.resource["metadata"]["resourceVersion"]

    assert app.use(copies, READINESS).make_ready().synced()["status"] == "True"


@shows("XFN-CTX-001", defect="replaces-context")
def a_field_from_the_context_is_removed(app):
    def reads(request, response):
        if "example.org/zone" in request.context:
            response.desired.resources["database"].resource["spec"]["zone"] = request.context["example.org/zone"]

    app.use(lambda request, response: response.context.update({"example.org/zone": "a"})).use(reads, READINESS)
    assert app.make_ready().resource("database")["spec"]["zone"] == "a"
    app.use_defect(LABELS).revise()
    assert "zone" not in app.xr.resource("database")["spec"]


@shows("XFN-REQ-007", defect="refuses-unrequested-keys")
def it_is_sent_what_it_no_longer_asks_for(app):
    app.sources.append(app.sources[0] | {"name": "former"})
    app.use_defect().make_ready()
    app.sources.pop()
    assert "unexpected required resource former" in app.revise()["message"]


@shows("XFN-CNV-001", defect="creates-only-once")
def the_resource_is_deleted_once_it_exists(app):
    database = app.make_ready().resource("database")
    app.use_defect().revise()
    app.xr.loses(database)
    app.xr.pause()


@shows("XFN-CNV-001", defect="stops-at-the-first-gap")
def one_deletion_brings_another(app):
    xr = app.make_ready()
    app.use_defect().revise()
    database = xr.resource("database")
    xr.delete_until("bucket", lambda: xr.lacks(database))


@shows("XFN-CNV-002", defect="counts-reconciles", slow=True)
def the_circuit_breaker_opens(app):
    del app.steps[LABELS:]
    xr = app.use_defect().create()
    xr.until(lambda: condition_status(xr.body, "Responsive") == "False")


@shows("XFN-CNV-003", defect="assumes-creation-order")
def a_deleted_resource_is_not_created_again(app):
    xr = app.make_ready()
    app.use_defect().revise()
    xr.delete_until("bucket", lambda: "cannot find bucket" in xr.synced().get("message", ""))
    assert "bucket" not in xr.resources


@shows("XFN-SEC-001", defect="logs-credentials")
def the_credential_stands_in_an_event(app):
    token = base64.b64decode(app.api.get(named("v1", "Secret", "registry", "retail"))["data"]["token"]).decode()
    xr = app.use_defect().create()
    xr.reports(token)


@shows("XFN-OPS-001", defect="panics-without-observed")
def an_operation_kills_it(app):
    operation = app.operation()
    del operation["spec"]["pipeline"][0]["input"]
    app.api.create(operation)
    app.dies()


@shows("XFN-OPS-002", defect="generates-names-in-operations")
def the_operation_fails(app):
    operation = app.api.create(app.operation())
    until(lambda: any("cannot apply" in each.get("message", "") for each in conditions(app.api.get(operation))))


@shows("XFN-CFG-001", "XFN-CFG-002", "XFN-CFG-004", "XFN-CFG-005", "XFN-CFG-006")
def a_pod_gets_the_variable_and_no_flag(app):
    [container] = app.plane.function_deployment()["spec"]["template"]["spec"]["containers"]
    ports = app.api.get(named("v1", "Service", HOST, NAMESPACE))["spec"]["ports"]
    assert {"name": CERTS_DIR_VARIABLE, "value": "/tls/server"} in container["env"]
    assert not {"args", "command"} & set(container)
    assert [(port["port"], port["targetPort"]) for port in ports if port["name"] == "grpc"] in (
        [(DEFAULT_PORT, DEFAULT_PORT)],
        [(DEFAULT_PORT, "grpc")],
    )


@shows("XFN-TAG-001", "XFN-TTL-002", "XFN-CND-001", "XFN-DES-007", "XFN-DES-008")
def these_shoulds_break_nothing(app):
    def careless(request, response):
        response.meta.tag, response.meta.ttl.seconds = "another", -1
        response.conditions.add(type="Unexplained", status=pb.STATUS_CONDITION_TRUE)
        response.conditions.add(reason="Untyped", status=pb.STATUS_CONDITION_TRUE)
        response.desired.composite.resource.update({"spec": {"size": "large"}, "metadata": {"labels": {"a": "b"}}})
        response.desired.resources["bucket"].resource.update({"status": {"claimed": True}})

    xr = app.use(careless, READINESS).make_ready()
    body = xr.body
    assert (xr.synced()["status"], condition_status(body, "Unexplained")) == ("True", "True")
    assert (body["spec"]["size"], list(body["metadata"]["labels"])) == ("small", [COMPOSITE_LABEL])
    assert "claimed" not in xr.resource("bucket")["status"]


@pytest.mark.parametrize("trial", TRIALS, ids=str)
def test_the_consequence_follows(trials, trial):
    trials[trial].result()


def test_every_must_has_a_trial():
    shown = {requirement for trial in TRIALS for requirement in trial.requirements}

    assert {each.id for each in SUITE.catalogue if each.level == "MUST"} - shown == set(SEEN_WITHOUT_A_CLUSTER)
