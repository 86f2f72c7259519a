"""Folds the reports of a project's cases into one, in which every requirement still has exactly one result."""

from collections.abc import Iterable, Sequence

from wireproof_reports.model import Case, Report, Result, Status

# A pass in one case does not cover a case that was not judged. A case to which it does not apply takes nothing away.
_GRAVITY = (Status.FAILED, Status.INCONCLUSIVE, Status.NOT_RUN, Status.PASSED, Status.UNSUPPORTED)
MAX_LOGS = 60


def combine(runs: Sequence[tuple[Case, Report]], parts: Iterable[Result]) -> Report:
    """`parts` are the results, each with the name of its case."""
    by_id: dict[str, list[Result]] = {result.id: [] for _, report in runs for result in report.results}
    for part in parts:
        by_id[part.id].append(part)
    reports = [report for _, report in runs]
    first = reports[0]
    # The output of a process that ended by itself is what someone will look for.
    logs = sorted((log for report in reports for log in report.logs), key=lambda log: "wireproof" in log.ending)
    return first.model_copy(
        update={
            "suite": "+".join(sorted({report.suite for report in reports})),
            "title": _distinct((report.title for report in reports), ", "),
            "scope": _distinct((report.scope for report in reports), " "),
            "target": _distinct((report.target for report in reports), "; "),
            "seconds": round(sum(report.seconds for report in reports), 3),
            "interrupted": any(report.interrupted for report in reports),
            "out_of_time": any(report.out_of_time for report in reports),
            "facts": {name: v for name, v in first.facts.items() if all(r.facts.get(name) == v for r in reports)},
            "notes": _notes(runs),
            "cases": [case for case, _ in runs],
            "results": [_fold(results) for results in by_id.values()],
            "timelines": [t.model_copy(update={"case": case.name}) for case, report in runs for t in report.timelines],
            "logs": logs[:MAX_LOGS],
        }
    )


def _fold(parts: list[Result]) -> Result:
    gravest = min(parts, key=lambda part: _GRAVITY.index(part.status))
    if len(parts) == 1 and not gravest.case:
        return gravest
    seconds = round(sum(part.seconds for part in parts), 3)
    return gravest.model_copy(update={"case": "", "cases": parts, "seconds": seconds})


def _distinct(texts: Iterable[str], separator: str) -> str:
    return separator.join(dict.fromkeys(texts))


def _notes(runs: Sequence[tuple[Case, Report]]) -> list[str]:
    cases: dict[str, list[str]] = {}
    for case, report in runs:
        for note in report.notes:
            cases.setdefault(note, []).append(case.name)
    return [note if len(names) == len(runs) else f"{', '.join(names)}: {note}" for note, names in cases.items()]
