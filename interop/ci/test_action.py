"""action.yml under actionlint, and its checking step run as GitHub runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from interop.checking import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
EXAMPLE = re.search(r"```yaml\n(name: .*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)[1]


def test_the_manuals_workflow_uses_the_action_correctly(lint):
    local = re.sub(r"uses: \S+/wireproof@\S+", "uses: ./", EXAMPLE)

    assert lint(local) == ""
    assert 'input "argument" is not defined' in lint(local.replace("arguments:", "argument:"))
    assert 'property "verdicts" is not defined' in lint(local.replace("outputs.verdict", "outputs.verdicts"))


def test_the_steps_pass_as_those_of_a_workflow(lint):
    # actionlint reads only the inputs and outputs of an action.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": STEPS}
    workflow = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}, width=1000)

    assert lint(workflow) == ""
    assert "SC2086" in lint(re.sub(r'\\?"\$GITHUB_PATH\\?"', "$GITHUB_PATH", workflow))
    assert [step["id"] for step in STEPS if "${{" in step.get("run", "")] == []


@pytest.fixture
def step(tmp_path):
    """Returns the exit status, the outputs and the job's summary."""
    (tmp_path / "wireproof").mkdir()
    (tmp_path / "wireproof/env").symlink_to(sys.prefix)
    [check] = [step for step in STEPS if step.get("id") == "check"]
    [variable] = check["env"]

    def step(arguments):
        files = {name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        environment = os.environ | files | {"RUNNER_TEMP": tmp_path, variable: arguments}
        argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", check["run"]]
        status = subprocess.run(argv, cwd=tmp_path, env=environment).returncode
        found = re.findall(r"(\w+)<<(\w+)\n(.*?)\n\2\n", files["GITHUB_OUTPUT"].read_text(), re.DOTALL)
        return status, {name: value for name, _, value in found}, files["GITHUB_STEP_SUMMARY"].read_text()

    return step


def test_it_gates_a_project(step, tmp_path):
    (tmp_path / "wireproof.yaml").write_text("{suite: crossplane, reference: true, only: XFN-CTX-001, out: results}")

    status, outputs, summary = step("")

    assert (status, outputs) == (0, {"gate": "passed", "verdict": "partial", "report": str(tmp_path / "results")})
    assert "Gate: passed" in summary


def test_a_failure_fails_the_step_and_keeps_the_report(step):
    status, outputs, summary = step("crossplane --reference \\\n  --defect replaces-context\n--only 'XFN-CTX-00[1]'")

    assert (status, outputs["gate"], outputs["verdict"]) == (1, "failed", "nonconformant")
    assert Path(outputs["report"], "failures/XFN-CTX-001.json").exists()
    assert "### XFN-CTX-001" in summary


@pytest.mark.parametrize("arguments", ["$(touch ran) `touch ran`; touch ran", '"; touch ran; "', "x\ntouch ran", "'"])
def test_no_shell_reads_the_arguments(step, tmp_path, arguments):
    status, outputs, _ = step(arguments)

    assert (status, outputs) == (2, {"gate": "could-not-run"})
    assert not (tmp_path / "ran").exists()
