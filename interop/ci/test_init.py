"""The workflow that `wireproof init` writes for a mixed repository, under actionlint and with its steps run."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from cli.tests import folders
from interop.crossplane.installs import PYTHON_SDK, SOURCES, TYPESCRIPT_SDK
from wireproof_reports.files import load_report
from wireproof_reports.model import Status

BIN = Path(sys.executable).parent


def built_against_a_stand_in(program, module, package, *serve):
    """Go builds it for real, but the SDK's Serve only hands the process over to our reference."""
    words = ", ".join(f'"{word}"' for word in (BIN / "wireproof", "serve", *serve))
    sdk = f"""package sdk
import ("os"; "syscall")
func Serve() {{ argv := append([]string{{{words}}}, os.Args[1:]...); syscall.Exec(argv[0], argv, os.Environ()) }}
"""
    return program | {
        "go.mod": f"{program['go.mod']}replace {module} => ./sdk\n",
        "sdk/go.mod": f"module {module}\n",
        f"sdk/{package}/sdk.go": sdk,
    }


def test_the_workflow_of_a_mixed_repository_passes_the_linter_and_runs(lint, tmp_path):
    repository = tmp_path / "repository"
    go = built_against_a_stand_in(folders.GO_FUNCTION, "github.com/crossplane/function-sdk-go", ".", "crossplane")
    plugin = built_against_a_stand_in(folders.NOMAD_PLUGIN, "github.com/hashicorp/nomad", "plugins", "nomad")
    python = {"requirements.txt": "crossplane-function-sdk-python\n", "main.py": (SOURCES / "bucket.py").read_text()}
    typescript = {
        "package.json": '{"bin": "main.mjs", "dependencies": {"@crossplane-org/function-sdk-typescript": "0.7.0"}}',
        "main.mjs": (SOURCES / "bucket.mjs").read_text(),
    }
    programs = {"in go": go, "plugin": plugin, "python": python, "typescript": typescript}
    folders.write(repository, {".git/HEAD": "", "it's.yaml": folders.SCENARIO} | folders.compositions("acme-in-go"))
    for name, files in programs.items():
        folders.write(repository / name, files)

    subprocess.run([BIN / "wireproof", "init", repository], check=True)

    workflow = (repository / ".github/workflows/wireproof.yml").read_text()
    assert lint(workflow) == ""
    _install, *scripts = (
        step["run"] for step in yaml.safe_load(workflow)["jobs"]["wireproof"]["steps"] if "run" in step
    )
    # There is no network here, so what pip and npm would fetch was installed beforehand.
    (repository / ".wireproof-build").mkdir()
    (repository / ".wireproof-build/python").symlink_to(PYTHON_SDK.folder)
    (repository / "typescript/node_modules").symlink_to(TYPESCRIPT_SDK.folder / "node_modules")
    lines = [line for line in "\n".join(scripts).splitlines() if line.startswith(("go ", "wireproof "))]
    quick = {"XFN-RPC-001": 3, "NOM-HS-001": 1, "XCO-PIP-001": 1}
    script = "\n".join(lines).replace("wireproof check", " --only ".join(["wireproof check", *quick]))
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}

    subprocess.run(["bash", "-exc", script], cwd=repository, env=environment, check=True)

    report = load_report(repository / "wireproof-report")
    assert {id_: [part.status for part in report[id_].parts].count(Status.PASSED) for id_ in quick} == quick
    assert (repository / "wireproof-report/scenarios/it-s/summary.json").is_file()
