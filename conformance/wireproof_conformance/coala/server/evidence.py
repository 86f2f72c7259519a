"""Reads the models of a run that has been played, and works out what they should have been."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wireproof_conformance.coala.server.stage import Operation, Phase
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.coala.session import CoalaSession
from wireproof_conformance.coala.specimens import Specimen, Tensors, difference, layout_failure, shapes
from wireproof_conformance.engine import Failed, Inconclusive, NotRun
from wireproof_protos.coala.models import Model


def model_in(session: CoalaSession, phase: Phase, operation: Operation) -> Model:
    if isinstance(model := operation.model, Model):
        return model
    expected = "a pickle of a whole module"
    failure = Failed(f"The model in {phase}", expected=expected, received=model, exchange=phase.exchange)
    raise session.run.blame("FL-PAY-001", failure)


def tensors_in(session: CoalaSession, training: Training, phase: Phase, rank: int = 0) -> Tensors:
    """With the names and shapes of the initial model's."""
    model = model_in(session, phase, phase.operations[rank])
    if shapes(model) != shapes(training.initial):
        failure = layout_failure(model, training.initial, f"in {phase}", phase.exchange)
        assert failure
        raise session.run.blame("FL-PAY-003", failure)
    return model.tensors


def expect_initial_model(session: CoalaSession, training: Training, phase: Phase) -> None:
    sent = training.initial.tensors
    for rank in range(len(phase.operations)):
        if found := difference(tensors_in(session, training, phase, rank), sent, sent):
            raise found.failure(f"in {phase}", "as given in Run", phase.exchange)


@dataclass(frozen=True)
class Aggregate:
    source: Phase
    carrier: Phase
    """The phase whose operations show it."""
    tensors: Tensors
    specimen: Specimen

    @property
    def inputs(self) -> list[Tensors]:
        return [upload.make_model().tensors for upload in self.source.uploads if upload.make_model]

    @property
    def sizes(self) -> list[int]:
        return [upload.size for upload in self.source.uploads]

    def weights(self, strategy: str) -> list[int]:
        return [1] * len(self.sizes) if strategy == "equal" else self.sizes

    def mismatch(self, weights: Sequence[int], names: Sequence[str]) -> Failed | None:
        """How it differs from the mean with these weights."""
        found = difference(self.tensors, self._mean(weights, names), names, self.specimen)
        if not found:
            return None
        failure = found.failure(f"in {self.carrier}", f"the mean of the uploads with weights {list(weights)}")
        subject, received = failure.subject, failure.received + self._diagnosis(names)
        return Failed(subject, expected=failure.expected, received=received, exchange=self.carrier.exchange)

    def expect_mean(self, weights: Sequence[int], names: Sequence[str]) -> None:
        if failure := self.mismatch(weights, names):
            raise failure

    def copied_from(self, names: Sequence[str]) -> int | None:
        """The rank of the upload whose tensors these are."""
        return next((rank for rank, each in enumerate(self.inputs) if not difference(self.tensors, each, names)), None)

    def _mean(self, weights: Sequence[int], names: Sequence[str]) -> Tensors:
        shares = [weight / sum(weights) for weight in weights]
        parts = list(zip(shares, self.inputs, strict=True))
        return {
            name: np.sum([share * each[name].astype(np.float64) for share, each in parts], axis=0) for name in names
        }

    def _diagnosis(self, names: Sequence[str]) -> str:
        if (rank := self.copied_from(names)) is not None:
            return f", as in the upload from {self.source.uploads[rank].header.client_id} alone"
        for meaning, weights in (("plain mean", self.weights("equal")), ("mean weighted by data_size", self.sizes)):
            if sum(weights) and not difference(self.tensors, self._mean(weights, names), names, self.specimen):
                return f", which is the {meaning}"
        return ""


def aggregates(session: CoalaSession, training: Training) -> list[Aggregate]:
    """Each one that was seen: in the next round's TRAIN, or else in the TEST of its own round."""
    found: list[Aggregate] = []
    specimen = training.author.specimen
    for source in training.trainings:
        later = training.phases[training.phases.index(source) + 1 :]
        carrier = next((phase for phase in later if phase.is_training), later[0] if later else None)
        if carrier is None:
            break
        if source.cut_short:
            raise session.run.blame("FL-UPL-002", left_early(source, carrier))
        tensors = tensors_in(session, training, carrier)
        # A TEST of the old model is the failure of FL-TEST-001.
        if carrier.is_training or not found or difference(tensors, found[-1].tensors, specimen.parameters):
            found.append(Aggregate(source, carrier, tensors, specimen))
    return found


def first_aggregate(session: CoalaSession, training: Training) -> Aggregate:
    if found := aggregates(session, training):
        return found[0]
    reason = "No operation carries an aggregate: with test_in_server, the server needs at least 2 rounds."
    raise NotRun(reason, option="--settings")


def left_early(phase: Phase, following: Phase | None) -> Failed:
    """Raises Inconclusive if the server may have had the right to."""
    if phase.may_have_timed_out:
        raise Inconclusive(f"The server's round_timeout may have ended {phase} before the last upload. Raise it.")
    return Failed(
        f"The server after uploads from {len(phase.uploads)} of the {len(phase.operations)} clients in {phase}",
        expected="the server to wait for the other uploads",
        received=str(following or "the end of the run"),
        exchange=following.exchange if following else None,
    )
