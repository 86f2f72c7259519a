"""The lower half of the server: one phase, from sending its operations to counting its uploads."""

from abc import abstractmethod
from functools import partial
from typing import Any

from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.coala.models import Model
from wireproof_protos.coala.settings import Settings
from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.metrics import check_extra
from wireproof_reference.coala.payloads import decode_model
from wireproof_reference.coala.server.aggregation import Update
from wireproof_reference.coala.server.state import Member, Phase, Run
from wireproof_reference.coala.server.uploads import decode_performance, require_finite_parameters, require_same_layout
from wireproof_reference.coala.unary import Answer, Caller, Refusal, UnaryCore, complaint

SENDING_BYTES = 64 * 1024 * 1024
"""Every operation on its way is a copy of the model, so only about this much is sent at once."""
SENDING_PATIENCE = 5.0
"""When no operation is answered for so many seconds, one more is sent: a stuck client holds up no other."""

_DEADLINE = "deadline"
_PATIENCE = "patience"


class PhaseCore(UnaryCore):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.run: Run | None = None

    @abstractmethod
    def phase_ended(self, run: Run, phase: Phase) -> None: ...

    def open_phase(self, run: Run, operation: pb.OperationType.ValueType, clients: list[Member]) -> Phase:
        phase = run.phase = Phase(operation, clients, self.now)
        phase.unsent.extend(clients)
        self.after(_DEADLINE, self.settings.server.round_timeout, partial(self.close_phase, run, phase))
        self.distribute(run, phase)
        return phase

    def distribute(self, run: Run, phase: Phase, *, impatient: bool = False) -> None:
        room = max(SENDING_BYTES // len(run.model.pickle), 2) - phase.sending
        for _ in range(min(len(phase.unsent), max(room, impatient))):
            self.send_operation(run, phase, phase.unsent.popleft())
        if phase.unsent:
            self.after(_PATIENCE, SENDING_PATIENCE, partial(self.distribute, run, phase, impatient=True))

    def send_operation(self, run: Run, phase: Phase, client: Member) -> None:
        phase.sending += 1
        run.contacted[client.address] = None
        method, request = run.caller.dialect.method("Operate"), self.operation(run, phase, client)
        answered = partial(self.operation_answered, run, phase, client)
        self.call(client.address, method, request, self.settings.server.round_timeout, answered)

    def operation(self, run: Run, phase: Phase, client: Member) -> pb.OperateRequest:
        settings, local = self.settings, self.settings.client
        request = pb.OperateRequest(type=phase.operation, model=run.model.pickle, data_index=client.index)
        config = request.config
        config.task_id, config.round_id, config.seed = run.task_id, run.round.id, settings.seed
        config.batch_size = local.batch_size
        config.track = settings.server.track and local.track
        if phase.training:
            config.local_epoch, config.local_test = local.local_epoch, local.local_test
            config.optimizer.CopyFrom(pb.Optimizer(**local.optimizer.model_dump()))
        else:
            config.test_batch_size = local.test_batch_size
        return request

    def operation_answered(self, run: Run, phase: Phase, client: Member, answer: Answer) -> None:
        if run.phase is not phase:
            return
        phase.sending -= 1
        phase.distribute_time = self.now - phase.began
        if problem := complaint(answer):
            phase.dropped.append(f"{client.client_id!a:.80} at {client.address} took no operation ({problem})")
        self.distribute(run, phase)
        self.close_if_complete(run, phase)

    def upload(self, caller: Caller, request: Any) -> None:
        """The request stays in its dialect, since translating it would copy the model."""
        run, phase = self.awaiting(request)
        self.require_size(request.content.data_size)
        check_extra(request.content.metric.extra)
        if phase.training:
            self.add_model(run, request, self.uploaded_model(run, request.content.data))
        else:
            run.round.results.append(
                (decode_performance(request.content.data, caller.dialect), request.content.data_size)
            )
        self.count(run, phase, request, caller.dialect)
        self.accept(caller)
        self.close_if_complete(run, phase)

    def awaiting(self, request: Any) -> tuple[Run, Phase]:
        """The phase that this upload belongs to."""
        if not (self.run and self.run.phase):
            raise Refusal("no upload is awaited now", pb.SC_NOT_FOUND)
        run, phase = self.run, self.run.phase
        self.require_current(run, request)
        self.require_type(phase, request.content.type)
        self.require_first(phase, request.client_id)
        return run, phase

    def require_current(self, run: Run, request: Any) -> None:
        if (request.task_id, request.round_id) != (run.task_id, run.round.id):
            current = f"round {run.round.id} of task {run.task_id!a}"
            raise Refusal(
                f"this is {current}, not round {request.round_id} of {request.task_id!a:.80}", pb.SC_NOT_FOUND
            )

    def require_type(self, phase: Phase, data_type: int) -> None:
        wanted = pb.DATA_TYPE_PARAMS if phase.training else pb.DATA_TYPE_PERFORMANCE
        if data_type != wanted:
            raise Refusal(f"uploads of type {pb.DataType.Name(wanted)} are awaited now, not of type {data_type}")

    def require_first(self, phase: Phase, client_id: str) -> None:
        if client_id in phase.uploads:
            raise Refusal(f"{client_id!a:.80} has already uploaded, and its first upload counts", pb.SC_ALREADY_EXISTS)

    def require_size(self, data_size: int) -> None:
        if data_size < 0:
            raise Refusal(f"data_size is {data_size}, and must not be negative")

    def decode(self, data: bytes) -> Model:
        return decode_model(data)

    def uploaded_model(self, run: Run, data: bytes) -> Model:
        model = self.decode(data)
        require_same_layout(model, run.model)
        require_finite_parameters(model)
        return model

    def add_model(self, run: Run, request: Any, model: Model) -> None:
        assert run.round.aggregator, "a training phase has an aggregator"
        run.round.aggregator.add(Update(request.client_id, self.weight(request.content.data_size), model.tensors))

    def weight(self, data_size: int) -> int:
        return 1 if self.settings.server.aggregation_strategy == "equal" else data_size

    def count(self, run: Run, phase: Phase, request: Any, dialect: Dialect) -> None:
        phase.uploads[request.client_id] = request.content.data_size
        if request.content.metric.ByteSize():
            ids = pb.ClientMetric(task_id=request.task_id, round_id=request.round_id, client_id=request.client_id)
            metric = run.round.client_metrics.setdefault(request.client_id, ids)
            metric.MergeFrom(dialect.from_wire(request.content.metric))

    def close_if_complete(self, run: Run, phase: Phase) -> None:
        # If every client is away and the run may go on, waiting for the deadline keeps it from spinning.
        hopeless = phase.training and not phase.uploads and not self.out_of_patience(run.empty_rounds + 1)
        if phase.outstanding <= 0 and not hopeless:
            self.close_phase(run, phase)

    def out_of_patience(self, empty_rounds: int) -> bool:
        return 0 < self.settings.server.max_empty_rounds <= empty_rounds

    def close_phase(self, run: Run, phase: Phase) -> None:
        run.phase = None
        self.cancel(_DEADLINE)
        self.cancel(_PATIENCE)
        run.round.problems += phase.dropped
        if phase.outstanding > 0:
            late = f"{phase.outstanding} of {len(phase.clients)} clients"
            run.round.problems.append(f"{late} did not upload within {self.settings.server.round_timeout:g} s")
        self.phase_ended(run, phase)
