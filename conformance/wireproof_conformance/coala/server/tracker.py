"""The tracker that the suite plays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from wireproof_conformance.coala.listener import ACCEPTED
from wireproof_conformance.coala.settings_file import flatten
from wireproof_protos.coala.settings import Settings
from wireproof_protos.pb import coala as pb

MOST_REPORT_BYTES = 1024 * 1024
MOST_REPORTS, MOST_BYTES_IN_A_RUN = 10_000, 2 * MOST_REPORT_BYTES
"""Later reports are dropped. A run of 100 rounds with 32 clients needs half of either."""


@dataclass
class Reports:
    """What a server told its tracker during one run, in order."""

    requests: list[Any] = field(default_factory=list)
    size: int = 0

    def accept(self, request: Any) -> pb.Status:
        self.size += request.ByteSize()
        if len(self.requests) < MOST_REPORTS and self.size <= MOST_BYTES_IN_A_RUN:
            self.requests.append(request)
        return ACCEPTED

    def cover(self, rounds: int, uploads: Sequence[pb.UploadRequest]) -> bool:
        """Whether so many rounds have been reported, and the metrics of these uploads."""
        due = {(upload.round_id, upload.client_id) for upload in uploads if upload.content.metric.client_id}
        return len(self.rounds) >= rounds and due <= {(metric.round_id, metric.client_id) for metric in self.clients}

    @property
    def tasks(self) -> list[pb.TaskMetric]:
        return [each.task_metric for each in self.requests if isinstance(each, pb.TrackTaskMetricRequest)]

    @property
    def rounds(self) -> list[pb.RoundMetric]:
        return [each.round_metric for each in self.requests if isinstance(each, pb.TrackRoundMetricRequest)]

    @property
    def clients(self) -> list[pb.ClientMetric]:
        batches = (each for each in self.requests if isinstance(each, pb.TrackClientMetricRequest))
        return [metric for batch in batches for metric in batch.client_metrics]

    @property
    def settings(self) -> dict[str, Any]:
        """Only those that the task's configuration spells out."""
        told = Settings.from_configuration(self.tasks[0].configuration) if self.tasks else None
        return flatten(told.model_dump(exclude_unset=True)) if told else {}
