"""A team's round: gate a project, record a baseline, replay a failure and compare runs."""

import json
import shlex
import signal
import sys
from pathlib import Path

import pytest

from conformance.tests.crossplane_functions import obedient, serving, write_example
from wireproof.main import main
from wireproof_protos.plumbing.out_folder import OutFolder


@pytest.fixture
def wireproof(tmp_path, monkeypatch, capsys):
    """Runs a command in this process. Returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["wireproof", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def project(wireproof):
    write_example(Path("example/good"))
    write_example(Path("example/bad"), does="drop-context")
    with serving(obedient) as address:
        text = f"suite: crossplane\naddress: {address}\nonly: XFN-CTX-001\nout: results\ncases: [example/*]\n"
        Path("wireproof.yaml").write_text(text)
        yield


def test_from_the_first_failure_to_its_fix(wireproof, project):
    status, output = wireproof("check")
    assert (status, "XFN-CTX-001 in example/bad: failed" in output) == (1, True)
    assert "| example/bad | nonconformant |" in Path("summary.md").read_text()
    assert "nonconformant" in Path("results/badge.svg").read_text()

    [command] = [line.split(None, 2)[2] for line in output.splitlines() if line.startswith("  replay")]
    status, output = wireproof(command)
    assert (status, output.splitlines()[-1]) == (1, "STILL FAILING XFN-CTX-001@example/bad as before")
    with serving(lambda request, response: None) as fixed:
        assert wireproof(f"{command} {fixed}") == (0, "FIXED XFN-CTX-001@example/bad passes on the saved inputs\n")

    assert wireproof("check --update-baseline --out known")[0] == 0
    write_example(Path("example/bad"))
    status, output = wireproof("check")
    assert (status, "is a known failure but now passes" in output) == (1, True)

    status, output = wireproof("report diff known results")
    assert (status, output.split()[:2]) == (0, ["FIXED", "XFN-CTX-001@example/bad"])
    status, output = wireproof("report diff results known/report.json --format json")
    assert (status, json.loads(output)["changes"][0]["kind"]) == (1, "regression")

    assert wireproof("report matrix before=known results --out both")[0] == 0
    assert "| Id | Level | Requirement | before | results |" in Path("both/matrix.md").read_text()


def test_listing_cases_prints_commands_that_work_and_leaves_the_report(wireproof, project):
    wireproof("check --case example/good")
    [line] = wireproof("check --list-cases --case '*bad'")[1].splitlines()

    assert Path("results/report.json").exists()
    assert wireproof(line.removeprefix("example/bad: wireproof "))[0] == 1


@pytest.mark.parametrize(
    ("arguments", "addition", "out", "cause"),
    [
        ("check", "timeuot: 3", "results", "wireproof.yaml:6: timeuot: unknown key"),
        ("check", "baseline: absent.yaml", "results", "Add --update-baseline to create it"),
        ("check --case example/god", "", "results", "Did you mean example/good"),
        ("check --seed many", "", "results", "--seed"),
        ("check --project absent.yaml", "", "wireproof-report", "absent.yaml: cannot read it"),
        ("check wireproof.yaml", "", "wireproof-report", "write --project wireproof.yaml"),
        ("check crosplane --out=mine", "", "mine", "Did you mean crossplane"),
        ("check crossplane --no-such-option --out mine", "", "mine", "No such option"),
        ("check crossplane --reference --defect chaty", "", "wireproof-report", "Did you mean chatty"),
    ],
)
def test_a_run_that_cannot_start_leaves_no_earlier_report(wireproof, project, arguments, addition, out, cause):
    Path("wireproof.yaml").write_text(Path("wireproof.yaml").read_text() + addition)
    names = ("report.json", "report.html", "report.md", "junit.xml", "badge.svg", "failures/A.json")
    OutFolder(Path(out)).write(dict.fromkeys(names, "earlier"))

    status, output = wireproof(arguments)

    assert (status, cause in output) == (2, True)
    assert list(Path(out).rglob("[!.]*.*")) == []


def test_the_last_words_of_a_target_that_does_not_start_give_no_orders_to_the_log(wireproof):
    Path("fn").write_text("#!/bin/sh\nprintf 'error \\033[2J ::add-mask::x ##[error]y <img src=x>'\n")
    Path("fn").chmod(0o755)

    status, output = wireproof("check crossplane --exec ./fn")

    assert (status, len(output.splitlines())) == (2, 1)
    assert r"error \x1b[2J : :add-mask::x ## [error]y" in output
    assert r"\<img src=x\>" in Path("summary.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("check", "there is no wireproof.yaml here"),
        ("replay a.json", "not a saved failure"),
        ("replay newer.json", "from a newer wireproof"),
        ("report diff a.json b.json", "Give two of one suite"),
        ("report diff a.json a.json --format pdf", "--format takes text, markdown, json"),
        ("report matrix a.json absent.json", "absent.json: cannot read it"),
    ],
)
def test_a_mistake_exits_with_2(wireproof, arguments, cause):
    for name in "ab":
        report = {"schema": "wireproof.report/1", "suite": name, "target": "t", "seed": 0, "results": []}
        Path(f"{name}.json").write_text(json.dumps(report))
    Path("newer.json").write_text('{"schema": "wireproof.failure/2"}')

    status, output = wireproof(arguments)

    assert (status, len(output.splitlines()), cause in output) == (2, 1, True)
