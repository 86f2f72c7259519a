"""The client as a sans-IO core. An operation depends on nothing but its request and its partition."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.coala.models import Model
from wireproof_protos.coala.performance import write_performance
from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Failure
from wireproof_reference.coala.learning.data import Partition, Samples
from wireproof_reference.coala.learning.network import Network, Unfit
from wireproof_reference.coala.learning.training import Plan, evaluate, train
from wireproof_reference.coala.payloads import decode_model
from wireproof_reference.coala.unary import Answer, Caller, Refusal, UnaryCore, complaint
from wireproof_reference.core import Computed, Peer

UPLOAD_TIMEOUT = 600.0
UPLOAD_ATTEMPTS = 5
RETRY_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Operation:
    training: bool
    dialect: Dialect
    config: pb.OperateConfig
    partition: Partition
    model: Model
    began: float

    @property
    def samples(self) -> Samples:
        return self.partition.train if self.training else self.partition.test


@dataclass(frozen=True)
class Outcome:
    data: bytes
    metrics: dict[str, Any] = field(default_factory=dict)


class ClientCore(UnaryCore):
    """The work of a job is the number of samples times the number of passes over them."""

    service = "ClientService"

    def __init__(
        self,
        partitions: Sequence[Partition],
        server: Peer,
        *,
        upload_delay: float = 0.0,
        log: Callable[[str], None] = lambda line: None,
    ) -> None:
        """`upload_delay` is the least time between an operation and its upload."""
        super().__init__()
        self.partitions = partitions
        self.server = server
        self._upload_delay = upload_delay
        self._log = log
        self._busy: set[str] = set()
        self._uploading: dict[str, pb.UploadRequest] = {}
        self._training_metrics: dict[str, pb.ClientMetric] = {}

    def dispatch(self, caller: Caller, request: pb.OperateRequest) -> None:
        operation = self.operation(caller.dialect, request)
        if operation.partition.name in self._busy:
            raise Refusal("an earlier operation on this partition is still under way", pb.SC_ALREADY_EXISTS)
        job = self.training_job(operation) if operation.training else self.testing_job(operation)
        self.accept(caller)
        self.begin(operation, job)

    def operation(self, dialect: Dialect, request: pb.OperateRequest) -> Operation:
        if request.type not in (pb.OP_TYPE_TRAIN, pb.OP_TYPE_TEST):
            raise Refusal(f"there is no operation of type {request.type}")
        config = pb.OperateConfig()
        config.CopyFrom(request.config)  # A part of a message would keep all of it alive.
        training = request.type == pb.OP_TYPE_TRAIN
        return Operation(
            training, dialect, config, self.partition(request.data_index), self.decode(request.model), self.now
        )

    def partition(self, index: int) -> Partition:
        if not 0 <= index < len(self.partitions):
            raise Refusal(f"data_index is {index}, but the partitions are 0 to {len(self.partitions) - 1}")
        return self.partitions[index]

    def decode(self, data: bytes) -> Model:
        return decode_model(data)

    def plan(self, operation: Operation) -> Plan:
        config, optimizer = operation.config, operation.config.optimizer
        if config.batch_size <= 0 or config.local_epoch < 0:
            raise Refusal("batch_size must be positive, and local_epoch not negative")
        if not (0 <= optimizer.lr < math.inf and 0 <= optimizer.momentum < math.inf):
            raise Refusal("the optimizer's lr and momentum must be finite and not negative")
        seed = (config.seed % 2**64, config.round_id % 2**32, zlib.crc32(operation.partition.name.encode()))
        return Plan(config.local_epoch, config.batch_size, optimizer.type, optimizer.lr, optimizer.momentum, seed)

    def training_job(self, operation: Operation) -> Callable[[], Outcome]:
        plan = self.plan(operation)
        if plan.epochs == 0:
            return partial(Outcome, operation.model.pickle)
        network = _network(operation)

        def job() -> Outcome:
            trained = train(network, operation.samples, plan)
            return Outcome(operation.model.with_tensors(trained.weights), trained.history)

        return job

    def testing_job(self, operation: Operation) -> Callable[[], Outcome]:
        if (batch_size := operation.config.test_batch_size) <= 0:
            raise Refusal("test_batch_size must be positive")
        network = _network(operation)

        def job() -> Outcome:
            metrics = evaluate(network, operation.samples, batch_size)
            return Outcome(write_performance(metrics, operation.dialect), metrics)

        return job

    def begin(self, operation: Operation, job: Callable[[], Outcome]) -> None:
        name = operation.partition.name
        self._busy.add(name)
        # The server has moved on from whatever could not be delivered.
        self._uploading.pop(name, None)
        self.cancel(name)
        passes = operation.config.local_epoch if operation.training else 1
        self.compute(job, passes * len(operation.samples), partial(self._computed, operation))

    def _computed(self, operation: Operation, computed: Computed) -> None:
        name = operation.partition.name
        if computed.error:
            self._busy.remove(name)
            self._log(f"{name}, round {operation.config.round_id}: the operation failed: {computed.error!r}")
            return
        request = self.upload_request(operation, computed.result)

        def deliver() -> None:
            self._busy.remove(name)
            self.upload(operation, request)

        if (wait := operation.began + self._upload_delay - self.now) > 0:
            self.after(name, wait, deliver)
        else:
            deliver()

    def upload_request(self, operation: Operation, outcome: Outcome) -> pb.UploadRequest:
        config = operation.config
        request = pb.UploadRequest(task_id=config.task_id, round_id=config.round_id, client_id=operation.partition.name)
        request.content.data = outcome.data
        request.content.type = pb.DATA_TYPE_PARAMS if operation.training else pb.DATA_TYPE_PERFORMANCE
        request.content.data_size = len(operation.samples)
        if config.track:
            request.content.metric.CopyFrom(self.metric(operation, outcome))
        return request

    def metric(self, operation: Operation, outcome: Outcome) -> pb.ClientMetric:
        name, config = operation.partition.name, operation.config
        metric = pb.ClientMetric(task_id=config.task_id, round_id=config.round_id, client_id=name, extra="{}")
        seconds, down, up = self.now - operation.began, len(operation.model.pickle) / 2**20, len(outcome.data) / 2**20
        if operation.training:
            for key, values in outcome.metrics.items():
                metric.train_metric[key].extend(values)
            metric.train_time, metric.train_download_size, metric.train_upload_size = seconds, down, up
            self._training_metrics[name] = metric
            return metric
        # Upstream's server forwards only the metric of a round's last upload, so that one has to tell all.
        earlier = self._training_metrics.get(name)
        if earlier and (earlier.task_id, earlier.round_id) == (config.task_id, config.round_id):
            metric.MergeFrom(earlier)
        metric.test_metric.update(outcome.metrics)
        metric.test_time, metric.test_download_size, metric.test_upload_size = seconds, down, up
        return metric

    def upload(self, operation: Operation, request: pb.UploadRequest, attempts: int = UPLOAD_ATTEMPTS) -> None:
        name = operation.partition.name
        self._uploading[name] = request

        def answered(answer: Answer) -> None:
            if self._uploading.get(name) is request:
                del self._uploading[name]
                if isinstance(answer, Failure) and answer.code == "UNAVAILABLE" and attempts > 1:
                    self.after(name, RETRY_SECONDS, partial(self.upload, operation, request, attempts - 1))
                    return
            self.uploaded(request, complaint(answer))

        self.call(self.server, operation.dialect.method("Upload"), request, UPLOAD_TIMEOUT, answered)

    def uploaded(self, request: pb.UploadRequest, problem: str | None) -> None:
        if problem:
            self._log(
                f"{request.client_id}, round {request.round_id}: {self.server} did not take the upload: {problem}"
            )


def _network(operation: Operation) -> Network:
    try:
        return Network(operation.model, operation.samples)
    except Unfit as error:
        raise Refusal(str(error)) from None
