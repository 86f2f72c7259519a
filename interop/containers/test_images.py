"""Each suite against a container: real programs where there is a small one, else our references."""

import json
import shlex
import signal
import sys
from pathlib import Path

import pytest

from interop.checking import ROOT
from interop.containers.installs import GO_FUNCTIONS, MATRIXCUBE
from interop.containers.podman import running_podman
from wireproof_conformance.engine.sockets import free_address, wait_for
from wireproof_reports.files import load_report
from wireproof_reports.model import Status

pytestmark = pytest.mark.xdist_group("containers")

FUNCTION, PROPHET, OURS, SHELL = (f"localhost/{name}" for name in ("function", "prophet", "ours", "shell"))
LIBRARIES = ["--image-mount=/usr:/usr"]
# Not the whole checkout: the environment may lie in it, within a folder that the image's user cannot enter.
SOURCES = [str(ROOT / name) for name in ("cli", "conformance", "protos", "reference", "reports", "simulator")]
PYTHON = [f"--image-mount={path}:{path}" for path in sorted({"/usr", sys.base_prefix, sys.prefix, *SOURCES})]


@pytest.fixture(scope="module")
def engine():
    function = GO_FUNCTIONS.folder / "function-patch-and-transform/function-patch-and-transform"
    with running_podman() as podman:
        podman.add_image(FUNCTION, {"function": function}, 'ENTRYPOINT ["/function"]')
        podman.add_image(PROPHET, {"server": MATRIXCUBE.folder / "server"}, 'ENTRYPOINT ["/server"]')
        podman.add_image(OURS, {}, f"ENTRYPOINT {json.dumps([sys.executable, '-m', 'wireproof', 'serve'])}")
        podman.add_image(SHELL, {}, 'ENTRYPOINT ["/bin/sh", "-c"]')
        yield podman


@pytest.fixture
def podman(engine):
    yield engine
    assert engine.leftovers() == []


@pytest.fixture
def check(podman, tmp_path):
    """Returns the exit status, and the report or else the message."""

    def run(suite, image, *options):
        with podman.wireproof("check", suite, "--image", image, *options, "--out", tmp_path) as process:
            output = process.communicate(timeout=900)[0]
        print(output)
        return process.returncode, output if process.returncode == 2 else load_report(tmp_path)

    return run


def ids(report, *statuses):
    return {result.id for result in report.having(*statuses)}


def test_a_real_function_fares_as_it_does_outside_a_container(check):
    files = GO_FUNCTIONS.folder / "function-patch-and-transform/source/example"

    status, report = check(
        "crossplane",
        FUNCTION,
        "--no-operations",
        "--xr",
        files / "xr.yaml",
        "--composition",
        files / "composition.yaml",
    )

    assert ids(report, Status.FAILED, Status.INCONCLUSIVE) == {"XFN-DES-006"}
    assert status == (not report.gate.passed)
    launches = {result.id for result in report.results if result.id.startswith(("XFN-CFG", "XFN-TLS", "XFN-LIFE-001"))}
    assert launches | {"XFN-CNV-005"} <= ids(report, Status.PASSED)
    assert report.target == FUNCTION
    assert any("Running Function" in log.output for log in report.logs)


def test_a_function_on_another_port_fails_the_default_port(check):
    image = f"{FUNCTION} --address :9000 --address {{address}}"

    status, report = check("crossplane", image, "--only=XFN-RPC-001", "--only=XFN-CFG-001", "--wait=5")

    assert (status, ids(report, Status.FAILED), ids(report, Status.PASSED)) == (1, {"XFN-CFG-001"}, {"XFN-RPC-001"})
    assert "0.0.0.0:9443 in its container" in report["XFN-CFG-001"].message


def test_the_real_prophet_keeps_its_state_and_has_a_follower(check, podman):
    server = f"{PROPHET} -address {{address}} -dir {{dir}}"
    step_down = f"podman --remote --url=unix://{podman.socket} kill --signal=USR1 {{container}}"
    only = ["--only=PRO-PER-*", "--only=PRO-CON-009", "--only=PRO-WAT-014"]

    status, report = check(
        "prophet", server, *LIBRARIES, *only, "--follower-exec", f"{server} -follow", "--step-down", step_down
    )

    assert (status, ids(report, Status.FAILED, Status.INCONCLUSIVE)) == (0, set())
    assert {"PRO-PER-001", "PRO-CON-009", "PRO-WAT-014"} <= ids(report, Status.PASSED)


