"""Mistakes that the author of a federated learning client could really make. Upstream makes several of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from wireproof_protos.coala.models import Model
from wireproof_protos.coala.performance import read_performance, write_performance
from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.client.core import ClientCore, Operation, Outcome
from wireproof_reference.coala.learning.data import Partition
from wireproof_reference.coala.learning.training import Plan
from wireproof_reference.coala.mistakes import DefaultMessageLimit, RefusesOverGrpc, as_is
from wireproof_reference.coala.payload_mistakes import (
    as_state_dict,
    decode_or_crash,
    decode_plain_tables,
    in_double_precision,
)
from wireproof_reference.coala.unary import Caller, Refusal
from wireproof_reference.defects import Defects
from wireproof_reference.panics import panic

Upload = pb.UploadRequest
Job = Callable[[], Outcome]


def _rewriting(rewrite: Callable[[Operation, Upload], None]) -> type[ClientCore]:
    class Rewriting(ClientCore):
        def upload_request(self, operation: Operation, outcome: Outcome) -> Upload:
            upload = super().upload_request(operation, outcome)
            rewrite(operation, upload)
            return upload

    return Rewriting


DEFECTS: Defects[type[ClientCore]] = Defects("coala-client")
defect = DEFECTS.marker(as_is)
upload_defect = DEFECTS.marker(_rewriting)


@defect("success-as-unknown", "FL-WIRE-001")
class SuccessAsUnknown(ClientCore):
    """Answers SC_UNKNOWN to an operation that it takes, since the outcome is not known yet."""

    def accept(self, caller: Caller, response: object = None) -> None:
        self.refuse(caller, Refusal("started", pb.SC_UNKNOWN))


@defect("default-message-limit", "FL-WIRE-002")
class SmallMessages(DefaultMessageLimit, ClientCore):
    """Keeps gRPC's limit of 4 MiB."""


@defect("crashes-on-junk", "FL-WIRE-003")
class CrashesOnJunk(ClientCore):
    """Takes for granted that a model decodes."""

    def decode(self, data: bytes) -> Model:
        return decode_or_crash(data)


@upload_defect("uploads-state-dict", "FL-PAY-001")
def uploads_state_dict(operation: Operation, upload: Upload) -> None:
    """Uploads the state dict, as clients of most other frameworks do."""
    if operation.training:
        upload.content.data = as_state_dict(upload.content.data)


@defect("plain-tables-only", "FL-PAY-002")
class PlainTablesOnly(ClientCore):
    """Reads only the dict tables of recent torch, not OrderedDicts."""

    def decode(self, data: bytes) -> Model:
        return decode_plain_tables(data)


@upload_defect("uploads-doubles", "FL-PAY-003")
def uploads_doubles(operation: Operation, upload: Upload) -> None:
    """Trains in double precision, and uploads the parameters so."""
    if operation.training:
        upload.content.data = in_double_precision(upload.content.data)


@upload_defect("bare-performance", "FL-PAY-004")
def bare_performance(operation: Operation, upload: Upload) -> None:
    """Uploads the protobuf encoding of a test result, not its pickle."""
    if not operation.training:
        message = pb.Performance(metric=read_performance(upload.content.data, operation.dialect))
        upload.content.data = operation.dialect.to_wire(message).SerializeToString()


@defect("answers-after-upload", "FL-CLI-001", slow=True)
class AnswersAfterUpload(ClientCore):
    """Does the work and the upload inside the Operate handler."""

    _waiting: tuple[Caller, ...] = ()

    def accept(self, caller: Caller, response: object = None) -> None:
        self._waiting += (caller,)

    def uploaded(self, request: Upload, problem: str | None) -> None:
        super().accept(self._waiting[0])
        self._waiting = self._waiting[1:]


@defect("uploads-twice", "FL-CLI-002")
class UploadsTwice(ClientCore):
    """Uploads after the last epoch, and again when training ends."""

    def upload(self, operation: Operation, request: Upload, attempts: int = 1) -> None:
        for _ in range(2 if operation.training else 1):
            super().upload(operation, request, attempts)


@upload_defect("untyped-test-upload", "FL-CLI-003")
def untyped_test_upload(operation: Operation, upload: Upload) -> None:
    """Never sets the type, so a test result goes out as PARAMS."""
    upload.content.ClearField("type")


@upload_defect("no-round-id", "FL-CLI-004")
def no_round_id(operation: Operation, upload: Upload) -> None:
    """Leaves out the round id, which upstream's server never reads."""
    upload.ClearField("round_id")


@upload_defect("one-name-for-all", "FL-CLI-005")
def one_name_for_all(operation: Operation, upload: Upload) -> None:
    """Uploads under the name of the process, whatever the partition."""
    upload.client_id = "client"


