"""A report as an SVG badge. As everywhere, the verdict stands beside its coverage."""

from wireproof_reports.model import Report, Verdict
from wireproof_reports.pages import render_page

_COLOURS = {Verdict.CONFORMANT: "#1a7f4b", Verdict.PARTIAL: "#9a6700", Verdict.NONCONFORMANT: "#c62828"}
_CHARACTER_WIDTH = 6.4
_PADDING = 6


def render_badge(report: Report) -> str:
    coverage = report.coverage
    state, colour = str(report.verdict), _COLOURS[report.verdict]
    if report.interrupted:
        state, colour = "interrupted", _COLOURS[Verdict.PARTIAL]
    elif not report.gate.passed and report.verdict is not Verdict.NONCONFORMANT:
        state, colour = f"{state}, gate failed", _COLOURS[Verdict.NONCONFORMANT]
    texts = [f"wireproof {report.suite}", f"{state}, {coverage.judged}/{coverage.musts} MUSTs judged"]
    widths = [round(len(text) * _CHARACTER_WIDTH) + 2 * _PADDING for text in texts]
    return render_page("badge.svg", texts=texts, widths=widths, colour=colour, padding=_PADDING) + "\n"