@pytest.mark.parametrize("flags", ["--state-dir /state", ""])
def test_a_restart_keeps_what_is_on_disk_and_only_that(check, podman, tmp_path_factory, flags):
    state = tmp_path_factory.mktemp("state")
    state.chmod(0o777)
    entrypoint = json.dumps([sys.executable, "-m", "wireproof", "serve", "prophet"])
    podman.add_image("localhost/with-state", {"state": state}, f"ENTRYPOINT {entrypoint}")
    image = f"localhost/with-state --address 0.0.0.0:8081 {flags}"

    status, report = check("prophet", image, "--image-port=8081", *PYTHON, "--only=PRO-PER-*")

    assert {result[:7] for result in ids(report, Status.FAILED, Status.INCONCLUSIVE)} == (
        set() if flags else {"PRO-PER"}
    )
    assert status == (0 if flags else 1)
    # Each life has its own log.
    assert [log.output for log in report.logs] == ["listening on 0.0.0.0:8081\n"] * 2


@pytest.mark.parametrize(
    ("suite", "flags", "options"),
    [
        ("coala-tracker", "--address 0.0.0.0:12666", []),
        (
            "coala-client",
            "--address {address} --server-addr {server_addr} --upload-delay 0",
            ["--server-addr=127.0.0.1:0", "--input-shape=4", "--classes=2", "--only=FL-CLI-00*"],
        ),
        (
            "coala-server",
            "--address {address} --settings {settings} --tracker-addr {tracker_addr}",
            ["--tracker-addr=127.0.0.1:0", "--only=FL-RUN-00[1-3]", "--only=FL-AGG-00[1-3]", "--only=FL-REP-001"],
        ),
    ],
)
def test_the_coala_services_reach_the_suite(check, suite, flags, options):
    status, report = check(suite, f"{OURS} {suite} {flags}", *PYTHON, *options)

    assert (status, ids(report, Status.FAILED, Status.INCONCLUSIVE)) == (0, set())
    assert [r.id for r in report.having(Status.NOT_RUN) if not (r.message.startswith("Left out") or r.option)] == []
    assert len(ids(report, Status.PASSED)) >= 7
    assert suite != "coala-server" or report["FL-REP-001"].status is Status.PASSED


def test_a_container_that_cannot_serve_is_explained(check):
    echo = "echo error: $GREETING $PORT; exit 3"
    variables = ["--image-env=GREETING=hello", "--image-env=PORT={port}"]

    exits = check("prophet", shlex.join([SHELL, echo]), *LIBRARIES, *variables)
    floods = check("prophet", shlex.join([SHELL, "yes"]), *LIBRARIES, "--wait=1")
    lacks_its_program = check("prophet", SHELL)
    unknown = check("prophet", f"{free_address()}/no-such-image")

    assert [status for status, _ in (exits, floods, lacks_its_program, unknown)] == [2] * 4
    port = exits[1].split()[-1]
    assert f"exited with status 3 before it listened on 0.0.0.0:{port} in its container" in exits[1]
    assert f"It printed: error: hello {port}" in exits[1]
    assert "did not listen on 0.0.0.0:10001 in its container within 1 s" in floods[1]
    assert "the engine cannot start" in lacks_its_program[1]
    assert "cannot pull it" in unknown[1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_no_container_outlives_a_signal_and_its_port_is_on_loopback(podman, tmp_path, number):
    image = shlex.join([SHELL, "echo starting; sleep 600"])

    with podman.wireproof("check", "prophet", "--image", image, *LIBRARIES, "--out", tmp_path) as process:
        [running] = wait_for(lambda: [each for each in podman.containers() if each["State"] == "running"], 120, 0.1)
        published = podman.api.inspect_container(running["Id"])["HostConfig"]["PortBindings"]
        # Again and again, so that some arrive during the clean-up.
        wait_for(lambda: process.send_signal(number) or Path(tmp_path, "report.json").exists(), 3, 0.2)
        process.communicate(timeout=120)

    assert [binding["HostIp"] for binding in published["10001/tcp"]] == ["127.0.0.1"]
    assert process.returncode != 0
    if number is signal.SIGKILL:
        wait_for(lambda: not podman.leftovers(), 120, 0.2)
    else:
        report = load_report(tmp_path)
        assert report.interrupted
        assert [(log.output, log.ending) for log in report.logs] == [("starting\n", "stopped by wireproof")]


@pytest.mark.parametrize("suite", ["prophet", "coala-server"])
def test_an_engine_with_another_loopback_is_named_as_the_cause(podman, tmp_path, suite):
    arguments = ["check", suite, "--image", f"{SHELL} 'sleep 600' {{address}}", *LIBRARIES, "--out", tmp_path]

    with podman.wireproof(*arguments, beside_the_engine=False) as process:
        output = process.communicate(timeout=900)[0]

    assert (process.returncode, "but not on this loopback" in output) == (2, True), output
