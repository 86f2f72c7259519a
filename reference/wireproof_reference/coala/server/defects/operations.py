"""Defects in whom a round chooses, and what it sends them."""

from collections.abc import Callable

import numpy as np

from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.payload_mistakes import as_state_dict, in_double_precision
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.defects.registry import DEFECTS, defect
from wireproof_reference.coala.server.state import Member, Phase, Run

Rewrite = Callable[[ServerCore, pb.OperateRequest, int], None]
"""Gets the server, an operation, and its client's place among those of the phase."""


def _rewriting(rewrite: Rewrite) -> type[ServerCore]:
    class Rewriting(ServerCore):
        def operation(self, run: Run, phase: Phase, client: Member) -> pb.OperateRequest:
            request = super().operation(run, phase, client)
            rewrite(self, request, phase.clients.index(client))
            return request

    return Rewriting


operation_defect = DEFECTS.marker(_rewriting)


@operation_defect("sends-state-dict", "FL-PAY-001")
def sends_state_dict(server: ServerCore, request: pb.OperateRequest, place: int) -> None:
    """Sends the state dict, as most other frameworks do."""
    request.model = as_state_dict(request.model)


@operation_defect("sends-doubles", "FL-PAY-003")
def sends_doubles(server: ServerCore, request: pb.OperateRequest, place: int) -> None:
    """Keeps parameters in double precision, and sends them so."""
    request.model = in_double_precision(request.model)


@operation_defect("index-by-position", "FL-OPS-001")
def index_by_position(server: ServerCore, request: pb.OperateRequest, place: int) -> None:
    """Gives each client its place in the selection as data_index."""
    request.data_index = place


@operation_defect("task-id-for-first-only", "FL-OPS-002")
def task_id_for_first_only(server: ServerCore, request: pb.OperateRequest, place: int) -> None:
    """Moves the task id into the first request of a phase, which leaves it empty for the rest."""
    if place:
        request.config.task_id = ""


@operation_defect("swaps-batch-sizes", "FL-OPS-003")
def swaps_batch_sizes(server: ServerCore, request: pb.OperateRequest, place: int) -> None:
    """Has clients train with the test batch size."""
    request.config.batch_size = server.settings.client.test_batch_size


@operation_defect("tracks-if-either", "FL-OPS-004")
def tracks_if_either(server: ServerCore, request: pb.OperateRequest, place: int) -> None:
    """Asks for metrics when the server or the client is set to track."""
    request.config.track = server.settings.server.track or server.settings.client.track


@operation_defect("no-test-batch-size", "FL-TEST-001")
def no_test_batch_size(server: ServerCore, request: pb.OperateRequest, place: int) -> None:
    """Leaves test_batch_size at 0 in a TEST too."""
    request.config.test_batch_size = 0


@defect("selects-with-replacement", "FL-SEL-001")
class SelectsWithReplacement(ServerCore):
    """Draws each of a round's clients independently, so one can be drawn twice."""

    def select(self, roster: list[Member], round_id: int) -> list[Member]:
        count = len(super().select(roster, round_id))
        if count == len(roster):
            return roster
        return [roster[place] for place in np.random.RandomState(round_id).choice(len(roster), count)]


@defect("awaits-uncapped-count", "FL-SEL-002", slow=True)
class AwaitsUncappedCount(ServerCore):
    """Waits for clients_per_round uploads even when the roster is smaller."""

    def close_if_complete(self, run: Run, phase: Phase) -> None:
        if len(phase.uploads) + len(phase.dropped) >= self.settings.server.clients_per_round:
            super().close_if_complete(run, phase)


@defect("same-draw-every-round", "FL-SEL-003")
class SameDrawEveryRound(ServerCore):
    """Seeds its generator anew in each round, with the same seed."""

    def select(self, roster: list[Member], round_id: int) -> list[Member]:
        return super().select(roster, 0)


@defect("selects-from-the-end", "FL-SEL-004")
class SelectsFromTheEnd(ServerCore):
    """Pops a round's clients off the end of the roster."""

    def select(self, roster: list[Member], round_id: int) -> list[Member]:
        return super().select(roster[::-1], round_id)


@defect("one-client-at-a-time", "FL-OPS-005", slow=True)
class OneClientAtATime(ServerCore):
    """Sends the next operation only when the last client has uploaded."""

    def distribute(self, run: Run, phase: Phase, *, impatient: bool = False) -> None:
        if phase.unsent and len(phase.unsent) == phase.outstanding:
            self.send_operation(run, phase, phase.unsent.popleft())

    def close_if_complete(self, run: Run, phase: Phase) -> None:
        self.distribute(run, phase)
        super().close_if_complete(run, phase)
