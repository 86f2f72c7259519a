import contextlib
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from wireproof_protos.plumbing.atomic import replacing, write_atomically
from wireproof_reports.badge import render_badge
from wireproof_reports.files import (
    UnreadableReportError,
    load_report,
    render_json,
    report_schema,
    write_report,
)
from wireproof_reports.junit import render_junit
from wireproof_reports.markdown import render_job_summary, render_markdown
from wireproof_reports.terminal import print_report

HERE = Path(__file__).parent
STORED = sorted([*HERE.glob("samples/report*.json"), *HERE.parent.glob("published/*.json")])


def test_json_meets_its_schema_and_reads_back(report, tmp_path):
    write_report(report, tmp_path)
    data = json.loads((tmp_path / "report.json").read_text())

    jsonschema.validate(data, report_schema())
    assert (data["schema"], data["verdict"], data["seed"]) == ("wireproof.report/1", "nonconformant", 3)
    assert data["coverage"] == {"musts": 4, "judged": 2, "unsupported": 0}
    assert load_report(tmp_path) == report
    assert sorted(file.name for file in tmp_path.glob("[!.]*")) == [
        "badge.svg",
        "junit.xml",
        "report.html",
        "report.json",
        "report.md",
    ]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data | {"verdict": "fine"}, report_schema())


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_stored_report_opens_whole(path):
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old

    assert holds(json.loads(render_json(load_report(path))), json.loads(path.read_text()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<html>", "not JSON"),
        ("[]", "not a wireproof report"),
        ('{"schema": "wireproof.report/2"}', "from a newer wireproof"),
        ('{"schema": "wireproof.report/1"}', "suite: Field required"),
    ],
)
def test_anything_else_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)

    with pytest.raises(UnreadableReportError, match=message):
        load_report(tmp_path)


def test_junit_fails_exactly_what_fails_the_gate(report):
    suite = ElementTree.fromstring(render_junit(report)).find("testsuite")

    outcomes = {case.get("name")[:9]: [child.tag for child in case] for case in suite.iter("testcase")}

    assert [name for name, tags in outcomes.items() if tags == ["failure"]] == ["D-TAG-002"]
    assert [name for name, tags in outcomes.items() if not tags] == ["D-NET-001"]
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("7", "1", "5")
    assert "> a request" in suite.find("*/failure").text


def test_in_markdown_a_targets_text_stays_text(report):
    html = MarkdownIt().enable("table").render(render_markdown(report))

    assert html.startswith("<h1>demo: nonconformant</h1>")
    assert html.count("<tr>") == (1 + 3) + (1 + 7)
    assert [markup for markup in ("<script", "<img", "<a ", "\x1b") if markup in html] == []


def test_the_terminal_ends_on_the_verdict_and_how_to_judge_more(report):
    output = io.StringIO()

    print_report(report, Console(file=output))

    assert output.getvalue().startswith("FAILED D-TAG-002 (MUST)")
    for wanted in ("NONCONFORMANT  2 of 4 MUSTs judged", "--disposable would add 1 check", "D-TAG-002 blocks 1 check"):
        assert wanted in output.getvalue()


def test_a_badge_shows_the_verdict_beside_its_coverage(report):
    def texts(report):
        return [text.text for text in ElementTree.fromstring(render_badge(report)).findall(".//{*}text")]

    assert texts(report) == ["wireproof demo", "nonconformant, 2/4 MUSTs judged"]
    assert texts(report.model_copy(update={"interrupted": True}))[1].startswith("interrupted")


def test_cases_that_fail_alike_are_told_once(project):
    markdown = render_markdown(project)

    assert markdown.count("### D-TAG-002") == 1
    assert "| fine | conformant | 7 passed |" in markdown
    assert [(result.status, len(result.cases)) for result in project.results[:3]] == [
        ("passed", 3),
        ("passed", 3),
        ("not-run", 3),
    ]


def test_a_job_summary_stays_within_githubs_limit_and_says_what_it_left_out(report):
    failure = report["D-TAG-002"].failure.model_copy(update={"received": "🙂" * 2000})
    failed = [report["D-TAG-002"].model_copy(update={"id": f"D-{n}", "failure": failure}) for n in range(500)]

    text = render_job_summary(report.model_copy(update={"results": failed}))

    assert len(text.encode()) < 1024 * 1024
    assert text.endswith(f"{500 - text.count('### ')} more failures are in report.html.\n")


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(0o640)

    with contextlib.suppress(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]

    write_atomically(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


def test_published_reports_name_their_implementation_and_no_path_of_a_machine():
    for path in HERE.parent.glob("published/*.json"):
        assert re.findall(r"/(?:home|root|Users|work|opt|tmp)/[\w.-]+", path.read_text()) == [], path.name
        assert load_report(path).implementation.version, path.name
