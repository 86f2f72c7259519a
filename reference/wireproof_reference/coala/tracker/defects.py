"""Mistakes that the author of a tracker could really make. Upstream makes several of them."""

from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf.message import Message

from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Failure
from wireproof_reference.coala.mistakes import RefusesOverGrpc, as_is
from wireproof_reference.coala.tracker.core import TrackerCore
from wireproof_reference.coala.unary import Caller, Refusal
from wireproof_reference.core import Send, Tables
from wireproof_reference.defects import Defects
from wireproof_reference.panics import panic

DEFECTS: Defects[type[TrackerCore]] = Defects("coala-tracker")
defect = DEFECTS.marker(as_is)


@defect("success-as-unknown", "FL-WIRE-001")
class SuccessAsUnknown(TrackerCore):
    """Stores a round metric, but leaves its status at the SC_UNKNOWN that it starts with."""

    def accept(self, caller: Caller, response: Message | None = None) -> None:
        if caller.method.name == "TrackRoundMetric":
            self.refuse(caller, Refusal("", pb.SC_UNKNOWN))
        else:
            super().accept(caller, response)


@defect("crashes-on-junk", "FL-WIRE-003")
class CrashesOnJunk(TrackerCore):
    """Takes for granted that a configuration is JSON."""

    def track_task(self, task: pb.TaskMetric) -> None:
        try:
            super().track_task(task)
        except Refusal as refusal:
            panic(refusal)


@defect("refuses-new-tasks", "FL-TRK-001")
class RefusesNewTasks(TrackerCore):
    """Treats TrackTaskMetric as an update of a task that must exist."""

    def track_task(self, task: pb.TaskMetric) -> None:
        if task.task_id not in self.tasks:
            raise Refusal("no such task", pb.SC_NOT_FOUND)


@defect("repeated-task-raises", "FL-TRK-003")
class RepeatedTaskRaises(TrackerCore):
    """Lets the database's error about a repeated key escape from the handler."""

    def dispatch(self, caller: Caller, request: Message) -> None:
        if isinstance(request, pb.TrackTaskMetricRequest) and request.task_metric.task_id in self.tasks:
            self.emit(Send(caller.peer, Failure(caller.call_id, "UNKNOWN", "UNIQUE constraint failed: task_id")))
        else:
            super().dispatch(caller, request)


@defect("loses-rounds", "FL-TRK-004")
class LosesRounds(TrackerCore):
    """Swallows the error of an insert that can never succeed, as COALA does."""

    def put_round(self, metric: pb.RoundMetric) -> None:
        pass


@defect("swaps-sizes", "FL-TRK-005")
class SwapsSizes(TrackerCore):
    """Has the columns for a round's upload and download sizes the wrong way round."""

    def put_round(self, metric: pb.RoundMetric) -> None:
        metric.train_upload_size, metric.train_download_size = metric.train_download_size, metric.train_upload_size
        super().put_round(metric)


@defect("empty-list-finds-no-rounds", "FL-TRK-006")
class EmptyListFindsNoRounds(TrackerCore):
    """Always filters by the listed rounds, even when none are listed."""

    def respond(self, request: Message) -> Message | None:
        if isinstance(request, pb.GetRoundMetricsRequest) and not request.rounds:
            return pb.GetRoundMetricsResponse(task_id=request.task_id)
        return super().respond(request)


@defect("stores-first-of-batch", "FL-TRK-007")
class StoresFirstOfBatch(TrackerCore):
    """Returns from inside the loop over a batch."""

    def track_clients(self, metrics: Sequence[pb.ClientMetric]) -> None:
        super().track_clients(metrics[:1])


@defect("ignores-client-list", "FL-TRK-008")
class IgnoresClientList(TrackerCore):
    """Returns all of a round's clients, whichever were asked for."""

    def find_clients(self, task_id: str, round_id: int, wanted: Sequence[str] = ()) -> list[pb.ClientMetric]:
        return super().find_clients(task_id, round_id)


@defect("matches-task-prefix", "FL-TRK-009")
class MatchesTaskPrefix(TrackerCore):
    """Scans its keys by prefix, and so also finds the rounds of tasks whose ids begin alike."""

    def find_rounds(self, task_id: str, wanted: Sequence[int] = ()) -> list[pb.RoundMetric]:
        find = super().find_rounds
        found = [row for task in self.rounds if task.startswith(task_id) for row in find(task, wanted)]
        return sorted(found, key=lambda row: row.round_id)


@defect("no-primary-key", "FL-TRK-010")
class NoPrimaryKey(TrackerCore):
    """Its table of rounds has no key, so a repeated write adds a row."""

    _repeats: tuple[pb.RoundMetric, ...] = ()

    def track_round(self, metric: pb.RoundMetric) -> None:
        if metric.round_id in self.rounds.get(metric.task_id, {}):
            self._repeats += (metric,)
        super().track_round(metric)

    def find_rounds(self, task_id: str, wanted: Sequence[int] = ()) -> list[pb.RoundMetric]:
        repeats = [row for row in self._repeats if row.task_id == task_id and (not wanted or row.round_id in wanted)]
        return sorted([*super().find_rounds(task_id, wanted), *repeats], key=lambda row: row.round_id)


