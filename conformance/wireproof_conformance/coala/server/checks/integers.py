"""Integer buffers in the aggregate: counters, which differ between clients, and tables of indices, which do not."""

import random
from dataclasses import dataclass

import numpy as np

from wireproof_conformance.coala.server.checks.marks import has_own_run
from wireproof_conformance.coala.server.checks.payloads import require_dense_models
from wireproof_conformance.coala.server.evidence import Aggregate, first_aggregate, model_in
from wireproof_conformance.coala.server.knowledge import CONTENT, STRATEGY
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.uploads import Habits
from wireproof_conformance.coala.specimens import Difference, Specimen
from wireproof_conformance.engine import MUST, SHOULD, Unsupported
from wireproof_protos.coala.models import Model, read_model

COUNTER, POSITIONS = "num_batches_tracked", "position_ids"
SEQUENCE_LENGTH = 512
"""BERT's."""


@dataclass(frozen=True)
class _Counting(Specimen):
    def filled(self, source: random.Random, scale: float = 1.0) -> Model:
        model = super().filled(source, scale)
        counters = {name: np.array(source.randrange(10_000)) for name in model.buffers if name.endswith(COUNTER)}
        return read_model(model.with_tensors(counters))


def _aggregate(session: ServerSession) -> Aggregate:
    if session.custom:
        raise Unsupported("The server has its own aggregation rule.")
    session.require_several_clients()
    require_dense_models(session)
    template = Specimen.dense(session.options, more_buffers={POSITIONS: np.arange(SEQUENCE_LENGTH)}).template
    # As many samples as MNIST has: a position times their sum is then too large for a float32 to hold exactly.
    habits = Habits(specimen=_Counting(template), first_sizes=lambda rank: 60_001 + 2_000 * rank)
    with session.training(habits) as training:
        session.survey.expect_same_ending(training)
    return first_aggregate(session, training)


def _named(aggregate: Aggregate, suffix: str) -> str:
    return next(name for name in aggregate.tensors if name.endswith(suffix))


@has_own_run(
    "FL-AGG-011",
    MUST,
    "An integer buffer is left as it was, or each element lies between the least and the greatest uploaded.",
    last=True,
    consequence="A table of indices that all clients agree on, such as a transformer's positions, is silently altered.",
)
def test_integers_stay_in_range(session: ServerSession) -> None:
    aggregate = _aggregate(session)
    before = model_in(session, aggregate.source, aggregate.source.operations[0]).tensors
    for name in (_named(aggregate, POSITIONS), _named(aggregate, COUNTER)):
        uploaded, found = np.array([each[name] for each in aggregate.inputs]), aggregate.tensors[name]
        if np.array_equal(found, before[name]):  # A server may leave integers as they were.
            continue
        nearest = np.clip(found, uploaded.min(axis=0), uploaded.max(axis=0))
        for place in np.argwhere(found != nearest)[:1]:
            wrong = Difference(f"{name}{place.tolist()}", float(found[tuple(place)]), float(nearest[tuple(place)]))
            raise wrong.failure(
                f"in {aggregate.carrier}",
                "or another value within the range of the uploads",
                aggregate.carrier.exchange,
            )


@has_own_run(
    "FL-AGG-012",
    SHOULD,
    "With aggregation_content `all`, an integer buffer is within 1 of the mean of the uploads.",
    last=True,
    consequence="Batch normalisation without momentum weights its statistics by the wrong count of batches.",
)
def test_integers_are_averaged(session: ServerSession) -> None:
    session.require({CONTENT: "all"})
    aggregate = _aggregate(session)
    name, weights = _named(aggregate, COUNTER), aggregate.weights(session.knowledge.get(STRATEGY))
    mean = float(np.average([each[name] for each in aggregate.inputs], weights=weights))
    if abs((found := float(aggregate.tensors[name])) - mean) > 1.01:
        meaning = f"the mean of the uploads with weights {weights}"
        raise Difference(name, found, mean).failure(f"in {aggregate.carrier}", meaning, aggregate.carrier.exchange)
