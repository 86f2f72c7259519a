"""One picture out of a report, to stand on an index page."""

from markupsafe import Markup

from wireproof_reports import plots, store_plots, sweep_text
from wireproof_reports.model import Report
from wireproof_reports.pages import render_page
from wireproof_reports.simulation import SimulationSummary
from wireproof_reports.sweep import SweepSummary
from wireproof_reports.time_axis import TimeAxis
from wireproof_reports.timeline import State


def timelines(report: Report, href: str) -> Markup:
    """`href` is the report's own page, which explains each failure."""
    return Markup(render_page("timelines.html", report=report, State=State).replace('href="#', f'href="{href}#'))


def stores(run: SimulationSummary) -> Markup:
    return Markup(render_page("stores.html", run=run, store_plots=store_plots, axis=TimeAxis.of(run)))


def charts(run: SimulationSummary, *titles: str) -> Markup:
    chosen = [next(chart for chart in run.charts if chart.title == title) for title in titles]
    return Markup(render_page("excerpts.html", charts=chosen, run=run, plots=plots, axis=TimeAxis.of(run), sweep=None))


def comparison(sweep: SweepSummary) -> Markup:
    return Markup(render_page("excerpts.html", charts=[], sweep=sweep, text=sweep_text))
