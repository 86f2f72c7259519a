"""A real driver plugin, written in Go, under the suite and under the reference host."""

import re
import subprocess
from pathlib import Path

import pytest

from interop.checking import check
from interop.containers.podman import running_podman
from interop.nomad.agent import agent_with
from interop.nomad.installs import PODMAN_PLUGIN
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.plumbing.documents import read_document
from wireproof_reference.nomad.host.core import Fate, HostCore
from wireproof_reference.nomad.host.driver import load_plugin
from wireproof_reports.model import Status, Verdict

CONFIG, JOB = "interop/nomad/podman.yaml", "interop/nomad/podman.nomad.hcl"


def podman():
    return str(PODMAN_PLUGIN.folder / "env/bin/nomad-driver-podman")


def shell_and_its_libraries():
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/sh"], text=True))
    return {f"usr{path.removeprefix('/usr')}": Path(path).resolve() for path in ("/bin/sh", *libraries)}


@pytest.mark.waits
def test_the_podman_plugin_runs_our_tasks_in_containers(tmp_path):
    with running_podman() as engine:
        engine.add_image("localhost/shell", shell_and_its_libraries())
        config = tmp_path / "agent.hcl"
        config.write_text(
            f'plugin "nomad-driver-podman" {{\n  config {{\n    socket_path = "unix://{engine.socket}"\n  }}\n}}\n'
        )

        report = check(
            "nomad",
            *("--exec", podman(), "--config", config, "--task", JOB, "--hazards"),
            *("--baseline", "interop/nomad/baselines/podman.yaml"),
            publish_as="nomad-driver-podman-0.5.2",
            implementation=("nomad-driver-podman", "0.5.2"),
        )

        assert engine.leftovers() == []
    assert report.verdict is Verdict.CONFORMANT
    assert report.gate.passed
    assert {report[f"NOM-TASK-0{number}"].status for number in (11, 13, 15, 28, 40)} == {Status.PASSED}
    # Whether NOM-TASK-021 fails too depends on the release of Podman.
    assert report["NOM-TASK-020"].failure.received == "SIGTERM"
    assert "task spec" in report["NOM-SCH-004"].message


def test_without_podman_or_a_task_it_passes_the_gate_as_partial():
    report = check("nomad", "--exec", podman(), "--config", CONFIG, "--only", "NOM-TASK-*")

    assert (report.verdict, report.gate.passed) == (Verdict.PARTIAL, True)
    assert report["NOM-TASK-001"].status is Status.PASSED
    assert report["NOM-TASK-003"].option == "--task"
    assert not report.having(Status.FAILED, Status.INCONCLUSIVE)


def test_the_agent_loads_it_too():
    with agent_with([podman()], {"socket_path": "unix://{home}/no-podman.sock"}) as agent:
        assert agent.fate(driver="podman") is Fate.OK


def test_the_reference_host_loads_it_and_takes_its_dropped_shutdown_for_a_clean_stop():
    host = HostCore(PRESETS["two-socket"], read_document(Path(__file__).with_name("podman.yaml")).data)

    load_plugin(host, [podman()])

    assert (host.fate, host.info.name, host.launches, host.kills) == (Fate.OK, "podman", 3, 0)
