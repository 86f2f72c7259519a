"""The suite against small functions that are odd but right, and against ones that are subtly wrong."""

import contextlib
import itertools
import random
import shlex
import sys
import threading
import time

import pytest
import yaml

from conformance.tests.crossplane_functions import serving
from wireproof_conformance.crossplane import certificates
from wireproof_conformance.crossplane.mixes import mixes
from wireproof_conformance.crossplane.options import FunctionOptions
from wireproof_conformance.crossplane.suite import SAMPLE_FILES, SUITE
from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.running.one_target import check
from wireproof_protos.errors import InputError
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import from_struct
from wireproof_reference.crossplane.caller.statuses import Stage
from wireproof_reference.crossplane.function.compose import respond
from wireproof_reports.model import Status

THING = {"apiVersion": "example.org/v1", "kind": "Thing"}


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda function: stack.enter_context(serving(function))


@pytest.fixture
def run(tmp_path):
    def run(address=None, steps=(), **options):
        if steps:
            pipeline = [{"step": f"s{n}", "functionRef": {"name": name}} for n, name in enumerate(steps)]
            xr = {"apiVersion": "example.org/v1", "kind": "XR"}
            composition = {"kind": "Composition", "spec": {"compositeTypeRef": xr, "pipeline": pipeline}}
            for name, document in (("xr", xr | {"metadata": {"name": "app"}}), ("composition", composition)):
                options[name] = tmp_path / f"{name}.yaml"
                options[name].write_text(yaml.safe_dump(document))
        return check(SUITE, FunctionOptions(address=address, out=tmp_path / "out", **options))

    return run


def failed(report):
    assert [result.message for result in report.results if "fault in wireproof" in result.message] == []
    return {result.id for result in report.having(Status.FAILED)}


def add(response, key, **spec):
    response.desired.resources[key].resource.update(THING | {"spec": spec})


def fatal(response, message):
    response.results.add(severity=pb.SEVERITY_FATAL, message=message)


def status_of(request, key):
    observed = request.observed.resources.get(key)
    return from_struct(observed.resource).get("status", {}) if observed else None


def declines_everything(request, response):
    response.Clear()
    response.meta.tag = request.meta.tag
    fatal(response, "I need my own input")


def test_the_catalogue():
    assert (len(SUITE.catalogue), sum(each.level == "MUST" for each in SUITE.catalogue)) == (78, 43)


def test_fatal_on_a_made_up_request_is_no_failure_and_no_pass(serve, run):
    report = run(serve(declines_everything))

    assert failed(report) == set()
    assert (report.verdict, report.facts["tier reached"]) == ("partial", "envelope")
    assert report.gate.passed
    assert report["XFN-TAG-001"].status is Status.PASSED
    for id_ in ("XFN-DES-001", "XFN-DES-008", "XFN-CTX-001", "XFN-REQ-001", "XFN-TTL-001", "XFN-CND-001"):
        assert (report[id_].status, report[id_].option) == (Status.NOT_RUN, "--xr and --composition")
    assert "I need my own input" in report["XFN-DES-001"].message


def test_an_error_on_a_made_up_request_is_only_a_should(serve, run):
    assert failed(run(serve(lambda request, response: 1 / 0), disposable=True)) == {"XFN-ROB-003"}


def test_fatal_on_the_users_files_is_reported_once_unless_it_is_expected(serve, run):
    address = serve(declines_everything)

    report = run(address, ["f"])

    assert failed(report) == {"XFN-RES-004"}
    assert report["XFN-CNV-001"].blocked_by == report["XFN-DES-001"].blocked_by == "XFN-RES-004"
    assert run(address, ["f"], expect_fatal=True).gate.passed
    assert failed(run(serve(lambda *_: None), ["f"], expect_fatal=True, only=["XFN-RES-004"])) == {"XFN-RES-004"}


def coin(request, response, source=random.Random(1)):  # noqa: B008
    add(response, "thing", side=source.choice(["heads", "heads", "heads", "tails"]))