@defect("stops-short-of-rounds", "FL-TRK-018")
class StopsShortOfRounds(TrackerCore):
    """Lists no multiple of the interval that is past `rounds`."""

    def marks(self, rounds: int, interval: int) -> range:
        return super().marks(rounds, interval)[: rounds // interval]


@defect("includes-own-round", "FL-TRK-019")
class IncludesOwnRound(TrackerCore):
    """Sums the rounds up to and including each entry, not those below it."""

    def times(self, task_id: str, marks: Iterable[int]) -> list[pb.TrainTestTime]:
        entries = super().times(task_id, (mark + 1 for mark in marks))
        return [pb.TrainTestTime(round_id=entry.round_id - 1, time=entry.time) for entry in entries]


@defect("refuses-over-grpc", "FL-WIRE-004")
class RaisesRefusals(RefusesOverGrpc, TrackerCore):
    """Lets every refusal escape from the handler as an exception."""


@defect("last-write-wins", "FL-TRK-011")
class LastWriteWins(TrackerCore):
    """Replaces a round that is written again."""

    def track_round(self, metric: pb.RoundMetric) -> None:
        self.rounds.get(metric.task_id, {}).pop(metric.round_id, None)
        super().track_round(metric)


@defect("no-negative-rounds", "FL-TRK-022")
class NoNegativeRounds(TrackerCore):
    """Takes round -1, the test before training, for a mistake."""

    def track_round(self, metric: pb.RoundMetric) -> None:
        if metric.round_id < 0:
            raise Refusal("round_id must not be negative")
        super().track_round(metric)


@defect("refuses-empty-batch", "FL-TRK-014")
class RefusesEmptyBatch(TrackerCore):
    """Builds an INSERT with no values for an empty batch."""

    def track_clients(self, metrics: Sequence[pb.ClientMetric]) -> None:
        if not metrics:
            raise Refusal("incomplete input", pb.SC_UNKNOWN)
        super().track_clients(metrics)


@defect("no-times-for-unknown-task", "FL-TRK-020")
class NoTimesForUnknownTask(TrackerCore):
    """Fails on the NULL that is the sum of no rows."""

    def times(self, task_id: str, marks: Iterable[int]) -> list[pb.TrainTestTime]:
        if task_id not in self.rounds:
            raise Refusal("the sum is NULL", pb.SC_UNKNOWN)
        return super().times(task_id, marks)


@defect("zero-interval-as-one", "FL-TRK-021")
class ZeroIntervalAsOne(TrackerCore):
    """Reads an interval of 0 as unset."""

    def marks(self, rounds: int, interval: int) -> range:
        return super().marks(rounds, interval or 1)


@defect("repeat-spoils-batch", "FL-TRK-012")
class RepeatSpoilsBatch(TrackerCore):
    """Inserts a batch in one statement, and swallows the error about a repeated key, as EasyFL does."""

    def track_clients(self, metrics: Sequence[pb.ClientMetric]) -> None:
        if not any(self.find_clients(each.task_id, each.round_id, [each.client_id]) for each in metrics):
            super().track_clients(metrics)


@defect("needs-registered-task", "FL-TRK-013")
class NeedsRegisteredTask(TrackerCore):
    """Its table of rounds has a foreign key to that of tasks."""

    def track_round(self, metric: pb.RoundMetric) -> None:
        if metric.task_id not in self.tasks:
            raise Refusal("FOREIGN KEY constraint failed", pb.SC_NOT_FOUND)
        super().track_round(metric)


@defect("unknown-task-not-found", "FL-TRK-015")
class UnknownTaskNotFound(TrackerCore):
    """Refuses to read the rounds of a task that it has never heard of."""

    def respond(self, request: Message) -> Message | None:
        if isinstance(request, pb.GetRoundMetricsRequest) and request.task_id not in (*self.tasks, *self.rounds):
            raise Refusal("no such task", pb.SC_NOT_FOUND)
        return super().respond(request)


@defect("swaps-training-sizes", "FL-TRK-016")
class SwapsTrainingSizes(TrackerCore):
    """Passes the sizes of TrackClientTrainMetric on by position, in the wrong order."""

    def training_row(self, request: pb.TrackClientTrainMetricRequest) -> pb.ClientMetric:
        row = super().training_row(request)
        row.train_upload_size, row.train_download_size = row.train_download_size, row.train_upload_size
        return row


@defect("test-replaces-row", "FL-TRK-017")
class TestReplacesRow(TrackerCore):
    """Stores a test metric with INSERT OR REPLACE, which empties the columns of the training."""

    def track_test(self, request: pb.TrackClientTestMetricRequest) -> None:
        self.put_client(
            pb.ClientMetric(task_id=request.task_id, round_id=request.round_id, client_id=request.client_id)
        )
        super().track_test(request)


@defect("rewrites-task-unlocked", "FL-TRK-023")
class RewritesTaskUnlocked(TrackerCore):
    """Reads all rounds of a task, adds one and writes them back, with no lock around that."""

    WRITE_SECONDS = 0.005

    def dispatch(self, caller: Caller, request: Any) -> None:
        if caller.method.name != "TrackRoundMetric":
            super().dispatch(caller, request)
            return
        task_id = request.round_metric.task_id
        read = dict(self.rounds.get(task_id, {}))

        def write_back() -> None:
            self.rounds[task_id] = read
            try:
                TrackerCore.dispatch(self, caller, request)
            except Refusal as refusal:
                self.refuse(caller, refusal)

        self.after(caller, self.WRITE_SECONDS, write_back)


@defect("recreates-tables", "FL-TRK-024")
class RecreatesTables(TrackerCore):
    """Drops its tables and creates them anew at each start."""

    def restore(self, durable: Tables) -> None:
        pass
