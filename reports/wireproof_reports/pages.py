"""Self-contained HTML pages: one file each, and no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from wireproof_reports import summary
from wireproof_reports.model import Level, Report, Status
from wireproof_reports.timeline import State


@dataclass(frozen=True)
class Link:
    """One entry of an index page."""

    title: str
    href: str
    outcome: str
    """A verdict or a status, which sets the colour."""
    detail: str
    heading: str = "Reports"
    """Entries that follow each other share theirs."""
    picture: str = ""
    """Markup, to stand below it."""


@cache
def _environment() -> jinja2.Environment:
    def finalize(value: object) -> object:
        return summary.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    return jinja2.Environment(
        loader=jinja2.PackageLoader("wireproof_reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def render_html(report: Report) -> str:
    return render_page("report.html", report=report, summary=summary, Level=Level, Status=Status, State=State)


def render_index(title: str, introduction: str, links: Sequence[Link]) -> str:
    return render_page("index.html", title=title, introduction=introduction, links=links)
