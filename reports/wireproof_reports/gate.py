"""Decides whether a run passes. A baseline changes this and never the verdict."""

from collections.abc import Iterator
from functools import partial

from wireproof_reports.baseline import Baseline
from wireproof_reports.model import Gate, Level, Problem, Report, Result, Status, key_of, split_key

_FIXED = "is a known failure but now passes; run with --update-baseline"
_GONE = ("lost the target, which did not come back", "could not be judged, because the target was lost")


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
    unexplained = []
    for result in report.results:
        for part in result.parts:
            known_key, waiver = baseline.known_key(part.key), baseline.waiver(part)
            if waiver or (known_key and part.status is Status.FAILED and not part.target_gone):
                if part.status is Status.FAILED:
                    known = baseline.known_failures.get(known_key or "")
                    excused[part.key] = (
                        f"Known failure: {known.reason}" if known and not waiver else f"Waived: {waiver}"
                    )
            # An entry for all cases is out of date only once none of them fails.
            elif known_key and (part if known_key == part.key else result).status is Status.PASSED:
                problems.append(Problem(id=part.id, case=part.case, kind="fixed", message=_FIXED))
            elif problem := _problem(part, baseline.passed_before(part), level, require_complete):
                problems.append(problem)
            elif part.level is Level.MUST and part.status.open and not part.held_back:
                unexplained.append(part)
    if not report.cut_short:
        problems += _not_judged(report, baseline, unexplained, {p.key for p in problems} | excused.keys())
    return Gate(problems=problems, excused=excused)


def _not_judged(report: Report, baseline: Baseline, musts: list[Result], settled: set[str]) -> Iterator[Problem]:
    """One cause is one problem: what builds on a failure stands or falls with that."""
    parts = {part.key: part for part in report.parts}
    targets = {case.name: case.target for case in report.cases}
    absent = {case.target for case in report.cases if case.error}
    settled = settled | {must.key for must in musts}
    for must in musts:
        places = (key_of(must.blocked_by, case) for case in (must.case, targets.get(must.case, "")))
        blocker = next((parts[key] for key in places if key in parts), None)
        if blocker and not blocker.target_gone and (blocker.key in settled or baseline.waiver(blocker)):
            continue
        if targets.get(must.case, must.case) not in absent:
            why = "could not be decided" if must.status is Status.INCONCLUSIVE else "could not be judged"
            why += f" because of {must.blocked_by}" if must.blocked_by else ""
            yield Problem(id=must.id, case=must.case, kind="not-judged", message=why)


def _run_problems(report: Report, baseline: Baseline) -> Iterator[Problem]:
    if report.interrupted:
        yield Problem(kind="interrupted", message="the run was interrupted")
    elif report.out_of_time:
        yield Problem(kind="out-of-time", message="the run reached its deadline; --deadline allows more time")
    elif not report.judged_any:
        yield Problem(kind="nothing-ran", message="no requirement was judged")
    for case in report.cases:
        if case.error:
            yield Problem(case=case.name, kind="could-not-run", message=f"could not run: {case.error}")
    ids = {result.id for result in report.results}
    for key in sorted(baseline.keys - ids - {part.key for part in report.parts}):
        requirement_id, name = split_key(key)
        where = "is not checked in such a case" if requirement_id in ids else f"not in the {report.suite} suite"
        message = f"is in the baseline but {where}; correct or remove it"
        yield Problem(id=requirement_id, case=name, kind="unknown-id", message=message)


def _problem(result: Result, passed_before: bool, level: Level, require_complete: bool) -> Problem | None:
    gated = result.level in (Level.MUST, level)
    problem = partial(Problem, id=result.id, case=result.case)
    if result.target_gone:
        return problem(kind="target-gone", message=_GONE[result.status is Status.NOT_RUN])
    if result.status is Status.FAILED and (gated or passed_before):
        return problem(kind="failure", message="passed in the baseline and now fails" if passed_before else "failed")
    if passed_before and result.status is not Status.PASSED:
        return problem(kind="lost-coverage", message=f"passed in the baseline and is now {result.status}")
    if require_complete and gated and result.status.open:
        return problem(kind="incomplete", message=f"is {result.status}, and --require-complete was given")
    return None
