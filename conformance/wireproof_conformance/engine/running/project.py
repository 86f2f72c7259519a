"""Checks every case of a project, and gates them together with one report and one baseline."""

import contextlib
import dataclasses
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from wireproof_conformance.engine.authoring.suite import Suite
from wireproof_conformance.engine.judging.judge import (
    INTERRUPTED,
    OUT_OF_TIME,
    Observer,
    select,
    selected_ids,
    unjudged,
)
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Use, command_line, flags_of
from wireproof_conformance.engine.output.baseline_file import load_baseline
from wireproof_conformance.engine.output.conclusion import conclude
from wireproof_conformance.engine.output.folder import Recorder, clear, transcript_file
from wireproof_conformance.engine.running.examining import (
    Examination,
    blank_report,
    cut_short_by,
    examine,
    judging,
    logs_of,
)
from wireproof_conformance.engine.running.project_file import Project, ProjectCase, ProjectTarget, found_cases
from wireproof_conformance.engine.targets.shared import SharedTargets
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing import interrupts
from wireproof_protos.plumbing.masking import Masker
from wireproof_reports.baseline import Baseline
from wireproof_reports.cases import combine
from wireproof_reports.model import LEFT_OUT, Case, Report, Result, Status, key_of, split_key
from wireproof_reports.saved_failure import SavedFailure

DEFAULT_BASELINE = Path("wireproof-baseline.yaml")

OVERRIDES = [flag for flag in flags_of(CheckOptions).values() if flag.use in (Use.DATA, Use.GATE)]
"""What a command may set for a whole project."""


def gate_options(project: Project, overrides: Mapping[str, object]) -> CheckOptions:
    """The project's, with paths from here. `overrides` are fields of CheckOptions, as from the command line."""
    gate, baseline = project.gate, project.gate.baseline or DEFAULT_BASELINE
    in_use = gate.baseline or overrides.get("update_baseline") or (project.folder / baseline).exists()
    rooted = dataclasses.replace(
        gate, out=project.folder / gate.out, baseline=project.folder / baseline if in_use else None
    )
    return dataclasses.replace(rooted, **overrides)  # type: ignore[arg-type]


def chosen_targets(targets: Sequence[ProjectTarget], globs: Sequence[str]) -> list[ProjectTarget]:
    """With the cases that the globs match. The name of a target or a folder stands for all within it."""
    names = [case.name for target in targets for case in target.cases]
    wanted = set() if globs else set(names)
    for glob in globs:
        if not (
            found := {n for n in names if fnmatchcase(n, glob) or n == glob}
            or {n for n in names if n.startswith(f"{glob.rstrip('/')}/")}
        ):
            raise InputError(f"--case {glob} matches no case.{suggestion(glob, names)} --list-cases shows them.")
        wanted |= found
    narrowed = [dataclasses.replace(t, cases=[c for c in t.cases if c.name in wanted]) for t in targets]
    return [target for target in narrowed if target.cases]


@interrupts.held()
def check_project(
    project: Project,
    overrides: Mapping[str, object] | None = None,
    *,
    cases: Sequence[str] = (),
    observer: Observer | None = None,
) -> Report:
    """Run it and write its reports. Raises InputError if a file is bad, or if no target could be checked at all."""
    overrides = overrides or {}
    options = gate_options(project, overrides)
    clear(options.out)
    options.validate_times()
    for_every_case = [flag.field for flag in OVERRIDES if flag.use is Use.DATA and flag.field in overrides]
    shared = {name: overrides[name] for name in for_every_case}
    return _check_cases(project.targets, cases, options, shared, observer, project)


def check_found(suite: Suite, options: CheckOptions, observer: Observer | None) -> Report:
    """For a suite that finds its cases by itself."""
    clear(options.out)
    options.validate()
    return _check_cases([found_cases(suite, options)], options.chosen_cases, options, {}, observer, None)


