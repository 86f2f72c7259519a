"""The tracker's RPCs as checks use them."""

import itertools
import json
import secrets
from collections.abc import Sequence
from typing import Any

from google.protobuf.message import Message

from wireproof_conformance.coala.calls import Reply
from wireproof_conformance.coala.metrics import Inventor
from wireproof_conformance.coala.session import CoalaSession
from wireproof_conformance.engine import Run, TargetLost
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb

CONFIGURATION = json.dumps({"server": {"rounds": 3}, "model": "linear"})
NOT_JSON = "{rounds: 3"

_FIRST_CHECK = {
    "GetRoundMetrics": "FL-TRK-005",
    "GetClientMetrics": "FL-TRK-007",
    "TrackClientMetric": "FL-TRK-007",
    "GetRoundTrainTestTime": "FL-TRK-018",
}
"""The one requirement that fails if the tracker lacks a method."""


class TrackerSession(CoalaSession):
    role = "tracker"
    most_reply_bytes = 1024 * 1024

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # Not from the seed: nothing can be deleted, so a second run would meet the rows of the first.
        self._prefix = f"wireproof-{secrets.token_hex(4)}"
        self._tasks = itertools.count()

    def revive(self) -> None:
        super().revive()
        if not self.still_works():
            raise InputError("The tracker fails every call.")

    def call(self, name: str, request: Message, title: str = "") -> Reply:
        """Raises TargetLost if not only this call fails or hangs, but the plainest ones too."""
        reply = self.caller.call(name, request, title)
        if not reply.deliberate and reply.response.code != "UNIMPLEMENTED" and not self.still_works():
            raise TargetLost(f"{reply} for {name}, and then no other call worked either")
        return reply

    def inventor(self) -> Inventor:
        return Inventor(self.run.random(), self.dialect)

    def unknown_task(self) -> str:
        return f"{self._prefix}-{next(self._tasks)}"

    def new_task(self) -> str:
        task_id = self.unknown_task()
        with self.judging("FL-TRK-001"):
            self.register(task_id).expect()
        return task_id

    def register(self, task_id: str, configuration: str = CONFIGURATION) -> Reply:
        return self.call("TrackTaskMetric", _registration(task_id, configuration))

    def write_round(self, metric: pb.RoundMetric) -> Reply:
        title = f"TrackRoundMetric for round {metric.round_id} of {metric.task_id}"
        return self.call("TrackRoundMetric", pb.TrackRoundMetricRequest(round_metric=metric), title)

    def store_rounds(self, *metrics: pb.RoundMetric) -> None:
        with self.judging("FL-WIRE-001"):
            for metric in metrics:
                self.write_round(metric).expect()

    def write_clients(self, *metrics: pb.ClientMetric) -> Reply:
        return self._call("TrackClientMetric", pb.TrackClientMetricRequest(client_metrics=metrics))

    def store_clients(self, *metrics: pb.ClientMetric) -> None:
        with self.judging("FL-TRK-007"):
            self.write_clients(*metrics).expect()

    def read_rounds(self, task_id: str, rounds: Sequence[int] = ()) -> Reply:
        return self._call("GetRoundMetrics", pb.GetRoundMetricsRequest(task_id=task_id, rounds=rounds))

    def read_clients(self, task_id: str, round_id: int, client_ids: Sequence[str] = ()) -> Reply:
        request = pb.GetClientMetricsRequest(task_id=task_id, round_id=round_id, client_ids=client_ids)
        return self._call("GetClientMetrics", request)

    def read_times(self, task_id: str, rounds: int, interval: int) -> Reply:
        request = pb.GetRoundTrainTestTimeRequest(task_id=task_id, rounds=rounds, interval=interval)
        return self._call("GetRoundTrainTestTime", request)

    def client_rows(self, task_id: str, round_id: int) -> list[Any]:
        """For a check of something other than this read."""
        with self.judging("FL-TRK-007"):
            return list(self.read_clients(task_id, round_id).expect().metrics)

    def do_ordinary_work(self) -> list[Reply]:
        return [self.write_round(self.inventor().round_metric(self.new_task(), 0))]

    def send_undecodable(self) -> Reply:
        return self.register(self.unknown_task(), NOT_JSON)

    def expect_to_serve_after_undecodable(self) -> None:
        task_id = self.new_task()
        self.send_undecodable()
        self.register(self.unknown_task()).expect(to="the next TrackTaskMetric")
        self.write_round(self.inventor().round_metric(task_id, 0)).expect(to="the next TrackRoundMetric")

    def still_works(self) -> bool:
        task_id = self.unknown_task()
        plainest: dict[str, Message] = {
            "GetRoundTrainTestTime": pb.GetRoundTrainTestTimeRequest(task_id=task_id, rounds=1, interval=1),
            "GetRoundMetrics": pb.GetRoundMetricsRequest(task_id=task_id),
            "GetClientMetrics": pb.GetClientMetricsRequest(task_id=task_id),
        }
        if self.caller.serves_any(plainest):
            return True
        # A tracker that only stores is of use to a server, and has its reads judged one by one.
        return self.run.disposable and self.caller.serves_any({"TrackTaskMetric": _registration(task_id)})

    def _call(self, name: str, request: Message) -> Reply:
        reply = self.call(name, request)
        if reply.response.code == "UNIMPLEMENTED":
            raise self.run.blame(_FIRST_CHECK[name], reply.failure("SC_OK"))
        return reply


def _registration(task_id: str, configuration: str = CONFIGURATION) -> pb.TrackTaskMetricRequest:
    return pb.TrackTaskMetricRequest(task_metric=pb.TaskMetric(task_id=task_id, configuration=configuration))
