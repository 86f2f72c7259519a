"""One undisturbed run under given settings. Most checks read it, and the others compare their own run with it."""

import contextlib
from dataclasses import dataclass
from typing import Any

from wireproof_conformance.coala.server import knowledge as keys
from wireproof_conformance.coala.server.evidence import Aggregate, aggregates, first_aggregate
from wireproof_conformance.coala.server.knowledge import Knowledge
from wireproof_conformance.coala.server.stage import Phase
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.coala.session import CoalaSession
from wireproof_conformance.coala.specimens import difference
from wireproof_conformance.engine import Failed, NotRun
from wireproof_conformance.engine.authoring.outcomes import Outcome, blocked_by


@dataclass
class Survey:
    session: CoalaSession
    training: Training
    knowledge: Knowledge
    obstacle: Outcome | None = None
    """Why the run did not reach its end."""
    culprit: str = ""
    """The requirement that the obstacle, if it is a failure, breaks."""

    def completed(self) -> Training:
        """The run, for a check that needs all of it."""
        if self.obstacle is None:
            return self.training
        if isinstance(self.obstacle, Failed) and self.session.run.requirement_id != self.culprit:
            raise blocked_by(self.culprit)
        raise self.obstacle

    def started(self) -> Training:
        """The run, for a check that can judge whatever part of it took place."""
        if not self.training.trainings:
            self.completed()
        return self.training

    def aggregates(self) -> list[Aggregate]:
        """At least one."""
        return aggregates(self.session, self.started()) or [first_aggregate(self.session, self.completed())]

    def tests(self) -> list[Phase]:
        """Those that follow a training. There may be none only if the run is complete."""
        tests = [phase for phase in self.training.tests if phase.round_number >= 0]
        if not tests:
            self.completed()
        return tests

    def expect_same_aggregate(self, other: Training, number: int = 0, despite: str = "") -> None:
        theirs = aggregates(self.session, other)
        if len(self.aggregates()) <= number:
            raise NotRun(
                f"This check needs {number + 1} rounds whose aggregate an operation carries.", option="--settings"
            )
        if len(theirs) <= number:
            raise other.ended_too_soon()
        ours, specimen = self.aggregates()[number], other.author.specimen
        if found := difference(theirs[number].tensors, ours.tensors, specimen.parameters, specimen):
            meaning = f"as in an earlier run with the same uploads{despite and ', despite ' + despite}"
            raise found.failure(f"in {theirs[number].carrier}", meaning, theirs[number].carrier.exchange)

    def expect_same_ending(self, other: Training) -> None:
        """Play it out. It should have as many rounds, and Run should answer alike."""
        other.play_out()
        fewer = len(other.trainings) < len(self.training.trainings) and not other.stopped
        ours, theirs = self.training.reply, other.reply
        assert ours
        assert theirs
        excused = theirs.ok or theirs.response.code == "DEADLINE_EXCEEDED" or str(theirs) == str(ours)
        if fewer or not excused:
            raise other.ended_too_soon()

    def infer(self) -> None:
        training, inferred = self.training, self.knowledge.inferred
        if not training.trainings:
            return
        first = training.trainings[0]
        inferred[keys.PER_ROUND] = len(first.operations)
        inferred[keys.CLIENT_TRACK] = first.operations[0].request.config.track
        if training.reports.requests:
            inferred[keys.SERVER_TRACK] = True
        if len(first.operations) < len(training.roster):
            leading = list(range(len(first.operations)))
            inferred[keys.RANDOM] = any(phase.positions != leading for phase in training.trainings)
        if training.tests:
            inferred[keys.TEST_MODE], inferred[keys.TEST_ALL] = keys.IN_CLIENT, not training.phases[0].is_training
        if tested := [phase.round_number for phase in training.tests if phase.round_number >= 0]:
            inferred[keys.TEST_EVERY] = tested[0] + 1
        if self.obstacle is None:
            inferred[keys.ROUNDS] = 0 if training.stopped else len(training.trainings)
            if not training.stopped:
                inferred.setdefault(keys.TEST_MODE, keys.IN_SERVER)
        with contextlib.suppress(Outcome):
            inferred.update(_aggregation_of(self.aggregates()[0]))


def _aggregation_of(aggregate: Aggregate) -> dict[str, Any]:
    """The defaults, unless the aggregate is just what the other setting gives."""
    specimen, several = aggregate.specimen, len(aggregate.sizes) > 1
    plain = several and not aggregate.mismatch(aggregate.weights("equal"), specimen.parameters)
    copied = several and specimen.buffers and aggregate.copied_from(specimen.buffers) is not None
    return {keys.STRATEGY: "equal" if plain else "FedAvg", keys.CONTENT: "parameters" if copied else "all"}
