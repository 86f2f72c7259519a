"""Decides whether a run passes. A baseline changes this and never the verdict."""

from collections.abc import Iterator

from wireproof_reports.baseline import Baseline
from wireproof_reports.model import Gate, Level, Problem, Report, Result, Status


def decide(
    report: Report,
    baseline: Baseline | None = None,
    *,
    level: Level = Level.MUST,
    require_complete: bool = False,
) -> Gate:
    """`level` is the weakest one whose failures count."""
    baseline = baseline or Baseline(suite=report.suite)
    problems = list(_run_problems(report, baseline))
    excused = {}
    for result in report.results:
        known = baseline.known_failures.get(result.id)
        if result.status is Status.FAILED and (reason := _excuse(result.id, baseline)):
            excused[result.id] = reason
        elif result.id in baseline.waivers:
            continue
        elif known and result.status is Status.PASSED:
            message = "is a known failure but now passes; run with --update-baseline"
            problems.append(Problem(id=result.id, kind="fixed", message=message))
        elif problem := _problem(result, result.id in baseline.passed, level, require_complete):
            problems.append(problem)
    return Gate(problems=problems, excused=excused)


def _excuse(requirement_id: str, baseline: Baseline) -> str:
    if requirement_id in baseline.waivers:
        return f"Waived: {baseline.waivers[requirement_id]}"
    if requirement_id in baseline.known_failures:
        return f"Known failure: {baseline.known_failures[requirement_id].reason}"
    return ""


def _run_problems(report: Report, baseline: Baseline) -> Iterator[Problem]:
    if report.interrupted:
        yield Problem(kind="interrupted", message="the run was interrupted")
    elif not report.judged_any:
        yield Problem(kind="nothing-ran", message="no requirement was judged")
    ids = {result.id for result in report.results}
    for unknown in sorted({*baseline.passed, *baseline.known_failures, *baseline.waivers} - ids):
        message = f"is in the baseline but not in the {report.suite} suite; correct or remove it"
        yield Problem(id=unknown, kind="unknown-id", message=message)


def _problem(result: Result, passed_before: bool, level: Level, require_complete: bool) -> Problem | None:
    gated = result.level in (Level.MUST, level)
    if result.status is Status.FAILED and (gated or passed_before):
        message = "passed in the baseline and now fails" if passed_before else "failed"
        return Problem(id=result.id, kind="failure", message=message)
    if passed_before and result.status is not Status.PASSED:
        message = f"passed in the baseline and is now {result.status}"
        return Problem(id=result.id, kind="lost-coverage", message=message)
    if require_complete and gated and result.status.open:
        message = f"is {result.status}, and --require-complete was given"
        return Problem(id=result.id, kind="incomplete", message=message)
    return None
