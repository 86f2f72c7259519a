"""Decides which checks run, and turns how each one ended into its one result."""

import dataclasses
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from wireproof_conformance.engine.authoring.outcomes import Failed, Inconclusive, NotRun, TargetLost, Unsupported
from wireproof_conformance.engine.authoring.preparation import running_check
from wireproof_conformance.engine.authoring.requirements import MAY, Impact, Requirement
from wireproof_conformance.engine.authoring.suite import Session, Suite
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Use, command_line, given_flags
from wireproof_conformance.engine.options.secrets import hide_secrets
from wireproof_conformance.engine.targets.command import CommandTarget
from wireproof_conformance.engine.transcript import Entry
from wireproof_protos.errors import InputError, suggestion
from wireproof_reports.model import LEFT_OUT, Failure, Result, Status

INTERRUPTED = "The run was interrupted."
OUT_OF_TIME = "The run reached its deadline."
UNREACHED = "A fault in wireproof, not in the target, kept the run from reaching this check."
NOT_TRIED = "does not fit the check, and was not tried."


def selected_ids(suite: Suite, options: CheckOptions) -> frozenset[str]:
    return select([requirement.id for requirement in suite.catalogue], options, suite.name)


def select(ids: Sequence[str], options: CheckOptions, suite_name: str) -> frozenset[str]:
    def matching(flag: str, globs: list[str]) -> set[str]:
        found: set[str] = set()
        for glob in globs:
            if not (matches := {id_ for id_ in ids if fnmatchcase(id_.upper(), glob.upper())}):
                raise InputError(
                    f"{flag} {glob} matches no requirement.{suggestion(glob, ids)} "
                    f"`wireproof list requirements {suite_name}` shows the ids."
                )
            found |= matches
        return found

    selected = matching("--only", options.only or ["*"]) - matching("--skip", options.skip or [])
    if not selected:
        raise InputError("--only and --skip leave no requirement to check.")
    return frozenset(selected)


def unjudged(suite: Suite, requirement: Requirement, reason: str) -> Result:
    return Result(
        id=requirement.id,
        level=requirement.level,
        area=suite.area_of(requirement),
        text=requirement.text,
        status=Status.NOT_RUN,
        message=reason,
    )


@dataclasses.dataclass
class Observer:
    """Told of progress as the run goes."""

    started: Callable[[Requirement], None] = lambda requirement: None
    finished: Callable[[Result], None] = lambda result: None
    planned: Callable[[int], None] = lambda total: None
    """In a project: this many requirements will be judged, in all cases together."""
    entered: Callable[[str, int], None] = lambda case, done: None
    """In a project: a case begins, after this many requirements of the earlier ones."""


