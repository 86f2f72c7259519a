"""The defects of the reference server and tracker that show in a simulation, and some that only faults bring out."""

from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Failure
from wireproof_reference.coala.mistakes import DefaultMessageLimit
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.defects import DEFECTS as SERVER_DEFECTS
from wireproof_reference.coala.server.state import Member, Phase, Run
from wireproof_reference.coala.tracker.defects import DEFECTS as TRACKER_DEFECTS
from wireproof_reference.coala.unary import Answer
from wireproof_reference.defects import Defect, Defects
from wireproof_simulator.scenario.registry import Reference
from wireproof_simulator.worlds.coala import invariants


def _hosted(core: type) -> type | None:
    return None if issubclass(core, DefaultMessageLimit) else core


REFERENCES = [Reference(f"coala-{role}", _hosted, "the gRPC server") for role in ("server", "client", "tracker")]

DEFECTS: Defects[type] = Defects("simulator")
defect = DEFECTS.marker(lambda part: part)

_AGGREGATES = (invariants.WEIGHTED_MEAN.name, invariants.OWN_AGGREGATE.name)

for _known, _breaks in (
    (SERVER_DEFECTS["unweighted-mean"], _AGGREGATES),
    (SERVER_DEFECTS["keeps-old-uploads"], _AGGREGATES),
    (SERVER_DEFECTS["weights-in-arrival-order"], _AGGREGATES),
    (SERVER_DEFECTS["counts-stale-uploads"], (invariants.NO_STALE_UPLOAD.name,)),
    (SERVER_DEFECTS["counts-duplicates"], (invariants.ONE_UPLOAD_EACH.name,)),
    (TRACKER_DEFECTS["loses-rounds"], (invariants.TRACKER_HOLDS_ROUNDS.name,)),
):
    DEFECTS.add(Defect(_known.name, _known.summary, _breaks, _known.variant))


@defect("resends-first-model", invariants.MODEL_HANDED_ON.name)
class ResendsFirstModel(ServerCore):
    """Encodes the model for its operations once, and never again."""

    _encoded = b""

    def operation(self, run: Run, phase: Phase, client: Member) -> pb.OperateRequest:
        request = super().operation(run, phase, client)
        request.model = self._encoded = self._encoded or request.model
        return request


@defect("waits-for-every-client", invariants.ROUNDS_GO_ON.name)
class WaitsForEveryClient(ServerCore):
    """Has no deadline for a round, as upstream has none."""

    def open_phase(self, run: Run, operation: pb.OperationType.ValueType, clients: list[Member]) -> Phase:
        phase = super().open_phase(run, operation, clients)
        self.cancel("deadline")
        return phase


@defect("shuns-unreachable-clients", invariants.ROUNDS_GO_ON.name)
class ShunsUnreachableClients(ServerCore):
    """Strikes a client off the roster for good when one call to it fails."""

    def operation_answered(self, run: Run, phase: Phase, client: Member, answer: Answer) -> None:
        if isinstance(answer, Failure) and client in run.roster:
            run.roster.remove(client)
        super().operation_answered(run, phase, client, answer)
