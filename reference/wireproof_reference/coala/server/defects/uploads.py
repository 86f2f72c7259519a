"""Defects in which uploads count, and when a round has enough of them."""

from typing import Any

from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.defects.registry import defect
from wireproof_reference.coala.server.state import Phase, Run
from wireproof_reference.coala.unary import Caller, Refusal


@defect("upload-waits-for-round", "FL-UPL-001", slow=True)
class UploadWaitsForRound(ServerCore):
    """Each Upload handler waits at a barrier until the last client is there."""

    _held: tuple[Caller, ...] = ()

    def accept(self, caller: Caller, response: object = None) -> None:
        if caller.method.name == "Upload":
            self._held += (caller,)
        else:
            super().accept(caller)

    def close_phase(self, run: Run, phase: Phase) -> None:
        for caller in self._held:
            super().accept(caller)
        self._held = ()
        super().close_phase(run, phase)


@defect("closes-on-majority", "FL-UPL-002")
class ClosesOnMajority(ServerCore):
    """Ends training as soon as most of the clients have uploaded."""

    def close_if_complete(self, run: Run, phase: Phase) -> None:
        if phase.training and 2 * len(phase.uploads) > len(phase.clients):
            self.close_phase(run, phase)
        else:
            super().close_if_complete(run, phase)


@defect("roster-names-only", "FL-UPL-003")
class RosterNamesOnly(ServerCore):
    """Refuses an upload whose client_id is not in the roster."""

    def require_first(self, phase: Phase, client_id: str) -> None:
        if all(client.client_id != client_id for client in phase.clients):
            raise Refusal("unknown client", pb.SC_NOT_FOUND)
        super().require_first(phase, client_id)


@defect("misses-early-uploads", "FL-UPL-004", slow=True)
class MissesEarlyUploads(ServerCore):
    """Begins to wait only when every Operate is answered, and misses a wake-up before that, as upstream does."""

    _missed: Phase | None = None

    def close_if_complete(self, run: Run, phase: Phase) -> None:
        if phase.outstanding <= 0 and phase.sending:
            self._missed = phase
        if phase is not self._missed:
            super().close_if_complete(run, phase)


@defect("requires-metric", "FL-UPL-005")
class RequiresMetric(ServerCore):
    """Treats the metric as a required field."""

    def upload(self, caller: Caller, request: Any) -> None:
        if not request.content.HasField("metric"):
            raise Refusal("content.metric is missing")
        super().upload(caller, request)


@defect("counts-duplicates", "FL-UPL-006")
class CountsDuplicates(ServerCore):
    """Counts uploads and not clients, as upstream does."""

    def require_first(self, phase: Phase, client_id: str) -> None:
        if client_id in phase.uploads:
            phase.uploads[f"{client_id}#{len(phase.uploads)}"] = phase.uploads.pop(client_id)


@defect("counts-stale-uploads", "FL-UPL-007")
class CountsStaleUploads(ServerCore):
    """Never reads an upload's task and round, as upstream does not."""

    def require_current(self, run: Run, request: Any) -> None:
        pass


@defect("queues-idle-uploads", "FL-UPL-008")
class QueuesIdleUploads(ServerCore):
    """Uploads go into a queue that only a run empties, and that run takes them for its own."""

    _queued: tuple[tuple[Caller, Any], ...] = ()

    def upload(self, caller: Caller, request: Any) -> None:
        if self.run:
            super().upload(caller, request)
        else:
            self._queued += ((caller, request),)
            self.accept(caller)

    def train(self, run: Run, round_id: int) -> None:
        super().train(run, round_id)
        queued, self._queued = self._queued, ()
        for caller, request in queued:
            request.task_id = run.task_id
            self.serve(caller, request)


@defect("counts-before-decoding", "FL-UPL-009")
class CountsBeforeDecoding(ServerCore):
    """Marks a client as done before it looks at the data."""

    def require_first(self, phase: Phase, client_id: str) -> None:
        super().require_first(phase, client_id)
        phase.uploads[client_id] = 0


@defect("acknowledges-every-upload", "FL-UPL-010")
class AcknowledgesEveryUpload(ServerCore):
    """Answers SC_OK and only then looks at an upload, as upstream does."""

    def refuse(self, caller: Caller, refusal: Refusal) -> None:
        if caller.method.name == "Upload":
            self.accept(caller)
        else:
            super().refuse(caller, refusal)
