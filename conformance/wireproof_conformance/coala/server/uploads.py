"""What the suite's clients upload.

Values depend on the seed, the round and the client's rank in it, and on nothing else. So two runs get the same
uploads, and a disturbed run can be compared with an undisturbed one whatever the server's rule of aggregation is.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from wireproof_conformance.coala.calls import OpenCall
from wireproof_conformance.coala.metrics import Inventor
from wireproof_conformance.coala.specimens import Specimen
from wireproof_conformance.engine import Run
from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.coala.models import Model
from wireproof_protos.coala.performance import write_performance
from wireproof_protos.pb import coala as pb


@dataclass(frozen=True)
class Habits:
    """How the clients of one run differ from ordinary ones."""

    specimen: Specimen | None = None
    first_sizes: Callable[[int], int] | None = None
    """The data_size of each rank in the first round."""
    other_start: bool = False
    """Another initial model, and other uploads in the first round."""
    own_names: bool = False
    metric: Literal["none", "sizes", "full"] = "sizes"
    """Losses per epoch come only with "full", because they end a run of COALA's server."""
    reverse: bool = False


@dataclass
class Upload:
    header: pb.UploadRequest
    """All but the model."""
    make_model: Callable[[], Model] | None
    """The same one each time. Kept instead, the models of a run could fill the memory."""
    results: dict[str, float]
    call: OpenCall | None = None

    @property
    def size(self) -> int:
        return self.header.content.data_size

    def request(self) -> pb.UploadRequest:
        request = pb.UploadRequest()
        request.CopyFrom(self.header)
        if self.make_model:
            request.content.data = self.make_model().pickle
        return request


class Author:
    def __init__(self, run: Run, dialect: Dialect, specimen: Specimen, habits: Habits) -> None:
        self.specimen = habits.specimen or specimen
        self._run, self._dialect, self._habits = run, dialect, habits
        self._trained: dict[tuple[int, str], pb.ClientMetric] = {}

    def initial_model(self) -> Model:
        return self.specimen.filled(self._run.random(f"initial/{self._habits.other_start}"))

    def upload(self, operation: pb.OperateRequest, roster_id: str, round_number: int, rank: int) -> Upload:
        habits, config, first = self._habits, operation.config, round_number == 0
        training = operation.type == pb.OP_TYPE_TRAIN
        source = self._run.random(f"upload/{training}/{round_number}/{rank}/{first and habits.other_start}")
        inventor = Inventor(source, self._dialect)
        # Far enough apart that a weighted mean is never near the plain one.
        size = source.randint(1, 4) + 5 * ((rank + round_number) % 3) ** 2
        name = f"partition-{operation.data_index}" if habits.own_names else roster_id
        request = pb.UploadRequest(task_id=config.task_id, round_id=config.round_id, client_id=name)
        content = request.content
        content.data_size = habits.first_sizes(rank) if habits.first_sizes and first and training else size
        if training:
            seed = source.getrandbits(64)
            upload = Upload(request, lambda: self.specimen.filled(random.Random(seed)), {})
        else:
            upload = Upload(request, None, inventor.results())
            content.type, content.data = pb.DATA_TYPE_PERFORMANCE, write_performance(upload.results, self._dialect)
        if habits.metric != "none":
            content.metric.CopyFrom(self._metric(upload, inventor) if config.track else pb.ClientMetric())
        return upload

    def _metric(self, upload: Upload, inventor: Inventor) -> pb.ClientMetric:
        """As a real client's, that of a test repeats that of the round's training."""
        request = upload.header
        metric = pb.ClientMetric(task_id=request.task_id, round_id=request.round_id, client_id=request.client_id)
        key = (request.round_id, request.client_id)
        if upload.make_model:
            inventor.fill(metric, prefix="train")
            if self._habits.metric == "full":
                inventor.add_epochs(metric)
            self._trained[key] = metric
        else:
            metric.MergeFrom(self._trained.get(key, pb.ClientMetric()))
            inventor.fill(metric, prefix="test")
            metric.test_metric.update(upload.results)
        return metric


def outlier(specimen: Specimen, like: Upload) -> pb.UploadRequest:
    """The same upload with values and a weight that would show in any aggregate."""
    request = pb.UploadRequest()
    request.CopyFrom(like.header)
    request.content.data, request.content.data_size = specimen.filled(random.Random(0), scale=64).pickle, 50
    return request