@upload_defect("size-in-batches", "FL-CLI-006")
def size_in_batches(operation: Operation, upload: Upload) -> None:
    """Gives the length of its data loader, which is the number of batches, as the size."""
    if operation.training:
        upload.content.data_size = -(-len(operation.samples) // operation.config.batch_size)


@upload_defect("test-size-of-training", "FL-CLI-007")
def test_size_of_training(operation: Operation, upload: Upload) -> None:
    """Gives the number of training samples with a test result too."""
    upload.content.data_size = len(operation.partition.train)


class _Remembering(ClientCore):
    @cached_property
    def _models(self) -> dict[str, Model]:
        return {}

    def with_first_model(self, operation: Operation) -> Operation:
        """The first that it was given of this shape."""
        return replace(operation, model=self._models.setdefault(repr(operation.model.layout), operation.model))


@defect("trains-first-model", "FL-CLI-008")
class TrainsFirstModel(_Remembering):
    """Builds its model once, and never loads the weights of later TRAINs."""

    def training_job(self, operation: Operation) -> Job:
        return super().training_job(self.with_first_model(operation))


@upload_defect("uploads-untrained-model", "FL-CLI-009")
def uploads_untrained_model(operation: Operation, upload: Upload) -> None:
    """Trains a copy, and uploads the original."""
    if operation.training:
        upload.content.data = operation.model.pickle


@defect("tests-first-model", "FL-CLI-010")
class TestsFirstModel(_Remembering):
    """Builds its model once, and never loads the weights of later TESTs."""

    def testing_job(self, operation: Operation) -> Job:
        return super().testing_job(self.with_first_model(operation))


@defect("adam-only", "FL-CLI-012")
class AdamOnly(ClientCore):
    """Has no optimizer but Adam."""

    def plan(self, operation: Operation) -> Plan:
        if operation.config.optimizer.type != "Adam":
            raise Refusal("unknown optimizer")
        return super().plan(operation)


@defect("keeps-first-partition", "FL-CLI-013")
class KeepsFirstPartition(ClientCore):
    """Builds its data loaders once, and uses them under every later partition's name, as upstream does."""

    _first: Partition | None = None

    def partition(self, index: int) -> Partition:
        named = super().partition(index)
        self._first = self._first or named
        return replace(self._first, name=named.name)


@defect("wraps-index", "FL-CLI-016")
class WrapsIndex(ClientCore):
    """Takes data_index modulo the number of partitions."""

    def partition(self, index: int) -> Partition:
        return super().partition(index % len(self.partitions))


@upload_defect("last-loss-only", "FL-CLI-017")
def last_loss_only(operation: Operation, upload: Upload) -> None:
    """Reports the loss of the last epoch only."""
    for series in upload.content.metric.train_metric.values():
        del series.values[:-1]


@upload_defect("negative-loss", "FL-CLI-011")
def negative_loss(operation: Operation, upload: Upload) -> None:
    """Reports the log-likelihood as the loss, without turning its sign."""
    if not operation.training:
        metrics = read_performance(upload.content.data, operation.dialect)
        upload.content.data = write_performance({**metrics, "loss": -metrics["loss"]}, operation.dialect)


@defect("crashes-on-refusal", "FL-CLI-020")
class CrashesOnRefusal(ClientCore):
    """Takes for granted that an upload succeeds."""

    def uploaded(self, request: Upload, problem: str | None) -> None:
        if problem:
            panic(problem)


@defect("refuses-over-grpc", "FL-WIRE-004")
class RaisesRefusals(RefusesOverGrpc, ClientCore):
    """Lets every refusal escape from the handler as an exception."""


@defect("keeps-first-architecture", "FL-CLI-014")
class KeepsFirstArchitecture(ClientCore):
    """Loads all later weights into its first model, as upstream does."""

    _layout: object = None

    def decode(self, data: bytes) -> Model:
        model = super().decode(data)
        self._layout = self._layout or model.layout
        if model.layout != self._layout:
            raise Refusal("error in loading state_dict", pb.SC_UNKNOWN)
        return model


@defect("acknowledges-every-operation", "FL-CLI-015")
class AcknowledgesEveryOperation(ClientCore):
    """Answers SC_OK and only then looks at an operation, as upstream does."""

    def refuse(self, caller: Caller, refusal: Refusal) -> None:
        self.accept(caller)


@defect("track-flag-set-once", "FL-CLI-018")
class TrackFlagSetOnce(ClientCore):
    """Sets tracking up, or not, for its first operation, and fails on one that has the other flag."""

    _tracking: bool | None = None

    def dispatch(self, caller: Caller, request: pb.OperateRequest) -> None:
        self._tracking = request.config.track if self._tracking is None else self._tracking
        if request.config.track != self._tracking:
            raise Refusal("tracking is set up otherwise", pb.SC_UNKNOWN)
        super().dispatch(caller, request)


@defect("operations-share-config", "FL-CLI-019", slow=True)
class OperationsShareConfig(ClientCore):
    """Starts a thread for each operation, and keeps the latest one's config in a member, as upstream does."""

    def dispatch(self, caller: Caller, request: pb.OperateRequest) -> None:
        self._busy.clear()
        super().dispatch(caller, request)
        self._config = request.config

    def upload_request(self, operation: Operation, outcome: Outcome) -> Upload:
        self._busy.add(operation.partition.name)
        return super().upload_request(replace(operation, config=self._config), outcome)
