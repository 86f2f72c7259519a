"""One case: its files, its functions, and the life that the checks read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from wireproof_conformance.composition import expected
from wireproof_conformance.composition.functions import REFERENCE, Functions
from wireproof_conformance.composition.inputs.cases import only_case
from wireproof_conformance.composition.inputs.scenario import load_scenario
from wireproof_conformance.composition.life.controller import FunctionLost
from wireproof_conformance.composition.life.life import Life
from wireproof_conformance.composition.life.made_up import is_made_up
from wireproof_conformance.composition.life.neighbours import Clash, Neighbourhood
from wireproof_conformance.composition.life.record import XR, Chapter, Reconcile, Theme
from wireproof_conformance.composition.life.timeline import timeline_of
from wireproof_conformance.composition.options import OBSERVED_OPTION, RESOURCES_OPTION, CompositionOptions
from wireproof_conformance.engine import Failed, NotRun, Run, Session, once
from wireproof_conformance.engine.authoring.outcomes import blocked_by
from wireproof_conformance.engine.options.input_files import input_files
from wireproof_protos.errors import InputError
from wireproof_reference.crossplane.apiserver.refusals import Ground, Refusal
from wireproof_reference.crossplane.caller.pipeline import Fault
from wireproof_reference.crossplane.objects import text
from wireproof_reports.summary import counted, some

RUNS = "XCO-PIP-001"
MOST_FINDINGS_SHOWN = 8

Played = TypeVar("Played")

_JUDGED_BY = {Ground.RULE: "XCO-API-003", Ground.METADATA: "XCO-API-004", Ground.SCOPE: "XCO-API-006"}


def requirement_for(key: str, refusal: Refusal) -> str:
    if key == XR and refusal.ground is not Ground.METADATA:
        return "XCO-API-001"
    return (
        "XCO-API-004"
        if refusal.keys[:1] == ("metadata",) and refusal.ground is not Ground.SCOPE
        else _JUDGED_BY.get(refusal.ground, "XCO-API-002")
    )


class CompositionSession(Session):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert isinstance(run.options, CompositionOptions)
        self.options = options = only_case(run.options)
        self.scenario = load_scenario(options)
        self.scenario.hide_secrets(run.redactor)
        self.expected = None
        if options.expect and options.update_expected:
            inputs = chain.from_iterable(input_files(replace(options, expect=None)).values())
            expected.require_replaceable(options.expect, inputs, self.scenario.example)
        elif options.expect and not options.expect.exists():
            raise InputError(f"--expect: there is no {options.expect}. Add --update-expected to write it.")
        elif options.expect:
            self.expected = expected.read_expected(options.expect)
        self._functions = Functions(run, options, self.scenario.steps)
        self.life = Life(run, self.scenario, self._functions)
        self.failed_in_deletion: list[str] = []
        self._lost = False

    def greet(self) -> None:
        self._functions.open()

    def close(self) -> None:
        self._functions.close()
        if not self.life.chapters:
            return
        run, end = self.run, self.life.creation.last
        run.timelines.append(timeline_of(self.life.chapters, self.failed_in_deletion))
        run.facts["composition"] = text(self.scenario.composition, "metadata", "name")
        resources, reconciles = len(end.after.resources), self.life.controller.reconciles
        run.facts["life"] = f"{counted(resources, 'resource')}, {counted(reconciles, 'reconcile')}"
        if made_up := self.made_up(end):
            run.facts["status made up"] = some(made_up)
        if end.not_found:
            run.note(f"No given object fits the requirement {some(list(end.not_found))}. {RESOURCES_OPTION} adds some.")
        if stood_in := [name for name, way in self._functions.ways.items() if way is REFERENCE]:
            run.note(f"wireproof's own function stood in for {some(stood_in)}.")
        if never := self.never_reached():
            run.note(f"Named in the pipeline but never composed, and so not judged: {some(never, 20)}.")

    def told(self, *themes: Theme) -> list[Chapter]:
        return self.while_functions_answer(lambda: self.life.told(*themes))

    def reconciles(self, *themes: Theme) -> Iterator[Reconcile]:
        return (record for chapter in self.told(*themes) for record in chapter)

    def while_functions_answer(self, play: Callable[[], Played]) -> Played:
        """A function that dies or hangs fails one requirement, and blocks the others."""
        if self._lost:
            raise blocked_by(RUNS)
        try:
            return play()
        except FunctionLost as lost:
            self._lost = True
            raise self.run.blame(RUNS, lost) from None

    @property
    def end(self) -> Reconcile:
        """The last reconcile of the creation, in which every resource is ready."""
        return self.told(Theme.CREATION)[0].last

    @property
    def ends(self) -> list[Reconcile]:
        """The states in which the XR would stay: once it is created, and after each update that the user gave."""
        return [chapter.last for chapter in self.told(Theme.CREATION, Theme.GIVEN_UPDATE)]

    @once
    def clashes(self) -> list[Clash]:
        self.require_a_whole_life()
        return self.while_functions_answer(lambda: list(Neighbourhood(self.scenario, self.life).clashes()))

    def made_up(self, record: Reconcile) -> list[str]:
        resources = record.before.resources.items()
        return [key for key, each in resources if not self.life.providers.is_known(key, each.applied)]

    def never_reached(self) -> list[str]:
        composed = {key for chapter in self.life.chapters for record in chapter for key in record.desired}
        return [key for key in dict.fromkeys(self.life.providers.reads.named) if key not in composed]

    def excuse(self, record: Reconcile) -> NotRun | None:
        """Why a reconcile that applied nothing may be no fault of the Composition."""
        if record.failure and record.failure.fault in (Fault.FATAL, Fault.RPC):
            if record.not_found:
                missing = some(list(record.not_found))
                return NotRun(f"After nothing was found for {missing}, {record.failure}.", option=RESOURCES_OPTION)
            if made_up := self.made_up(record):
                return NotRun(f"On a made-up status of {some(made_up)}, {record.failure}.", option=OBSERVED_OPTION)
        if not record.prepared and record.refusals and is_made_up(str(record.refusals[0][1].value)):
            return NotRun(f"On a made-up status, {record.refusals[0][1]}.", option=OBSERVED_OPTION)
        return None

    def require_sight_of_statuses(self, record: Reconcile) -> None:
        """A value that is left out may come from a status that neither a CRD nor the pipeline's text shows."""
        providers, resources = self.life.providers, record.before.resources
        blind = [key for key in self.made_up(record) if not providers.status_schema(resources[key].applied)]
        if blind and providers.reads.hidden and all(each.is_about_an_absent_value for _, each in record.refusals):
            key, refusal = record.refusals[0]
            reason = (
                f"{key or 'The XR'} is refused, perhaps only because wireproof lacks the real status of "
                f"{some(blind)}: {refusal}."
            )
            raise NotRun(reason, option=OBSERVED_OPTION)

    def require_a_whole_life(self, *, accepted: bool = False) -> None:
        """A check that found nothing has not passed if the life ended early. With `accepted`, a refusal ends it too."""
        for end in self.ends:
            if excuse := self.excuse(end):
                raise excuse
            if end.failure:
                raise blocked_by(RUNS)
            if end.refusals and (accepted or not end.applied):
                self.require_sight_of_statuses(end)
                raise blocked_by(requirement_for(*end.refusals[0]))

    def failure(
        self, record: Reconcile, subject: str, expected: str, findings: Sequence[str], consequence: str = ""
    ) -> Failed:
        """Also marks the reconcile on the timeline."""
        record.failed.append(self.run.requirement_id)
        return Failed(
            f"{subject}, {record.occasion}",
            expected=expected,
            received=listed(findings),
            exchange=record.entries,
            consequence=consequence,
        )


def listed(findings: Sequence[str], most: int = MOST_FINDINGS_SHOWN) -> str:
    distinct = [finding.rstrip(".") for finding in dict.fromkeys(findings)]
    return "; ".join(distinct[:most]) + (f"; and {len(distinct) - most} more" if distinct[most:] else "")
