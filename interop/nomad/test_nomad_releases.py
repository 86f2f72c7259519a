"""The reference plugins under the oldest and the newest agent that send a topology, and under one that sends none."""

import os
import signal

import pytest

from interop.nomad.agent import REFERENCE, prepared_agent
from interop.nomad.installs import NOMAD, OLDEST_WITH_TOPOLOGY, WITHOUT_TOPOLOGY
from interop.nomad.jobs import Subject, eventually
from wireproof_reference.nomad.plugin.core import DEVICES_VARIABLE

PLUGINS = {
    "driver": [*REFERENCE, "--driver", "--transcript", "requests.jsonl"],
    "devices": REFERENCE,
}
BLOCKS = 'plugin "driver" {}\nplugin "devices" {\nconfig {\nvendor = "acme"\n}\n}'


def latest(agent, method):
    return [each for each in agent.requests() if each["method"] == method][-1]


@pytest.mark.parametrize("release", [WITHOUT_TOPOLOGY, OLDEST_WITH_TOPOLOGY, NOMAD], ids=lambda each: each.pins[0])
def test_a_task_with_a_core_and_a_device_runs_is_recovered_and_stops(release):
    with prepared_agent(PLUGINS, BLOCKS, release=release) as agent:
        agent.start()
        assert eventually(lambda: agent.devices() and agent.node()["Drivers"].get("wireproof", {}).get("Healthy"))
        assert agent.node()["Attributes"]["nomad.version"].startswith(release.pins[0])
        subject = Subject(agent, "acme", "wireproof", watch=0)
        # Without cgroups, the older agents have no cores to reserve.
        job = subject.running(cores=int(release is NOMAD))
        try:
            configured, task = latest(agent, "SetConfig"), latest(agent, "StartTask")["body"]["task"]

            assert ("Topology" in configured["body"]["nomad_config"]["driver"]) is (release is not WITHOUT_TOPOLOGY)
            assert job.probe.ask("devices") == task["device_env"][DEVICES_VARIABLE] == "node0-0"
            if release is NOMAD:
                assert job.probe.ask("cores") == task["resources"]["linux_resources"]["cpuset_cpus"] == "0"
            assert eventually(
                lambda: b'"RSS"' in (job.on_the_client("stats") or b"") and "acme" in str(agent.get("client/stats"))
            )

            os.kill(configured["process"], signal.SIGKILL)
            assert eventually(lambda: any(each["method"] == "RecoverTask" for each in agent.requests()))
            assert eventually(job.is_under_control)
            job.probe.ask("print", "recovered")
            assert eventually(lambda: "recovered-stderr" in job.logs())

            job.probe.exit(7)
            assert job.ends()
            assert (job.events("Terminated")[0]["ExitCode"], len(job.probe.pids)) == (7, 1)
        finally:
            job.probe.close()