def random_key(request, response, source=random.Random(2)):  # noqa: B008
    add(response, f"thing-{source.randrange(3)}")


def clock(request, response):
    add(response, "thing", at=int(time.time()))


def counter(request, response, calls=itertools.count()):  # noqa: B008
    add(response, "thing", serial=next(calls))


@pytest.mark.parametrize("function", [coin, random_key, clock, counter])
def test_random_output_counts_against_determinism_only(serve, run, function):
    assert failed(run(serve(function), ["f"])) == {"XFN-TTL-003"}


def test_random_output_can_be_masked_or_left_unpromised(serve, run):
    def with_no_ttl(request, response):
        counter(request, response)
        response.meta.ttl.Clear()

    only = ["XFN-TTL-003"]

    assert run(serve(counter), ["f"], only=only, ignore_path=["resources.*.spec.serial"])[only[0]].status == "passed"
    assert run(serve(counter), ["f"], only=only, ignore_path=["spec.ser"])[only[0]].status == "failed"
    assert run(serve(with_no_ttl), ["f"], only=only)[only[0]].status == "unsupported"


def test_noise_does_not_hide_a_real_difference(serve, run):
    def function(request, response):
        counter(request, response)
        add(response, "other", capabilities=len(request.meta.capabilities))

    assert failed(run(serve(function), ["f"], only=["XFN-RPC-006"], disposable=True)) == {"XFN-RPC-006"}


def test_labelling_and_readying_the_resources_of_others_is_legitimate(serve, run):
    def function(request, response):
        for resource in response.desired.resources.values():
            resource.resource.get_or_create_struct("metadata")["labels"] = {"owner": "platform"}
            resource.ready = pb.READY_TRUE
            resource.ClearField("connection_details")

    report = run(serve(function))

    assert failed(report) == set()
    assert report["XFN-DES-002"].status is report["XFN-DES-003"].status is Status.PASSED


def test_a_function_that_declines_every_canary_can_lose_none(serve, run):
    report = run(serve(lambda request, response: request.desired.resources and fatal(response, "unknown kind")))

    assert failed(report) == set()
    assert {report[f"XFN-DES-00{n}"].status for n in (1, 2, 3)} == {Status.UNSUPPORTED}
    assert report.gate.passed


def test_a_function_that_raises_on_a_canary_fails_the_gate(serve, run):
    report = run(
        serve(lambda request, response: request.desired.resources and 1 / 0), only=["XFN-DES-001", "XFN-RPC-001"]
    )

    assert (report["XFN-DES-001"].status, report.gate.passed) == (Status.INCONCLUSIVE, False)


def test_the_faults_of_other_functions_are_not_the_targets(serve, run):
    def sloppy(request, response):
        revision = from_struct(request.observed.resources["bad"].resource).get("spec", {}).get("revision", 0)
        add(response, "bad", revision=revision + 1)
        response.desired.resources["bad"].resource.update({"status": {"a": 1}, "metadata": {"labels": {"n": 1}}})
        response.desired.composite.resource.update({"spec": {"a": 1}})
        response.results.add(message="no severity")

    others = [f"before={serve(sloppy)}", f"after={serve(sloppy)}"]

    report = run(serve(lambda request, response: add(response, "own")), ["before", "f", "after"], function=others)

    assert failed(report) == set()
    assert report["XFN-DES-008"].status is Status.PASSED
    assert report["XFN-CNV-002"].message.startswith("Another function of the pipeline keeps changing")
    assert report.gate.passed


def test_a_step_that_needs_an_earlier_function_waits_for_it(serve, run):
    target = serve(lambda request, response: "first" in request.desired.resources or fatal(response, "no first"))
    earlier = serve(lambda request, response: add(response, "first"))

    alone = run(target, ["earlier", "f"], name="f")
    together = run(target, ["earlier", "f"], function=[f"earlier={earlier}"], only=["XFN-RES-004"])

    assert (failed(alone), alone.gate.passed) == (set(), True)
    assert alone["XFN-RES-004"].option == "--function NAME=ADDRESS"
    assert together["XFN-RES-004"].status is Status.PASSED


