"""A real driver plugin, written in Go, under the suite and under the reference host."""

from pathlib import Path

from interop.checking import check
from interop.nomad.agent import agent_with
from interop.nomad.installs import PODMAN_PLUGIN
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.plumbing.documents import read_document
from wireproof_reference.nomad.host.core import Fate, HostCore
from wireproof_reference.nomad.host.driver import load_plugin
from wireproof_reports.model import Status, Verdict

CONFIG = "interop/nomad/podman.yaml"


def podman():
    return str(PODMAN_PLUGIN.folder / "env/bin/nomad-driver-podman")


def test_the_podman_plugin_fails_no_must():
    report = check(
        "nomad",
        *("--exec", podman(), "--config", CONFIG, "--hazards", "--baseline", "interop/nomad/baselines/podman.yaml"),
        publish_as="nomad-driver-podman-0.5.2",
        implementation=("nomad-driver-podman", "0.5.2"),
    )

    assert report.verdict is Verdict.CONFORMANT
    assert report.gate.passed
    assert {report[f"NOM-DRV-00{number}"].status for number in (1, 2, 3)} == {Status.PASSED}
    assert "task spec" in report["NOM-SCH-004"].message
    assert any("task life cycle" in note for note in report.notes)


def test_the_agent_loads_it_too():
    with agent_with([podman()], {"socket_path": "unix://{home}/no-podman.sock"}) as agent:
        assert agent.fate(driver="podman") is Fate.OK


def test_the_reference_host_loads_it_and_takes_its_dropped_shutdown_for_a_clean_stop():
    host = HostCore(PRESETS["two-socket"], read_document(Path(__file__).with_name("podman.yaml")).data)

    load_plugin(host, [podman()])

    assert (host.fate, host.info.name, host.launches, host.kills) == (Fate.OK, "podman", 3, 0)
