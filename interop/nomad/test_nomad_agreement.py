"""Our verdict on a plugin against what the real agent does with it."""

import shlex
import sys

import pytest

from interop.checking import ROOT
from interop.nomad.agent import RECORDING, REFERENCE, agent_with
from interop.nomad.jobs import PATIENCE
from interop.nomad.subjects import shows_only_in_use
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.nomad import consequences
from wireproof_conformance.nomad.suite import SUITE
from wireproof_conformance.nomad.topologies import AWKWARD, PLAIN
from wireproof_protos.nomad.presets import PRESETS
from wireproof_reference.nomad.host.core import Fate, HostCore
from wireproof_reference.nomad.host.driver import load_plugin
from wireproof_reference.nomad.plugin.defects import DEFECTS
from wireproof_reports.model import Level, Status, Verdict

FATES = {
    consequences.ABORT: Fate.ABORT,
    consequences.CRASH: Fate.CRASH,
    consequences.HANG: Fate.HANG,
    consequences.SKIP: Fate.SKIP,
    consequences.DEAD: Fate.DEAD,
    consequences.tolerated(""): Fate.OK,
}
HANG_SECONDS = 15

# What it takes for a fault to show.
MACHINES = {"needs-distances": PRESETS["cloud-vm"], "indexes-by-node-id": AWKWARD}
CONFIGS = {"numbers-are-never-strings": {"share": 0.1}}

SPINNING = {"driver-fingerprint-ends": "Fingerprint"}
DRIVERS = {"task-schema-type-int", "no-task-schema", "no-task-events", *SPINNING}
TAKES_A_MINUTE = {"no-newline"}
MUSTS = [requirement.id for requirement in SUITE.requirements if requirement.level is Level.MUST]
LOADING_DEFECTS = [defect for defect in DEFECTS if not shows_only_in_use(defect)]
DEVICE_DEFECTS = [defect for defect in LOADING_DEFECTS if defect.name not in DRIVERS | TAKES_A_MINUTE]


def by_name(defects):
    return [pytest.param(defect, id=defect.name, marks=[pytest.mark.waits] * defect.slow) for defect in defects]


@pytest.mark.parametrize("defect", by_name(defect for defect in DEVICE_DEFECTS if set(defect.breaks) & set(MUSTS)))
def test_the_suite_and_the_host_foretell_what_the_agent_does_with_a_broken_must(defect, tmp_path):
    command, config = [*REFERENCE, "--defect", defect.name], CONFIGS.get(defect.name)
    options = SUITE.options(reference=True, defect=defect.name, only=list(defect.breaks), out=tmp_path)
    report = check(SUITE, options)
    [failed] = report.having(Status.FAILED)
    [foretold] = [fate for words, fate in FATES.items() if failed.failure.consequence.startswith(words)]

    with agent_with(command, config, machine=MACHINES.get(defect.name)) as agent:
        assert agent.fate(HANG_SECONDS if foretold is Fate.HANG else PATIENCE, lasting=PATIENCE) is foretold
    assert foretold is not Fate.OK
    assert report.verdict is Verdict.NONCONFORMANT

    # The reference host opens no stdio stream.
    if defect.name != "stdio-holds-the-only-worker":
        host = HostCore(MACHINES.get(defect.name, PLAIN), config, call_seconds=5 if defect.slow else 30)
        load_plugin(host, command, serve_seconds=5.0 if foretold is Fate.DEAD else 0.0)
        assert host.fate is foretold, host.reason


@pytest.mark.parametrize("defect", by_name(defect for defect in DEVICE_DEFECTS if not set(defect.breaks) & set(MUSTS)))
def test_the_agent_loads_a_plugin_that_breaks_only_a_should(defect):
    with agent_with([*REFERENCE, "--defect", defect.name], machine=PLAIN) as agent:
        assert agent.fate() is Fate.OK


@pytest.mark.parametrize(("name", "method"), SPINNING.items())
def test_the_agent_spins_on_a_driver_stream_that_ends(name, method):
    with agent_with([*REFERENCE, *RECORDING, "--defect", name]) as agent:
        assert wait_for(lambda: sum(request["method"] == method for request in agent.requests()) > 200, PATIENCE, 0.2)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("odd-line", Verdict.CONFORMANT),
        ("abstract-socket", Verdict.CONFORMANT),
        ("fixed-socket", Verdict.CONFORMANT),
        ("schemaless", Verdict.CONFORMANT),
        ("refuses-changes", Verdict.CONFORMANT),
        ("driver", Verdict.CONFORMANT),
        # Only the agent can evaluate its default.
        ("computed-default", Verdict.PARTIAL),
    ],
)
def test_an_unusual_plugin_that_the_agent_loads_fails_no_must(name, verdict, tmp_path):
    command = [sys.executable, str(ROOT / "conformance/tests/nomad_plugins.py"), name]

    with agent_with(command) as agent:
        assert agent.fate(driver="wireproof" * (name == "driver")) is Fate.OK
    report = check(SUITE, SUITE.options(command=shlex.join(command), only=MUSTS, out=tmp_path))

    assert [(result.id, result.message) for result in report.having(Status.FAILED)] == []
    assert report.verdict is verdict
