"""The end of a run: the gate, the baseline and the files."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.output.baseline_file import save_baseline
from wireproof_conformance.engine.output.folder import FAILURES_FOLDER
from wireproof_conformance.engine.output.saved_failures import file_name, sealed_text
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports.baseline import Baseline
from wireproof_reports.files import write_report
from wireproof_reports.gate import decide
from wireproof_reports.model import LEFT_OUT, Level, Report, Result, Status
from wireproof_reports.saved_failure import SavedFailure
from wireproof_reports.summary import explanation

_FAILED_RUN = ("interrupted", "out-of-time", "not-judged", "target-gone")


def may_update_baseline(report: Report) -> bool:
    abandoned = any(part.target_gone for part in report.parts)
    return report.judged_any and not (report.cut_short or abandoned or any(case.error for case in report.cases))


def conclude(
    report: Report,
    options: CheckOptions,
    baseline: Baseline | None,
    failures: Mapping[str, SavedFailure],
    left_out: Callable[[str], bool],
    set_aside: Callable[[str], bool] = lambda key: False,
) -> Report:
    """An update keeps the baseline's entries for keys that were `left_out`. The gate ignores those `set_aside`."""
    if baseline and options.baseline and options.update_baseline and may_update_baseline(report):
        baseline = baseline.updated(report, left_out)
        save_baseline(baseline, options.baseline)
        set_aside = left_out
    gated = baseline and baseline.only(lambda key: not set_aside(key))
    gate = decide(report, gated, level=Level(options.level.upper()), require_complete=options.require_complete)
    results = [_saving(result, failures, options.out, report.wireproof_version) for result in report.results]
    report = report.model_copy(update={"gate": gate, "results": results})
    write_report(report, options.out)
    return report


def _saving(result: Result, failures: Mapping[str, SavedFailure], out: Path, version: str) -> Result:
    """The result, with the names of the files to which its failures were written."""
    if result.status is not Status.FAILED or result.failure is None:
        return result
    if result.cases:
        cases = [_saving(part, failures, out, version) for part in result.cases]
        first = next(part for part in cases if part.status is Status.FAILED)
        return result.model_copy(update={"cases": cases, "failure": first.failure})
    name = OutFolder(out).free_name(f"{FAILURES_FOLDER}/{file_name(result)}")
    saved = failures[result.key].model_copy(update={"result": result, "wireproof_version": version})
    OutFolder(out).write({name: sealed_text(saved)})
    return result.model_copy(update={"failure": result.failure.model_copy(update={"saved_as": str(out / name)})})


def require_a_verdict(report: Report) -> None:
    """Raises InputError for a run that could not check a target, or whose options left nothing to judge."""
    first_cases = {case.target: case for case in reversed(report.cases)}
    if absent := next((case for case in first_cases.values() if case.error), None):
        raise InputError(f"{absent.name}: {absent.error}")
    if not report.judged_any and not any(problem.kind in _FAILED_RUN for problem in report.gate.problems):
        raise InputError(nothing_judged(report.having(*Status)))


def nothing_judged(results: Sequence[Result]) -> str:
    first = min(results, key=lambda result: result.message == LEFT_OUT)
    return f"no requirement could be judged. {first.id} is {first.status}: {explanation(first)}"