def test_fatal_after_not_found_is_legitimate(serve, run):
    def function(request, response):
        response.requirements.resources["r"].CopyFrom(pb.ResourceSelector(api_version="v1", kind="Pod", match_name="p"))
        if "r" in request.required_resources and not request.required_resources["r"].items:
            fatal(response, "not found")

    report = run(serve(function), ["f"])

    assert failed(report) == set()
    assert (report["XFN-RES-004"].option, report.gate.passed) == ("--required-resources", True)
    assert report["XFN-REQ-001"].status is report["XFN-REQ-005"].status is Status.PASSED


def test_a_status_that_the_suite_cannot_know_is_not_held_against_the_function(serve, run):
    def function(request, response):
        add(response, "thing")
        if (status := status_of(request, "thing")) and "atProvider" not in status:
            fatal(response, "a status with no atProvider")

    report = run(serve(function), ["f"], only=["XFN-CNV-*"])

    assert failed(report) == set()
    assert (report["XFN-CNV-002"].option, report.gate.passed) == ("--observed-resources", True)
    assert report["XFN-CNV-003"].status is Status.PASSED


@pytest.mark.parametrize(("remembers", "failures"), [(True, set()), (False, {"XFN-CNV-001"})])
def test_a_chain_of_resources_must_outlast_readiness_that_goes_back(serve, run, remembers, failures):
    def function(request, response):
        for key in "abcdef":
            add(response, key)
            ready = {"type": "Ready", "status": "True"}.items()
            following_exists = remembers and any(other > key for other in request.observed.resources)
            if any(ready <= c.items() for c in (status_of(request, key) or {}).get("conditions", [])):
                response.desired.resources[key].ready = pb.READY_TRUE
            elif not following_exists:
                break

    report = run(serve(function), ["f"], only=["XFN-CNV-*"])

    assert failed(report) == failures
    assert report["XFN-CNV-002"].status is report["XFN-CNV-004"].status is Status.PASSED


def test_a_long_chain_of_resources_is_followed_to_its_end(serve, run):
    def function(request, response):
        for key in map(str, range(21)):
            add(response, key)
            if {"Available"}.isdisjoint(c["reason"] for c in (status_of(request, key) or {}).get("conditions", [])):
                break

    assert run(serve(function), ["f"], only=["XFN-CNV-002"])["XFN-CNV-002"].status is Status.PASSED


def test_another_function_that_ends_the_pipeline_is_not_held_against_the_target(serve, run):
    def names_badly(request, response):
        response.desired.resources["bad"].resource.update(THING | {"metadata": {"name": "Not_A_Name"}})

    target = serve(lambda request, response: add(response, "own"))

    for other in (declines_everything, names_badly):
        report = run(target, ["f", "after"], function=[f"after={serve(other)}"], only=["XFN-CNV-*", "XFN-RES-004"])
        assert (report["XFN-CNV-001"].option, report.gate.passed) == ("--function NAME=ADDRESS", True)
    assert (
        run(serve(names_badly), ["f"], only=["XFN-CNV-001", "XFN-DES-010"])["XFN-CNV-001"].blocked_by == "XFN-DES-010"
    )


