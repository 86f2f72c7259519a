"""The reference server with other rules for whom a round asks, when it ends and which uploads count."""

import math
from collections.abc import Callable
from typing import Any

from wireproof_protos.coala.models import Model
from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.server.aggregation import Tensors, Update
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.state import Member, Phase, Run
from wireproof_reference.coala.unary import Caller, Refusal


class SelectingServer(ServerCore):
    choose: Callable[[list[Member]], list[Member]] | None = None
    quorum: float = math.inf
    """So many uploads end a round, whoever is still at work."""

    def select(self, roster: list[Member], round_id: int) -> list[Member]:
        return self.choose(roster) if self.choose else super().select(roster, round_id)

    def close_if_complete(self, run: Run, phase: Phase) -> None:
        if len(phase.uploads) >= self.quorum:
            self.close_phase(run, phase)
        elif self.ends_without_quorum():
            super().close_if_complete(run, phase)

    def ends_without_quorum(self) -> bool:
        """Once no client that it asked can still upload."""
        return True


class BufferingServer(SelectingServer):
    """FedBuff. An upload for an earlier round counts as the change that it made, and less the older it is."""

    max_staleness = 0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._sent: dict[int, tuple[Tensors, set[str]]] = {}
        """For each recent round, its model and the clients whose upload for it has counted."""
        self._between_rounds: list[tuple[Caller, Any]] = []

    def ends_without_quorum(self) -> bool:
        return False

    def train(self, run: Run, round_id: int) -> None:
        self._sent[round_id] = run.model.tensors, set()
        self._sent.pop(round_id - self.max_staleness - 1, None)
        super().train(run, round_id)
        self.after("between rounds", 0, self._take_waiting)

    def upload(self, caller: Caller, request: Any) -> None:
        if self.run and not self.run.phase:
            self._between_rounds.append((caller, request))
        else:
            super().upload(caller, request)

    def finish(self, run: Run, failure: Refusal | None = None) -> None:
        super().finish(run, failure)
        self._take_waiting()

    def require_current(self, run: Run, request: Any) -> None:
        if request.task_id != run.task_id or request.round_id not in self._sent:
            super().require_current(run, request)
        if request.client_id in self._sent[request.round_id][1]:
            raise Refusal(f"{request.client_id!a:.80} has already uploaded for that round", pb.SC_ALREADY_EXISTS)

    def add_model(self, run: Run, request: Any, model: Model) -> None:
        assert run.round.aggregator
        (base, counted), current = self._sent[request.round_id], run.model.tensors
        counted.add(request.client_id)
        trust = (1 + run.round.id - request.round_id) ** -0.5
        moved = {
            name: current[name] + trust * (each.astype(float) - base[name]) for name, each in model.tensors.items()
        }
        run.round.aggregator.add(Update(request.client_id, self.weight(request.content.data_size), moved))

    def _take_waiting(self) -> None:
        waiting, self._between_rounds = self._between_rounds, []
        for caller, request in waiting:
            try:
                self.upload(caller, request)
            except Refusal as refusal:
                self.refuse(caller, refusal)
