"""What must hold in every round. It is judged from the messages that reach and leave the server, with arithmetic of
its own."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wireproof_protos.coala.models import read_model
from wireproof_protos.coala.tensors import Array
from wireproof_protos.pb import coala as pb
from wireproof_simulator.kernel.hosting import Disk
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import Invariant, Violation
from wireproof_simulator.worlds.coala.aggregation import OwnAggregation
from wireproof_simulator.worlds.coala.rounds import RoundRecord

WEIGHTED_MEAN = Invariant(
    "aggregate-is-weighted-mean", "Each round's model is the weighted mean of the uploads that were accepted in it."
)
OWN_AGGREGATE = Invariant(
    "aggregate-is-functions-result",
    "The aggregation function gets just the uploads that were accepted in the round, and its result is the model.",
)
NO_STALE_UPLOAD = Invariant(
    "no-stale-upload-counts",
    "An upload is accepted only during the round that it was made for or, with fedbuff, up to max_staleness later.",
)
ONE_UPLOAD_EACH = Invariant(
    "one-upload-for-each-client", "No client has two uploads accepted in one round, or for one round."
)
MODEL_HANDED_ON = Invariant(
    "clients-get-latest-model", "Each round sends out the model that the one before it ended with."
)
TRACKER_HOLDS_ROUNDS = Invariant(
    "tracker-holds-every-round",
    "In the end the tracker's disk holds every finished round, with its accuracy.",
    "convergence",
)
ROUNDS_GO_ON = Invariant(
    "rounds-go-on", "Once faults have healed, rounds get uploads again and the run comes to its end.", "convergence"
)
OTHERS = (NO_STALE_UPLOAD, ONE_UPLOAD_EACH, MODEL_HANDED_ON, TRACKER_HOLDS_ROUNDS, ROUNDS_GO_ON)

_TOLERANCE = 1e-6
"""Of a tensor's largest value. Storing a mean as float32 is off by a sixteenth of that at most."""

Tensors = Mapping[str, Array]


class _Upload(NamedTuple):
    weight: int
    tensors: Tensors


def subject_of(round_: RoundRecord) -> str:
    return f"round {round_.round_id} of {round_.task_id}"


class RoundWatch:
    def __init__(
        self, simulation: Simulation, *, equal: bool, own: OwnAggregation | None, max_staleness: int | None
    ) -> None:
        self.aggregates = 0
        self.distance = 0.0
        """The most by which an own function's result has differed from the weighted mean, relative to that."""
        self._violate = simulation.violate
        self._equal = equal
        self._own = own
        self._model = b""
        self._uploads: dict[str, _Upload] = {}
        self._earlier: deque[tuple[Tensors, set[str]]] = deque(maxlen=max_staleness or 0)
        """The model of each recent round, the latest first, and who has uploaded for it."""
        self._in_time: set[str] = set()

    def run_began(self, model: bytes) -> None:
        self._model, self._uploads, self._in_time = model, {}, set()
        self._earlier.clear()

    def sent(self, round_: RoundRecord, request: Any) -> None:
        if request.model != self._model:
            self._violate(MODEL_HANDED_ON.name, subject_of(round_), "a client was sent a model other than the latest")

    def accepted(self, round_: RoundRecord, request: Any, name: str) -> None:
        subject, client, age = subject_of(round_), request.client_id, round_.round_id - request.round_id
        if request.task_id != round_.task_id or not 0 <= age <= len(self._earlier):
            made_for = f"round {request.round_id} of {request.task_id}"
            self._violate(NO_STALE_UPLOAD.name, subject, f"it accepted the upload that {name} made for {made_for}")
        base, uploaders = self._earlier[age - 1] if age else ({}, self._in_time)
        if client in self._uploads or client in uploaders:
            self._violate(ONE_UPLOAD_EACH.name, subject, f"it accepted a second upload from {name}")
        uploaders.add(client)
        tensors = read_model(request.content.data).tensors
        if age:
            latest = read_model(self._model).tensors
            changes = {key: np.subtract(tensors[key], base[key], dtype=np.float64) for key in tensors}
            tensors = {key: latest[key] + changes[key] / np.sqrt(1 + age) for key in tensors}
        self._uploads[client] = _Upload(1 if self._equal else request.content.data_size, tensors)

    def ended(self, round_: RoundRecord, model: bytes) -> None:
        previous, found = read_model(self._model).tensors, read_model(model).tensors
        uploads, self._uploads, self._model = self._uploads, {}, model
        self._earlier.appendleft((previous, self._in_time))
        self._in_time = set()
        self.aggregates += bool(uploads)
        mean = _weighted_mean(list(uploads.values())) if uploads else previous
        if not self._own:
            if difference := _difference(found, mean):
                problem = f"{difference} by the weighted mean of {len(uploads)} uploads"
                self._violate(WEIGHTED_MEAN.name, subject_of(round_), problem)
            return
        if uploads and (mismatch := _unlike(self._own, uploads)):
            self._violate(OWN_AGGREGATE.name, subject_of(round_), mismatch)
        if difference := _difference(found, {**previous, **(self._own.returned if uploads else {})}):
            self._violate(OWN_AGGREGATE.name, subject_of(round_), f"{difference} by {self._own.name}")
        gap, size = (_length({name: mean[name] - each * found[name] for name in mean}) for each in (1, 0))
        self.distance = max(self.distance, gap / (size or 1))


def missing_rounds(rounds: Sequence[RoundRecord], disk: Disk) -> Iterator[Violation]:
    rows = map(pb.RoundMetric.FromString, disk.get("rounds", {}).values())
    held = {(row.task_id, row.round_id): row.test_metric.get("accuracy") for row in rows}
    for round_ in rounds:
        key = round_.task_id, round_.round_id
        if key not in held:
            yield Violation(TRACKER_HOLDS_ROUNDS.name, subject_of(round_), "the tracker does not hold it")
        elif abs((held[key] or 0) - 100 * (round_.accuracy or 0)) > 0.001:
            yield Violation(TRACKER_HOLDS_ROUNDS.name, subject_of(round_), f"the tracker has the accuracy {held[key]}")


def _weighted_mean(uploads: Sequence[_Upload]) -> Tensors:
    weights = [upload.weight for upload in uploads]
    return {
        name: np.average(np.array([upload.tensors[name] for upload in uploads], np.float64), axis=0, weights=weights)
        for name in uploads[0].tensors
    }


def _difference(found: Tensors, wanted: Tensors) -> str | None:
    for name, values in wanted.items():
        errors = np.abs(found[name].astype(np.float64) - values)
        if not errors.max() <= _TOLERANCE * np.abs(values).max():
            place = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
            return f"{name}{list(place)} is {found[name][place]:.7g}, but {values[place]:.7g}"
    return None


def _unlike(own: OwnAggregation, uploads: Mapping[str, _Upload]) -> str | None:
    given, accepted = sorted(update.client_id for update in own.given), sorted(uploads)
    if given != accepted:
        return f"{own.name} got {len(given)} updates, which are not the {len(accepted)} uploads that were accepted"
    for update in own.given:
        upload = uploads[update.client_id]
        if update.weight != upload.weight or _difference(update.tensors, upload.tensors):
            return f"{own.name} got another weight or other tensors than {update.client_id} uploaded"
    return None


def _length(tensors: Tensors) -> float:
    return float(np.sqrt(sum(np.square(values, dtype=np.float64).sum() for values in tensors.values())))
