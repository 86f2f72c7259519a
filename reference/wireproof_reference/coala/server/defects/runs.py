"""Defects in starting, stopping and ending a run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from wireproof_protos.coala.models import Model
from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Cancel
from wireproof_reference.coala.mistakes import DefaultMessageLimit, RefusesOverGrpc
from wireproof_reference.coala.payload_mistakes import decode_or_crash, decode_plain_tables
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.defects.registry import defect
from wireproof_reference.coala.server.state import Member, Run
from wireproof_reference.coala.unary import Caller, Refusal
from wireproof_reference.core import Effect, Event, Received


@defect("success-as-unknown", "FL-WIRE-001")
class SuccessAsUnknown(ServerCore):
    """Starts Run's status as SC_UNKNOWN, and forgets to change it when all went well."""

    def finish(self, run: Run, failure: Refusal | None = None) -> None:
        super().finish(run, failure or Refusal("", pb.SC_UNKNOWN))


@defect("default-message-limit", "FL-WIRE-002")
class SmallMessages(DefaultMessageLimit, ServerCore):
    """Keeps gRPC's limit of 4 MiB."""


@defect("crashes-on-junk", "FL-WIRE-003")
class CrashesOnJunk(ServerCore):
    """Takes for granted that a model decodes."""

    def decode(self, data: bytes) -> Model:
        return decode_or_crash(data)


@defect("plain-tables-only", "FL-PAY-002")
class PlainTablesOnly(ServerCore):
    """Reads only the dict tables of recent torch, not OrderedDicts."""

    def decode(self, data: bytes) -> Model:
        return decode_plain_tables(data)


@defect("never-sends-operations", "FL-RUN-001", slow=True)
class NeverSendsOperations(ServerCore):
    """Builds each TRAIN, but never starts the call that would send it."""

    def distribute(self, *_: object, **__: object) -> None:
        pass


@defect("reinitialises-model", "FL-RUN-002")
class ReinitialisesModel(ServerCore):
    """Takes only the architecture from Run, and starts from weights of its own."""

    def train(self, run: Run, round_id: int) -> None:
        if round_id == 0:
            run.model = self.decode(run.model.with_tensors({n: 0 * t for n, t in run.model.tensors.items()}))
        super().train(run, round_id)


@defect("one-round-too-many", "FL-RUN-003")
class OneRoundTooMany(ServerCore):
    """Counts rounds from 0 up to and including `rounds`."""

    def is_last(self, round_id: int) -> bool:
        return super().is_last(round_id - 1)


@defect("second-run-takes-over", "FL-RUN-005")
class SecondRunTakesOver(ServerCore):
    """A new Run ends the one that is under way."""

    def start(self, caller: Caller, request: pb.RunRequest) -> None:
        if self.run and self.run.phase:
            self.run.phase = None
            self.finish(self.run, Refusal("replaced by a new run", pb.SC_UNKNOWN))
        super().start(caller, request)


@defect("keeps-last-model", "FL-RUN-006")
class KeepsLastModel(ServerCore):
    """A later Run goes on from the model that the last one ended with, if the two are of one shape."""

    _last: Model | None = None

    def finish(self, run: Run, failure: Refusal | None = None) -> None:
        self._last = run.model
        super().finish(run, failure)

    def train(self, run: Run, round_id: int) -> None:
        if round_id == 0 and self._last and self._last.layout == run.model.layout:
            run.model = self._last
        super().train(run, round_id)


@defect("caches-addresses", "FL-RUN-007")
class CachesAddresses(ServerCore):
    """Keeps the first address that it saw for each client id, as upstream does."""

    @cached_property
    def _known(self) -> dict[str, str]:
        return {}

    def roster(self, request: pb.RunRequest) -> list[Member]:
        members = super().roster(request)
        return [replace(each, address=self._known.setdefault(each.client_id, each.address)) for each in members]


@defect("stop-waits-for-round", "FL-STOP-001", slow=True)
class StopWaitsForRound(ServerCore):
    """Answers Stop only when the run has ended."""

    _stoppers: tuple[Caller, ...] = ()

    def accept(self, caller: Caller, response: object = None) -> None:
        if caller.method.name == "Stop":
            self._stoppers += (caller,)
            return
        super().accept(caller)
        if caller.method.name == "Run":
            for stopper in self._stoppers:
                super().accept(stopper)
            self._stoppers = ()


@defect("ignores-stop", "FL-STOP-002")
class IgnoresStop(ServerCore):
    """Sets a flag on Stop that the loop over rounds never reads."""

    def advance(self, run: Run) -> None:
        run.stopping = False
        super().advance(run)


@defect("stop-sticks", "FL-STOP-004")
class StopSticks(ServerCore):
    """Never clears the stop flag, so every later run ends after one round."""

    _stopped = False

    def stop(self, caller: Caller) -> None:
        super().stop(caller)
        self._stopped = True

    def train(self, run: Run, round_id: int) -> None:
        run.stopping = self._stopped
        super().train(run, round_id)


@defect("refuses-over-grpc", "FL-WIRE-004")
class RaisesRefusals(RefusesOverGrpc, ServerCore):
    """Lets every refusal escape from the handler as an exception."""


@defect("answers-run-at-once", "FL-RUN-004")
class AnswersRunAtOnce(ServerCore):
    """Answers Run as soon as training has been started."""

    def start(self, caller: Caller, request: pb.RunRequest) -> None:
        super().start(caller, request)
        self.accept(caller)


@defect("busy-after-bad-model", "FL-RUN-008")
class BusyAfterBadModel(ServerCore):
    """Sets its busy flag before it decodes the model, and leaves it set when that fails."""

    _busy = False

    def start(self, caller: Caller, request: pb.RunRequest) -> None:
        if self._busy:
            raise Refusal("a run is under way", pb.SC_ALREADY_EXISTS)
        self.roster(request)
        self._busy = True
        super().start(caller, request)

    def finish(self, run: Run, failure: Refusal | None = None) -> None:
        self._busy = False
        super().finish(run, failure)


@defect("ends-with-caller", "FL-RUN-011")
class EndsWithCaller(ServerCore):
    """Trains under the context of the Run call, so training stops when that is cancelled."""

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        if self.run and event == Received(self.run.caller.peer, Cancel(self.run.caller.call_id)):
            self.run.stopping = True
        return super().handle(event, now)


@defect("waits-for-no-clients", "FL-RUN-009", slow=True)
class WaitsForNoClients(ServerCore):
    """Starts a run with an empty roster, and waits for an upload to wake it, as upstream does."""

    def roster(self, request: pb.RunRequest) -> list[Member]:
        return super().roster(request) if request.clients else []


@defect("busy-after-failure", "FL-RUN-010")
class BusyAfterFailure(ServerCore):
    """Clears its busy flag only at the regular end of a run, as upstream does."""

    def finish(self, run: Run, failure: Refusal | None = None) -> None:
        super().finish(run, failure)
        self.run = run if failure else None


@defect("idle-stop-succeeds", "FL-STOP-003")
class IdleStopSucceeds(ServerCore):
    """Answers SC_OK to Stop whether or not there is a run."""

    def stop(self, caller: Caller) -> None:
        if self.run:
            super().stop(caller)
        else:
            self.accept(caller)