def _check_cases(
    every_target: Sequence[ProjectTarget],
    cases: Sequence[str],
    options: CheckOptions,
    overrides: Mapping[str, object],
    observer: Observer | None,
    project: Project | None,
) -> Report:
    targets = chosen_targets(every_target, cases)
    suites = sorted({target.suite.name for target in every_target})
    baseline = None
    if options.baseline:
        baseline = load_baseline(options.baseline, "+".join(suites), may_be_new=options.update_baseline, project=True)
    ids = [requirement.id for target in targets for requirement in target.suite.catalogue]
    selected = select(ids, options, suites[0] if len(suites) == 1 else "")
    shared = {**overrides, "level": options.level}
    until = options.end_of_run(sum(len(target.cases) for target in targets))
    folder = project.folder if project else Path()
    elsewhere = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    with transcript_file(options.out) as record, contextlib.chdir(folder):
        run = _ProjectRun(selected, shared, baseline, record, observer or Observer(), elsewhere, until)
        run.observer.planned(sum(len(target.suite.catalogue) * len(target.cases) for target in targets))
        run.prepare(project, targets)
        with run.programs:
            for target in targets:
                run.check_target(target)
        report = combine(run.reports, run.parts)
        if not report.judged_any and (failed := next((case for case in report.cases if case.error), None)):
            raise InputError(": ".join(filter(None, (failed.name, failed.error))))

    notes = [run.secrets.text(note) for target in targets for note in target.notes]
    unchosen = _names(every_target) - _names(targets)
    if unchosen:
        total = sum(len(target.cases) for target in every_target)
        notes.insert(0, f"--case chose {len(report.cases)} of {total} cases. The others were not checked.")
    logs = [*report.logs, *logs_of(run.programs.targets.values(), run.secrets)]
    checked = report.target if project else run.secrets.text(options.target_text)
    report = report.model_copy(update={"target": checked, "notes": [*notes, *report.notes], "logs": logs})
    everything = {requirement.id for target in every_target for requirement in target.suite.catalogue}
    shown = {result.id for result in report.results if not result.cases or result.status is Status.FAILED}

    def set_aside(key: str) -> bool:
        # An entry for all cases may be about those that did not run.
        case = split_key(key)[1]
        return case in unchosen if case else bool(unchosen) and key in everything - shown

    def left_out(key: str) -> bool:
        return set_aside(key) or split_key(key)[0] in everything - selected

    return conclude(report, options, baseline, run.failures, left_out, set_aside)


def _names(targets: Sequence[ProjectTarget]) -> set[str]:
    return {name for target in targets for name in (target.name, *(case.name for case in target.cases))}


