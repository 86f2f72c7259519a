"""The tracker as a sans-IO core. A write is persisted before it is acknowledged, and a key's first write stands."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from google.protobuf.message import Message

from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.metrics import check_extra, require_json_object
from wireproof_reference.coala.unary import Caller, Refusal, UnaryCore
from wireproof_reference.core import Persist, Tables, Write

MAX_TIME_ENTRIES = 1_000_000

Key = TypeVar("Key", int, str)
Row = TypeVar("Row")


class TrackerCore(UnaryCore):
    service = "TrackingService"

    def __init__(self) -> None:
        super().__init__()
        self.tasks: dict[str, pb.TaskMetric] = {}
        self.rounds: dict[str, dict[int, pb.RoundMetric]] = {}
        self.clients: dict[tuple[str, int], dict[str, pb.ClientMetric]] = {}
        self._writes: list[Write] = []

    def restore(self, durable: Tables) -> None:
        for task in map(pb.TaskMetric.FromString, durable.get("tasks", {}).values()):
            self.tasks[task.task_id] = task
        for round_ in map(pb.RoundMetric.FromString, durable.get("rounds", {}).values()):
            self.rounds.setdefault(round_.task_id, {})[round_.round_id] = round_
        for client in map(pb.ClientMetric.FromString, durable.get("clients", {}).values()):
            self.clients.setdefault((client.task_id, client.round_id), {})[client.client_id] = client

    def dispatch(self, caller: Caller, request: Any) -> None:
        response = self.respond(caller.dialect.from_wire(request))
        if self._writes:
            self.emit(Persist(self._writes))
            self._writes = []
        self.accept(caller, response)

    def respond(self, request: Message) -> Message | None:
        match request:
            case pb.TrackTaskMetricRequest():
                self.track_task(request.task_metric)
            case pb.TrackRoundMetricRequest():
                self.track_round(request.round_metric)
            case pb.TrackClientMetricRequest():
                self.track_clients(request.client_metrics)
            case pb.TrackClientTrainMetricRequest():
                self.track_clients([self.training_row(request)])
            case pb.TrackClientTestMetricRequest():
                self.track_test(request)
            case pb.GetRoundMetricsRequest():
                rounds = self.find_rounds(request.task_id, request.rounds)
                return pb.GetRoundMetricsResponse(task_id=request.task_id, metrics=rounds)
            case pb.GetClientMetricsRequest():
                clients = self.find_clients(request.task_id, request.round_id, request.client_ids)
                return pb.GetClientMetricsResponse(task_id=request.task_id, round_id=request.round_id, metrics=clients)
            case pb.GetRoundTrainTestTimeRequest():
                times = self.times(request.task_id, self.marks(request.rounds, request.interval))
                return pb.GetRoundTrainTestTimeResponse(train_test_times=times)
        return None

    def track_task(self, task: pb.TaskMetric) -> None:
        require_json_object(task.configuration, "configuration")
        if task.task_id not in self.tasks:
            self.tasks[task.task_id] = task
            self._save("tasks", [task.task_id], task)

    def track_round(self, metric: pb.RoundMetric) -> None:
        check_extra(metric.extra)
        if metric.round_id not in self.rounds.get(metric.task_id, {}):
            self.put_round(metric)

    def track_clients(self, metrics: Sequence[pb.ClientMetric]) -> None:
        """Stores all new rows of the batch, or refuses all."""
        for metric in metrics:
            check_extra(metric.extra)
        for metric in metrics:
            if metric.client_id not in self.clients.get((metric.task_id, metric.round_id), {}):
                self.put_client(metric)

    def training_row(self, request: pb.TrackClientTrainMetricRequest) -> pb.ClientMetric:
        row = pb.ClientMetric(task_id=request.task_id, round_id=request.round_id, client_id=request.client_id)
        if request.train_loss:
            row.train_metric["loss"].extend(request.train_loss)
        row.train_time, row.train_upload_time = request.train_time, request.train_upload_time
        row.train_download_size, row.train_upload_size = request.train_download_size, request.train_upload_size
        return row

    def track_test(self, request: pb.TrackClientTestMetricRequest) -> None:
        stored = self.clients.get((request.task_id, request.round_id), {}).get(request.client_id)
        if stored is None:
            raise Refusal("this client has no training metric in this round to add a test to", pb.SC_NOT_FOUND)
        row = pb.ClientMetric()
        row.CopyFrom(stored)
        row.test_metric.clear()
        row.test_metric.update(request.test_metric)
        row.test_time, row.test_upload_time = request.test_time, request.test_upload_time
        row.test_download_size = request.test_download_size
        self.put_client(row)

    def put_round(self, metric: pb.RoundMetric) -> None:
        self.rounds.setdefault(metric.task_id, {})[metric.round_id] = metric
        self._save("rounds", [metric.task_id, metric.round_id], metric)

    def put_client(self, metric: pb.ClientMetric) -> None:
        self.clients.setdefault((metric.task_id, metric.round_id), {})[metric.client_id] = metric
        self._save("clients", [metric.task_id, metric.round_id, metric.client_id], metric)

    def find_rounds(self, task_id: str, wanted: Sequence[int] = ()) -> list[pb.RoundMetric]:
        return _rows(self.rounds.get(task_id, {}), wanted)

    def find_clients(self, task_id: str, round_id: int, wanted: Sequence[str] = ()) -> list[pb.ClientMetric]:
        return _rows(self.clients.get((task_id, round_id), {}), wanted)

    def marks(self, rounds: int, interval: int) -> range:
        """The multiples of `interval`, up to the first that is at least `rounds`."""
        if interval == 0:
            raise Refusal("interval must not be 0")
        marks = range(interval, rounds + interval, interval) if interval > 0 else range(0)
        if len(marks) > MAX_TIME_ENTRIES or (marks and marks[-1] >= 2**31):
            raise Refusal(f"rounds and interval must give at most {MAX_TIME_ENTRIES:,} entries, all below 2^31")
        return marks

    def times(self, task_id: str, marks: Iterable[int]) -> list[pb.TrainTestTime]:
        later = self.find_rounds(task_id)[::-1]
        total, entries = 0.0, []
        for mark in marks:
            while later and later[-1].round_id < mark:
                metric = later.pop()
                total += metric.train_time + metric.test_time
            entries.append(pb.TrainTestTime(round_id=mark, time=total))
        return entries

    def _save(self, table: str, key: list[str | int], row: Message) -> None:
        self._writes.append(Write(table, json.dumps(key).encode(), row.SerializeToString(deterministic=True)))


def _rows(rows: dict[Key, Row], wanted: Sequence[Key]) -> list[Row]:
    """In the order of their keys. Wanting none means all."""
    return [rows[key] for key in sorted(rows.keys() & wanted if wanted else rows)]
