"""The tracker that the suite plays."""

from dataclasses import dataclass, field
from typing import Any

from wireproof_conformance.coala.listener import ACCEPTED
from wireproof_conformance.coala.settings_file import flatten
from wireproof_protos.coala.settings import Settings
from wireproof_protos.pb import coala as pb

MOST_REPORTS = 100_000


@dataclass
class Reports:
    """What a server told its tracker during one run, in order."""

    requests: list[Any] = field(default_factory=list)

    def accept(self, request: Any) -> pb.Status:
        if len(self.requests) < MOST_REPORTS:
            self.requests.append(request)
        return ACCEPTED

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