def test_a_watch_operation_gets_the_object_that_it_watches(serve, run, tmp_path):
    def function(request, response):
        [watched] = request.required_resources["ops.crossplane.io/watched-resource"].items
        seen.add(from_struct(watched.resource)["metadata"]["name"])

    def config_map(name, **labels):
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": "ns", "labels": labels},
        }

    seen, address, only = set(), serve(function), ["XFN-RPC-001", "XFN-RES-004"]
    spec = {
        "watch": {"apiVersion": "v1", "kind": "ConfigMap", "matchLabels": {"watched": "yes"}},
        "operationTemplate": {"spec": {"pipeline": [{"step": "s", "functionRef": {"name": "f"}}]}},
    }
    (operation := tmp_path / "operation.yaml").write_text(yaml.safe_dump({"kind": "WatchOperation", "spec": spec}))
    (pool := tmp_path / "pool.yaml").write_text(yaml.safe_dump_all([config_map("a"), config_map("b", watched="yes")]))

    given = run(address, operation=operation, required_resources=[pool], only=only)
    not_given = run(address, operation=operation, only=only)

    assert (given["XFN-RES-004"].status, seen) == (Status.PASSED, {"b"})
    assert (not_given["XFN-RES-004"].option, not_given.gate.passed) == ("--required-resources", True)


def test_a_modern_composite_is_sent_with_crossplanes_own_members(serve, run):
    def function(request, response):
        own = from_struct(request.observed.composite.resource)["spec"]["crossplane"]
        seen.add((len(request.observed.resources), len(own.get("resourceRefs", []))))
        add(response, "thing")

    seen = set()

    assert run(serve(function), ["f"], only=["XFN-CNV-003"])["XFN-CNV-003"].status is Status.PASSED
    assert seen == {(0, 0), (1, 1)}


def test_partly_observed_resources_are_played(serve, run):
    def function(request, response):
        add(response, "a")
        add(response, "b")
        if len(request.observed.resources) == 1:
            fatal(response, "I expected both or neither")

    assert failed(run(serve(function), ["f"], only=["XFN-CNV-*"])) == {"XFN-CNV-003"}


def test_a_resource_that_is_dropped_in_one_subset_only(serve, run):
    def function(request, response):
        for key in "abc" if set(request.observed.resources) == {"b", "d"} else "abcd":
            add(response, key)

    assert failed(run(serve(function), ["f"], only=["XFN-CNV-001"])) == {"XFN-CNV-001"}


def test_names_paired_by_position_collide_when_one_resource_is_gone(serve, run):
    def function(request, response):
        observed = [from_struct(each.resource) for _, each in sorted(request.observed.resources.items())]
        for key, name in itertools.zip_longest("ab", [body["metadata"]["name"] for body in observed]):
            response.desired.resources[key].resource.update(THING | {"metadata": {"name": name}})

    assert failed(run(serve(function), ["f"], only=["XFN-DES-013"])) == {"XFN-DES-013"}


@pytest.mark.parametrize("count", [2, 5, 9])
def test_mixes_hold_every_two_resources_in_every_two_states(count):
    keys, stages = list(map(str, range(count))), [Stage.CREATED, Stage.READY]
    found = mixes(keys, stages)

    for one, other in itertools.combinations(keys, 2):
        assert {(mix.get(one), mix.get(other)) for mix in found} >= set(itertools.permutations([None, *stages], 2))


@pytest.mark.parametrize("leaks", [True, False])
def test_a_race_between_composites_shows_even_if_the_value_is_transformed(serve, run, leaks):
    def function(request, response):
        own = current["name"] = from_struct(request.observed.composite.resource)["metadata"]["name"]
        time.sleep(0.005)
        add(response, "thing", owner=(current["name"] if leaks else own).upper())

    current = {}

    assert failed(run(serve(function), ["f"], only=["XFN-RPC-011"])) == ({"XFN-RPC-011"} if leaks else set())


@pytest.mark.parametrize(
    ("severity", "kept", "failures"),
    [
        (pb.SEVERITY_FATAL, "", set()),
        (pb.SEVERITY_WARNING, "ab", set()),
        (pb.SEVERITY_WARNING, "a", {"XFN-ROB-008"}),
        (None, "a", set()),
        (None, "", {"XFN-ROB-008"}),
    ],
)
def test_what_an_unusable_input_may_leave_out(serve, run, severity, kept, failures):
    def function(request, response):
        usable = not request.HasField("input")
        for key in "ab" if usable else kept:
            add(response, key)
        if severity and not usable:
            response.results.add(severity=severity, message="cannot read the input")

    assert failed(run(serve(function), ["f"], only=["XFN-ROB-008"], disposable=True)) == failures


