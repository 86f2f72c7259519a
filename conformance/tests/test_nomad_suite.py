"""The suite on what is no plugin, on plugins with a will of their own, and by address."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings

from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.grpc_client import NO_SUCH_METHOD
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.sockets import free_address, wait_for
from wireproof_conformance.nomad.made_up import bodies, one_change_each, plainest
from wireproof_conformance.nomad.suite import SUITE
from wireproof_conformance.nomad.topologies import topologies
from wireproof_protos.errors import InputError
from wireproof_protos.nomad import specs
from wireproof_protos.nomad.config import encode_config
from wireproof_protos.nomad.methods import CONFIG_SCHEMA, HEALTH, PLUGIN_INFO
from wireproof_protos.nomad.schema import read_schema
from wireproof_protos.nomad.specs import attr, object_
from wireproof_protos.nomad.topology import Topology
from wireproof_reference.calls import Call
from wireproof_reference.core import Received
from wireproof_reference.nomad.plugin.defects import DEFECTS
from wireproof_reports.model import Status, Verdict

ASKED_UNINVITED = (PLUGIN_INFO, CONFIG_SCHEMA, HEALTH)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def plugin(name):
    return shlex.join([sys.executable, str(Path(__file__).with_name("nomad_plugins.py")), name])


@pytest.fixture
def run(tmp_path):
    def run(command=None, *only, config=None, **options):
        if config is not None:
            options["config"] = tmp_path / "config.yaml"
            options["config"].write_text(config)
        return check(SUITE, SUITE.options(command=command, only=list(only) or None, out=tmp_path / "out", **options))

    return run


def failed(report):
    return [result.id for result in report.having(Status.FAILED)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(("mode", "content"), [(0o644, "#!/bin/sh\n"), (0o755, "neither a script nor a program")])
def test_a_file_that_cannot_be_started(run, tmp_path, mode, content):
    (tmp_path / "plugin").write_text(content)
    (tmp_path / "plugin").chmod(mode)

    with pytest.raises(InputError, match="cannot start"):
        run(str(tmp_path / "plugin"))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("true", "exited with status 0"),
        ("sh -c 'echo error: no licence >&2; exit 3'", "error: no licence"),
        ("yes", '"y\\n"'),
        ("cat /dev/zero", "\\u0000"),
    ],
)
def test_what_is_no_plugin_fails_one_requirement_and_passes_none(run, command, words):
    report = run(command)

    assert failed(report) == ["NOM-HS-001"]
    assert words in report["NOM-HS-001"].message
    assert report["NOM-HS-001"].failure.consequence.startswith("Abort")
    assert not report.having(Status.PASSED, Status.INCONCLUSIVE)


def test_silence_for_less_than_the_agent_allows_decides_nothing(run, tmp_path):
    report = run(f"sh -c 'echo $$ > {tmp_path}/pid; exec sleep 300'", wait=1.5)

    assert not report.judged_any
    assert (report["NOM-HS-002"].status, report["NOM-HS-002"].option) == (Status.INCONCLUSIVE, "--wait 60")
    assert not is_running((tmp_path / "pid").read_text().strip())


def test_no_child_or_socket_outlives_the_run(run, tmp_path, monkeypatch):
    monkeypatch.setenv("NOTES", str(tmp_path / "n"))

    report = run(plugin("daemonising"), "NOM-LIFE-005")

    assert failed(report) == ["NOM-LIFE-005"]
    launches = [line.split() for line in (tmp_path / "n").read_text().splitlines()]
    assert {len(launch) for launch in launches} == {4}
    assert wait_for(lambda: not any(is_running(pid) for launch in launches for pid in launch[:3]), 30)
    assert not any(os.path.lexists(launch[3]) for launch in launches)


def within_itself(wrap, depth):
    spec = attr("string", "leaf")
    for _ in range(depth):
        spec = wrap(spec)
    return object_(outer=spec)


@pytest.mark.parametrize(
    ("spec", "undecided", "words"),
    [
        (within_itself(lambda spec: specs.block_list(spec, "b", min_items=100), 12), "NOM-CFG-001", "2,000 items"),
        (object_(v=specs.block_map(object_(), *["label"] * 3000)), "NOM-CFG-001", "8 labels"),
        (object_(**{f"v{n}": attr("bool") for n in range(5000)}), "NOM-SCH-004", "is not judged"),
        (object_(v=attr("list(" * 900 + "bool" + ")" * 900)), "NOM-SCH-004", "nested this deeply"),
    ],
    ids=["multiplying", "labels", "wide", "deep-type"],
)
def test_an_enormous_schema_is_left_undecided(run, tmp_path, spec, undecided, words):
    (tmp_path / "schema").write_bytes(spec.SerializeToString())

    report = run(f"{plugin('schema-from-file')} --schema {tmp_path}/schema", "NOM-SCH-*", "NOM-CFG-00[169]")

    assert failed(report) == []
    assert report[undecided].status is (Status.NOT_RUN if "CFG" in undecided else Status.INCONCLUSIVE)
    assert words in report[undecided].message
    assert [result.message for result in report.results if "wireproof" in result.message] == []


@pytest.mark.parametrize(
    ("name", "undecided", "status"),
    [
        ("needs-a-token", "NOM-CFG-001", Status.NOT_RUN),
        ("exits-without-a-token", "NOM-CFG-001", Status.INCONCLUSIVE),
        ("checks-its-token-late", "NOM-CFG-004", Status.NOT_RUN),
    ],
)
def test_refusing_a_config_that_we_made_up_is_no_failure(run, name, undecided, status):
    report = run(plugin(name), "NOM-CFG-00[1-4]", "NOM-TOPO-001", "NOM-INFO-001")

    assert failed(report) == []
    assert report.verdict is Verdict.PARTIAL
    assert (report[undecided].status, report[undecided].option) == (status, "--config")
    assert report.gate.passed is (status is Status.NOT_RUN)


def test_the_values_of_the_user_are_kept_in_every_config(run):
    report = run(plugin("needs-a-token"), "NOM-CFG-00[16]", config="token: open sesame")

    assert report["NOM-CFG-001"].status is report["NOM-CFG-006"].status is Status.PASSED
    assert "refused 0" in report["NOM-CFG-006"].message


def test_refusing_the_config_of_the_user_is_a_failure(run):
    report = run(plugin("needs-a-token"), "NOM-CFG-00[1-4]", config="token: abracadabra")

    assert failed(report) == ["NOM-CFG-001"]
    assert "the token is wrong" in report["NOM-CFG-001"].message
    assert report["NOM-CFG-003"].blocked_by == "NOM-CFG-001"


@pytest.mark.parametrize(
    ("config", "words"),
    [("note: a\ntokn: b", r"config\.yaml:2: tokn: .* Did you mean token"), ("- a", "one YAML or JSON mapping")],
)
def test_a_config_that_does_not_fit_is_the_mistake_of_the_user(run, config, words):
    with pytest.raises(InputError, match=words):
        run(plugin("needs-a-token"), config=config)


def test_a_plugin_need_not_take_a_second_and_different_config(run):
    report = run(plugin("refuses-changes"), "NOM-CFG-00[34]", "NOM-TOPO-00[34]")

    assert len(report.having(Status.PASSED)) == 4


def test_a_plugin_that_passes_over_a_second_config_does_not_pass_for_that(run):
    assert failed(run(plugin("ignores-changes"), "NOM-CFG-006")) == ["NOM-CFG-006"]


def test_a_literal_that_is_not_evaluated_is_undecided_and_blocks_nothing(run):
    report = run(plugin("computed-default"), "NOM-SCH-010", "NOM-CFG-001")

    assert (report["NOM-SCH-010"].status, report["NOM-CFG-001"].status) == (Status.INCONCLUSIVE, Status.PASSED)


def test_a_type_that_indexes_instead_of_calling_fails_the_gate(run, tmp_path):
    (tmp_path / "schema").write_bytes(object_(v=attr("list[string]")).SerializeToString())

    report = run(f"{plugin('schema-from-file')} --schema {tmp_path}/schema", "NOM-SCH-004")

    assert (failed(report), report.gate.passed) == (["NOM-SCH-004"], False)
    assert report["NOM-SCH-004"].failure.consequence.startswith("Abort")


def test_no_fingerprint_within_a_short_timeout_is_undecided(run):
    report = run(plugin("silent"), "NOM-DEV-*", timeout=10)

    assert (report["NOM-DEV-001"].status, report["NOM-DEV-001"].option) == (Status.INCONCLUSIVE, "--timeout 50")


def test_a_driver_is_judged_by_its_own_requirements(run):
    report = run(plugin("driver"), "NOM-DRV-*", "NOM-DEV-*", "NOM-SCH-004", topology="chiplet")

    assert {result.id for result in report.having(Status.UNSUPPORTED)} == {f"NOM-DEV-00{n}" for n in range(1, 10)}
    assert len(report.having(Status.PASSED)) == 4
    assert "task spec" in report["NOM-SCH-004"].message


def test_by_address_nothing_is_configured_unasked(run, tmp_path):
    flags = ("--address", "127.0.0.1:0", "--transcript", str(tmp_path / "requests"))
    server = Process(shlex.split(reference_command("nomad", *flags)))
    try:
        address = server.first_line(60).decode().split()[-1]
        safe = run(address=address)
        asked = {json.loads(line).get("method") for line in (tmp_path / "requests").read_text().splitlines()}
        assert asked - {NO_SUCH_METHOD} == {method.name for method in ASKED_UNINVITED}
        disposable = run(address=address, disposable=True, hazards=True)
        assert server.exit_status is None
    finally:
        server.stop()

    assert safe.gate.passed
    assert disposable.gate.passed
    assert not safe.having(Status.FAILED, Status.INCONCLUSIVE)
    assert not disposable.having(Status.FAILED, Status.INCONCLUSIVE)
    assert (safe["NOM-SCH-010"].status, safe["NOM-TOPO-002"].option) == (Status.PASSED, "--disposable")
    assert {result.option for result in disposable.having(Status.NOT_RUN)} == {"--exec"}
    assert disposable["NOM-TOPO-002"].status is Status.PASSED


def test_each_defect_serves_as_before_after_the_requests_of_a_plain_run():
    def ask(core, method):
        return core.handle(Received("agent", Call(1, method, method.request())), 0.0)

    for defect in DEFECTS:
        fresh, used = (defect.variant().make_core() for _ in range(2))
        for method in ASKED_UNINVITED:
            ask(used, method)
        assert ask(used, PLUGIN_INFO) == ask(fresh, PLUGIN_INFO), defect.name


def test_an_address_with_nothing_behind_it(run):
    with pytest.raises(InputError, match="cannot connect"):
        run(address=str(free_address()), wait=0.2)


@seeded
@given(topologies())
def test_generated_topologies_are_ones_that_a_host_could_send(topology):
    assert Topology.from_message(topology.to_message()) == topology
    assert [core.id for core in topology.cores] == list(range(len(topology.cores)))
    assert {core.node for core in topology.cores} <= set(topology.nodes)
    assert all(topology.distance(node, node) == 10 for node in topology.nodes)
    assert topology.usable_cores
    assert topology.schedulable_compute > 0


DEMANDING = read_schema(
    object_(
        rows=attr("list(object({a = set(number), b = tuple([bool, map(string)])}))", required=True),
        unsettable=attr("map(string)"),
        outer=specs.block(
            object_(pair=specs.block_set(object_(n=attr("any")), min_items=1, max_items=1)), required=True
        ),
        grid=specs.block_map(object_(free=specs.block_attrs("number", required=True)), "x", "y"),
        both=specs.array(attr("bool", "flag", required=True), specs.block_list(object_(), "mark", min_items=2)),
    )
)


@seeded
@given(bodies(DEMANDING, plainest(DEMANDING), kept={}))
def test_generated_configs_are_valid(body):
    assert encode_config(DEMANDING, body)


def test_sample_configs_are_valid_and_differ():
    base = plainest(DEMANDING)
    samples = [base, plainest(DEMANDING, full=True), *one_change_each(DEMANDING, base, kept={}, huge=True)]

    assert set(base) == {"rows", "outer", "flag", "mark"}
    assert len({encode_config(DEMANDING, body) for body in samples}) > 15
