"""A target's text, or a stranger's report, stays text in every rendering."""

import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from wireproof_reports import diff, matrix
from wireproof_reports.badge import render_badge
from wireproof_reports.junit import render_junit
from wireproof_reports.markdown import render_job_summary, render_markdown
from wireproof_reports.model import Implementation
from wireproof_reports.pages import render_html
from wireproof_reports.terminal import print_report

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture(params=["report", "project"])
def hostile(request):
    return request.getfixturevalue(request.param)


def side_by_side(report):
    return [matrix.Column(Implementation(name=report.notes[0], version=report.notes[0]), report)]


def against_nothing(report):
    return diff.compare(report.model_copy(update={"results": []}), report)


def tags(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.extend([tag, *(name for name, _ in attributes)])
    parser.feed(html)
    return found


def test_in_html(hostile):
    for page, own_scripts in ((render_html(hostile), 1), (matrix.render_html(side_by_side(hostile)), 0)):
        assert "window.owned" in page
        assert (tags(page).count("script"), {"img", "onerror"} & set(tags(page))) == (own_scripts, set())
        assert CONTROLS.findall(page) == []


def test_in_markdown(hostile):
    for text in (
        render_markdown(hostile),
        render_job_summary(hostile),
        diff.render_markdown(against_nothing(hostile)),
        matrix.render_markdown(side_by_side(hostile)),
    ):
        assert "window.owned" in text
        assert {"script", "img", "a"} & set(tags(MarkdownIt().enable("table").render(text))) == set()
        assert CONTROLS.findall(text) == []


def test_in_xml(project):
    for text, own in (
        (
            render_junit(project),
            {"testsuites", "testsuite", "properties", "property", "testcase", "failure", "skipped"},
        ),
        (render_badge(project), {"svg", "title", "clipPath", "rect", "g", "text"}),
    ):
        assert "window.owned" in text
        assert {element.tag.rpartition("}")[2] for element in ElementTree.fromstring(text).iter()} == own


def test_in_a_terminal_or_a_log_at_any_width(hostile):
    outputs = [diff.render_text(against_nothing(hostile))]
    for width in (None, *range(58, 110, 3)):
        print_report(
            hostile, Console(file=(file := io.StringIO()), width=width, force_terminal=bool(width), color_system=None)
        )
        outputs.append(file.getvalue())

    for output in outputs:
        assert "window.owned" in output
        assert CONTROLS.findall(output) == []
        assert re.findall(r"^\s*::|##\w*\[", output, re.MULTILINE) == []