@dataclass
class _ProjectRun:
    selected: frozenset[str]
    overrides: dict[str, object]
    baseline: Baseline | None
    record: Recorder
    observer: Observer
    elsewhere: str
    """What a command needs in front to run in the project's folder."""
    until: float
    secrets: Masker = field(default_factory=Masker)
    """Of all cases, since a server can repeat in one what it was told in another."""
    programs: SharedTargets = field(default_factory=SharedTargets)
    reports: list[tuple[Case, Report]] = field(default_factory=list)
    parts: list[Result] = field(default_factory=list)
    failures: dict[str, SavedFailure] = field(default_factory=dict)
    stopped: str = ""
    """Why the remaining cases are not run."""

    def prepare(self, project: Project | None, targets: Sequence[ProjectTarget]) -> None:
        """Read every case's files before anything is started, so that a bad one costs no wait."""
        for target in targets:
            for case in (case for case in target.cases if not case.refusal):
                options = self._options(case)
                options.validate()
                try:
                    with judging(target.suite, options) as judge:
                        self.secrets.learn(judge.run.redactor)
                except InputError as error:
                    if target.suite.cases.find or not project:
                        continue  # It is refused again in its turn, and the others go on.
                    raise project.document.error(
                        case.keys, f"in {case.name}: {error}" if case.name else str(error)
                    ) from None

    def check_target(self, target: ProjectTarget) -> None:
        rules = target.suite.cases
        independent = {r.id for r in target.suite.catalogue if any(fnmatchcase(r.id, g) for g in rules.independent)}
        once: dict[str, Result] = {}
        settled: dict[str, Result] = {}
        own: list[Result] = []
        error = ""
        for case in target.cases:
            found, error = self._check_case(target, case, settled, error)
            results = {result.id: result for result in found.report.results}
            for result in results.values():
                if result.id in independent and result.id not in settled:
                    once[result.id] = self._named(result, target.name, found)
                    # What only this case kept from being judged gets another chance.
                    if not (result.message == LEFT_OUT or (result.blocked_by and result.blocked_by not in independent)):
                        settled[result.id] = result
                elif result.id not in independent or (result.status is Status.FAILED and result != settled[result.id]):
                    own.append(self._named(result, case.name, found))
        self.parts += [*once.values(), *_made_up_for(own, rules.other_inputs)]

    def _options(self, case: ProjectCase) -> CheckOptions:
        return dataclasses.replace(case.options, **self.overrides)  # type: ignore[arg-type]

    def _check_case(
        self, target: ProjectTarget, case: ProjectCase, settled: dict[str, Result], earlier_error: str
    ) -> tuple[Examination, str]:
        """Also returns why the target cannot be checked, which then holds for its remaining cases."""
        suite, options = target.suite, self._options(case)
        selected = self.selected & selected_ids(suite, options)
        self.observer.entered(case.name, sum(len(report.results) for _, report in self.reports))
        found, error = None, self.secrets.text(case.refusal)
        if selected - settled.keys() and not (self.stopped or earlier_error or error):
            try:
                found = examine(
                    suite,
                    dataclasses.replace(options, only=sorted(selected), skip=None),
                    self.observer,
                    lambda redactor, id_, entries: self.record(redactor, key_of(id_, case.name), entries),
                    self.until,
                    counterexamples=self.baseline.counterexamples(target.name, case.name) if self.baseline else {},
                    settled=settled,
                    secrets=self.secrets,
                    shared=self.programs,
                )
                if found.report.cut_short:
                    self.stopped = INTERRUPTED if found.report.interrupted else OUT_OF_TIME
            except InputError as refusal:
                error = self.secrets.text(str(refusal))
            except KeyboardInterrupt:
                self.stopped = INTERRUPTED
        if found is None:
            reason = self.stopped or f"The target could not be checked: {error or earlier_error}"
            results = [unjudged(suite, r, reason if r.id in selected else LEFT_OUT) for r in suite.requirements]
            report = blank_report(suite, options, self.secrets, results)
            found = Examination(report.model_copy(update=cut_short_by(self.stopped)), {})
        described = Case(
            name=case.name,
            target=case.name if suite.cases.find else target.name,
            suite=suite.name,
            command=self.elsewhere + self.secrets.text(command_line(suite.name, options), limit=20_000),
            facts=found.report.facts,
            error=error,
            seconds=found.report.seconds,
        )
        self.reports.append((described, found.report))
        return found, "" if suite.cases.find else error or earlier_error

    def _named(self, result: Result, case: str, found: Examination) -> Result:
        failure = result.failure and result.failure.model_copy(
            update={"repeat": self.elsewhere + result.failure.repeat}
        )
        named = result.model_copy(update={"case": case, "failure": failure})
        if result.id in found.failures:
            self.failures[named.key] = found.failures[result.id]
        return named


def _made_up_for(parts: Sequence[Result], other_inputs: Sequence[str]) -> list[Result]:
    """A case that is not of the kind that a requirement is about leaves no gap, if another case judged it."""
    judged = {part.id for part in parts if not part.status.open}
    status = {part.key: part.status for part in parts}

    def of_another_kind(part: Result) -> bool:
        blocker = status.get(key_of(part.blocked_by, part.case))
        return part.status is Status.NOT_RUN and (part.option in other_inputs or blocker is Status.UNSUPPORTED)

    return [
        part.model_copy(update={"status": Status.UNSUPPORTED, "option": "", "blocked_by": ""})
        if part.id in judged and of_another_kind(part)
        else part
        for part in parts
    ]
