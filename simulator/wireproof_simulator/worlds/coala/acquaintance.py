"""What the server has seen of each client, and its choice of them for a round."""

from typing import Any

from wireproof_reference.coala.server.state import Member
from wireproof_simulator.worlds.coala.clients import Clients, number_at
from wireproof_simulator.worlds.coala.selection import Candidate, Select, Selector


class Acquaintance:
    def __init__(self, clients: Clients, select: Select, *, buffered: bool) -> None:
        self._clients = clients
        self._buffered = buffered
        self._known = [Candidate(n, clients.name(n), samples) for n, samples in enumerate(clients.problem.samples)]
        self._selector = Selector(clients.coala.selection, select, self._known, clients.simulation.seed)
        self._rounds = 0

    def choose(self, roster: list[Member]) -> list[Member]:
        """Buffered rounds keep `clients_per_round` at work, so they ask only for as many as have finished."""
        coala, now = self._clients.coala, self._clients.simulation.now
        for each in self._known:
            each.available = self._clients.is_available(each.number)
            each.busy = each.asked_at is not None and now < each.asked_at + coala.round_timeout
        count = coala.clients_per_round - (sum(each.busy for each in self._known) if self._buffered else 0)
        self._rounds += 1
        chosen = self._selector.choose(self._rounds, max(0, count), lambda each: not (self._buffered and each.busy))
        members = {number_at(member.address): member for member in roster}
        for each in chosen:
            each.selected += 1
        return [members[each.number] for each in chosen if each.number in members]

    def asked(self, address: str) -> None:
        known = self._known[number_at(address)]
        known.asked_at = known.asked_at if known.busy else self._clients.simulation.now

    def declined(self, address: str) -> None:
        if not (known := self._known[number_at(address)]).busy:
            known.asked_at = None

    def uploaded(self, request: Any, *, counted: bool) -> None:
        if (number := self._clients.numbers.get(request.client_id)) is None:
            return
        known = self._known[number]
        known.counted += counted
        if losses := request.content.metric.train_metric.get("loss"):
            known.last_loss = losses.values[-1].number_value
        if known.asked_at is not None:
            known.last_seconds, known.asked_at = self._clients.simulation.now - known.asked_at, None
