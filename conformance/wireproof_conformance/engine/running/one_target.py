"""One conformance run, from its options to its report on disk."""

from collections.abc import Mapping

from pydantic import JsonValue

from wireproof_conformance.engine.authoring.suite import Suite
from wireproof_conformance.engine.judging.judge import Observer, selected_ids
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.output.baseline_file import load_baseline
from wireproof_conformance.engine.output.conclusion import conclude
from wireproof_conformance.engine.output.folder import clear, transcript_file
from wireproof_conformance.engine.running.examining import examine
from wireproof_conformance.engine.running.project import check_found
from wireproof_protos.plumbing import interrupts
from wireproof_reports.model import Report


@interrupts.held()
def check(
    suite: Suite,
    options: CheckOptions,
    observer: Observer | None = None,
    *,
    counterexamples: Mapping[str, JsonValue] | None = None,
) -> Report:
    """Run a suite and write its reports. Raises InputError if it cannot start."""
    if suite.cases.find:
        return check_found(suite, options, observer)
    clear(options.out)
    options.validate()
    baseline = None
    if options.baseline:
        baseline = load_baseline(options.baseline, suite.name, may_be_new=options.update_baseline)
        counterexamples = counterexamples or baseline.counterexamples()
    with transcript_file(options.out) as record:
        found = examine(suite, options, observer, record, options.end_of_run(), counterexamples=counterexamples or {})
    left_out = {requirement.id for requirement in suite.catalogue} - selected_ids(suite, options)
    return conclude(found.report, options, baseline, found.failures, left_out.__contains__)