class Judge:
    def __init__(self, suite: Suite, session: Session, as_given: CheckOptions, observer: Observer) -> None:
        self.suite = suite
        self.session = session
        self.run = session.run
        self.selected = selected_ids(suite, as_given)
        self.on_exchange: Callable[[str, list[Entry]], None] = lambda requirement_id, entries: None
        self.unfinished = UNREACHED
        """The reason given for checks that the run did not reach."""
        self.stopped = False
        self._recording = threading.Lock()
        self._as_given = as_given
        self._observer = observer
        self._results: dict[str, Result] = {}
        self._gone: NotRun | None = None
        self._without_target: set[str] = set()
        self._charges = self.run.charges
        self._began = 0.0
        self._running = False
        hide_secrets(self.run.redactor, self.run.options)

    def settle(self, results: Mapping[str, Result]) -> None:
        """Take these from an earlier case. Their checks do not run again, and they block what builds on them."""
        self._results.update(results)

    def stop(self) -> None:
        """From another thread. How the running check ends from here on says nothing about the target."""
        with self._recording:
            self.stopped, self._charges = True, dict(self.run.charges)

    def is_settled(self, requirement: Requirement) -> bool:
        return requirement.id in self._results

    def begin(self, requirement: Requirement) -> None:
        """Raises the check's outcome if that is settled without running it."""
        self._observer.started(requirement)
        self._began = time.monotonic()
        self.run.requirement_id, self.run.remark = requirement.id, ""
        running_check.set(requirement.id)
        if requirement.id not in self.selected:
            raise NotRun(LEFT_OUT)
        if charged := self.run.charges.get(requirement.id):
            raise charged
        self._require_switches(requirement)
        self._require_foundations(requirement)
        self._require_target()
        self.run.transcript.start_exchange()
        self._running = True

    def finish(self, requirement: Requirement, error: BaseException | None) -> Result:
        if self._running:
            self._running = False
            unexplained = not isinstance(error, TargetLost) and not self.run.lost_during
            if unexplained and (death := self.run.target.died()):
                error = TargetLost(death)
            if isinstance(error, TargetLost):
                self.run.lost_during = requirement.id
        if error is None and requirement.id in self.run.counterexamples.keys() - self.run.revived:
            self.run.note(f"The stored counterexample of {requirement.id} {NOT_TRIED}")
        result = self._result(requirement, error, time.monotonic() - self._began)
        with self._recording:
            if not self.stopped:
                self._results[requirement.id] = result
                self.on_exchange(requirement.id, self.run.transcript.drain())
                self._observer.finished(result)
        return result

    def look_back(self) -> None:
        """After the last check: a running server that it lost has to come back too. A command could be restarted."""
        self.run.lost_during = self.run.lost_during or self.session.in_doubt_since()
        if self.run.lost_during and not self._gone and not isinstance(self.run.target, CommandTarget):
            self._revive()

    def results(self) -> list[Result]:
        """One for every requirement."""
        results = []
        for requirement in self.suite.requirements:
            result = self._results.get(requirement.id) or self._result(requirement, NotRun(self.unfinished))
            charged = self._charges.get(requirement.id)
            if charged and result.status is not Status.FAILED:
                if requirement.id in self.selected:
                    result = self._result(requirement, charged)
                else:
                    self.run.note(f"{requirement.id} was left out, but was seen to fail. {charged}")
            results.append(result.model_copy(update={"target_gone": requirement.id in self._without_target}))
        return results

    def _require_switches(self, requirement: Requirement) -> None:
        if requirement.launches and not isinstance(self.run.target, CommandTarget):
            raise NotRun("This check has to start the target itself.", option="--exec")
        missing = []
        if requirement.impact is not Impact.SAFE and not self.run.disposable:
            missing.append("--disposable")
        if requirement.impact is Impact.HAZARDOUS and not self.run.options.hazards:
            missing.append("--hazards")
        if missing:
            raise NotRun(f"This check {requirement.impact.value}.", option=" ".join(missing))

    def _require_foundations(self, requirement: Requirement) -> None:
        # A requirement that the user left out blocks nothing, or --only could not repeat one check.
        ran = self.selected & self._results.keys()
        for needed in (self._results[id_] for id_ in requirement.needs if id_ in ran):
            if needed.status is Status.UNSUPPORTED:
                raise Unsupported(f"It builds on {needed.id}, which does not apply. {needed.message}")
            if needed.status is Status.NOT_RUN:
                raise NotRun(needed.message, option=needed.option, blocked_by=needed.blocked_by)
            if needed.status is not Status.PASSED:
                state = "failed" if needed.status is Status.FAILED else "was inconclusive"
                raise NotRun(f"It builds on {needed.id}, which {state}.", blocked_by=needed.id)

    def _require_target(self) -> None:
        if not self._gone and (self.run.lost_during or self.run.target.died()):
            self._revive()
        if self._gone:
            self._without_target.add(self.run.requirement_id)
            raise self._gone

    def _revive(self) -> None:
        culprit, self.run.lost_during = self.run.lost_during, None
        if not culprit:
            self.run.note(f"The target died just before {self.run.requirement_id}: {self.run.target.died()}.")
        try:
            self.session.revive()
        except (InputError, TargetLost) as error:
            when = f"during {culprit}" if culprit else "between two checks"
            self._gone = NotRun(f"The target was lost {when} and did not come back.", blocked_by=culprit or "")
            self.run.note(f"{self._gone} {error}")
            self._without_target.update(filter(None, [culprit]))

    def _result(self, requirement: Requirement, error: BaseException | None, seconds: float = 0.0) -> Result:
        status, message, failure = Status.PASSED, self.run.remark, None
        if isinstance(error, Failed):
            message, failure = str(error), self._failure(requirement, error)
            status = Status.UNSUPPORTED if requirement.level is MAY else Status.FAILED
        elif isinstance(error, NotRun | Inconclusive | Unsupported):
            statuses = {
                NotRun: Status.NOT_RUN,
                Inconclusive: Status.INCONCLUSIVE,
                Unsupported: Status.UNSUPPORTED,
            }
            status, message = next(s for kind, s in statuses.items() if isinstance(error, kind)), str(error)
        elif error is not None:
            status, message = Status.INCONCLUSIVE, _own_fault(error)
        return unjudged(self.suite, requirement, self.run.redactor.text(message)).model_copy(
            update={
                "status": status,
                "option": error.option if isinstance(error, NotRun | Inconclusive) else "",
                "blocked_by": error.blocked_by if isinstance(error, NotRun) else "",
                "failure": failure,
                "seconds": round(seconds, 3),
            }
        )

    def _failure(self, requirement: Requirement, failed: Failed) -> Failure:
        redactor = self.run.redactor
        # The level stays, or a SHOULD would not fail the gate again.
        of_the_gate = [flag for flag in given_flags(self._as_given) if flag.use is Use.GATE and flag.name != "level"]
        defaults: dict[str, Any] = {flag.field: flag.default for flag in of_the_gate}
        alone = dataclasses.replace(dataclasses.replace(self._as_given, **defaults), only=[requirement.id])
        return Failure(
            subject=redactor.text(failed.subject),
            expected=redactor.text(failed.expected),
            received=redactor.text(failed.received),
            consequence=redactor.text(failed.consequence)
            or ("" if isinstance(failed, TargetLost) else requirement.consequence),
            exchange=redactor.steps(self.run.transcript.exchange() if failed.exchange is None else failed.exchange),
            counterexample=redactor.data(failed.counterexample, whole=True),
            repeat=redactor.text(command_line(self.suite.name, alone), limit=20_000),
        )


def _own_fault(error: BaseException) -> str:
    if isinstance(error, InputError):
        return f"It could not go on: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    place = f" in {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"A fault in wireproof, not in the target: {type(error).__name__}{place}: {error}. Please report it."