def test_a_timeout_shorter_than_the_requirement_is_inconclusive(serve, run):
    release = threading.Event()

    report = run(serve(lambda request, response: release.wait(60)), timeout=0.2)
    release.set()

    assert failed(report) == set()
    assert {report[f"XFN-RPC-00{n}"].status for n in (1, 7, 8)} == {Status.INCONCLUSIVE}


def test_the_reference_in_a_pipeline_with_another_function(serve, run):
    def reference(request, response):
        response.CopyFrom(respond(request))

    earlier = serve(lambda request, response: add(response, "thing"))

    report = run(serve(reference), ["earlier", "f"], function=[f"earlier={earlier}"], disposable=True)

    assert failed(report) == set()
    assert report["XFN-CNV-004"].status is Status.PASSED


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(*flags, address="127.0.0.1:0"):
            process = Process(shlex.split(reference_command("crossplane", "--address", address, *map(str, flags))))
            stack.callback(process.stop)
            return process.first_line(60).decode().removeprefix("listening on ").strip()

        yield start


def test_a_running_function_with_mtls(start, run, tmp_path):
    server, client = certificates.issue(tmp_path / "tls")
    _, stranger = certificates.issue(tmp_path / "other")
    address = start("--tls-certs-dir", server)

    report = run(address, tls_certs_dir=client.folder, only=["XFN-TLS-*"])

    assert [result.status for result in report.results if "TLS" in result.id] == ["not-run", *["passed"] * 3]
    with pytest.raises(InputError, match="Give --tls-certs-dir"):
        run(address)
    with pytest.raises(InputError, match=r"TLS handshake with .* failed"):
        run(address, tls_certs_dir=stranger.folder)
    with pytest.raises(InputError, match=r"It needs tls\.crt"):
        run(address, tls_certs_dir=tmp_path)


def test_a_function_that_dies_half_way_gets_a_complete_report(start, run, tmp_path):
    address = start("--insecure", "--defect", "panics-on-foreign-input", address=f"unix:{tmp_path}/s")

    report = run(address, wait=0.2, disposable=True, **SAMPLE_FILES)

    assert failed(report) == {"XFN-ROB-002"}
    assert len(report.results) == 78
    assert report["XFN-DES-001"].status is Status.PASSED
    assert report["XFN-ROB-001"].blocked_by == "XFN-ROB-002"


def test_a_program_that_takes_no_flags_is_still_checked(run):
    script = f"[ $# = 1 ] || exit 2; exec {reference_command('crossplane', '--insecure')} --address $1"

    report = run(command=shlex.join(["sh", "-c", script, "sh", "{address}"]), only=["XFN-CFG-003", "XFN-TLS-00[12]"])

    assert failed(report) == {"XFN-CFG-003", "XFN-TLS-001"}
    assert report["XFN-TLS-002"].option == "--tls-flag"


def test_credentials_reach_no_file_even_when_the_function_leaks_them(run, tmp_path):
    report = run(reference=True, defect="logs-credentials", only=["XFN-SEC-001"])

    assert failed(report) == {"XFN-SEC-001"}
    for file in (tmp_path / "out").rglob("*.*"):
        assert "opens-nothing" not in file.read_text()
        assert "c2FtcGxlLXZhbHVl" not in file.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": ["a", "b"]}, "calls a and b. Say which is the target with --name"),
        ({"steps": ["function-a"], "name": "function-b"}, "Did you mean function-a"),
        ({"steps": ["a", "b"], "function": ["b"]}, "takes NAME=ADDRESS"),
        ({"xr": SAMPLE_FILES["xr"]}, "--xr and --composition go together"),
    ],
)
def test_options_that_do_not_fit(run, options, message):
    with pytest.raises(InputError, match=message):
        run(command=sys.executable, **options)
