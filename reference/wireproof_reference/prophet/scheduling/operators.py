"""The operators that are running: each shard has at most one, sent step by step until it ends."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from pyroaring import BitMap64

from wireproof_reference.prophet.channels import Channels
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.scheduling.health import Health
from wireproof_reference.prophet.scheduling.loads import Loads
from wireproof_reference.prophet.scheduling.steps import AddLearner, Remove, Step, Transfer
from wireproof_reference.prophet.scheduling.waiting import Wait
from wireproof_reference.prophet.shards import Shard, Shards
from wireproof_reference.prophet.stores import Stores

LONG_LIFE_SECONDS = 600.0
SHORT_LIFE_SECONDS = 10.0
QUICK_RESEND = 0.4
"""The share of `resend_interval` after which a command that moves no data is repeated."""


_NO_SHARDS = BitMap64()


class Kind(StrEnum):
    REPAIR = "repair"
    MOVE = "move"
    LEADER = "leader"
    MERGE = "merge"

    @cached_property
    def full(self) -> Wait:
        return Wait("too many operators are running", self.value)


LIMITS = {Kind.REPAIR: 64, Kind.MOVE: 2048, Kind.LEADER: 4, Kind.MERGE: 8}


@dataclass(eq=False)
class Operator:
    kind: Kind
    purpose: str
    shard: Shard
    """As it was when the operator was planned."""
    steps: Sequence[Step]
    partner: int = 0
    """The target of a merge, which gets no operator of its own meanwhile."""
    position: int = 0
    explained: int = 0
    """By how much its finished steps may have raised confVer."""
    expires_at: float = 0.0
    influence: list[tuple[int, int, int]] = field(default_factory=list)
    """The MiB and leaders that its remaining steps will bring to each store."""


class Operators:
    def __init__(
        self, context: Context, stores: Stores, shards: Shards, health: Health, loads: Loads, channels: Channels
    ) -> None:
        self._context = context
        self._stores = stores.by_id
        self._shards = shards.by_id
        self._health = health
        self._loads = loads
        self._channels = channels
        self.running: dict[int, Operator] = {}
        self.by_partner: dict[int, Operator] = {}
        self.outcomes: Counter[tuple[str, str]] = Counter()
        """How many operators of each purpose have finished, expired or been cancelled."""
        self.observers: list[Callable[[Operator], None]] = []
        """Each is told of an operator that has ended."""
        self.woken = BitMap64()
        self._counts: Counter[Kind] = Counter()

    def take_woken(self) -> BitMap64:
        if not self.woken:
            return _NO_SHARDS
        woken, self.woken = self.woken, BitMap64()
        return woken

    def is_engaged(self, id_: int) -> bool:
        return id_ in self.running or id_ in self.by_partner

    def obstacle(self, kind: Kind, removing_from: Sequence[int] = ()) -> Wait | None:
        for store in removing_from:
            # A store that has been taken offline is emptied as fast as the others can take its replicas.
            if (free_at := self._health.removals.free_at(store)) > self._context.now and self._stores[store].up:
                return Wait("the store limit on removals", store, free_at, "store_limit")
        return kind.full if self._counts[kind] >= LIMITS[kind] else None

    def start(self, operator: Operator) -> None:
        shard = operator.shard
        self.running[shard.id] = operator
        if operator.partner:
            self.by_partner[operator.partner] = operator
        self._counts[operator.kind] += 1
        self.woken.add(shard.id)
        copying = [step for step in operator.steps if isinstance(step, (AddLearner, Remove))]
        for step in copying:
            limit = self._health.additions if isinstance(step, AddLearner) else self._health.removals
            limit.charge(step.replica.store, shard.size)
        operator.expires_at = self._context.now + (LONG_LIFE_SECONDS if copying else SHORT_LIFE_SECONDS)
        self.advance(shard)

    def advance(self, shard: Shard) -> None:
        """Move past the steps that the shard shows as done, and send the next."""
        operator = self.running.get(shard.id)
        if operator is None:
            return
        steps, planned = operator.steps, operator.shard
        while operator.position < len(steps) and steps[operator.position].is_done(shard):
            operator.explained += steps[operator.position].conf_changes(shard)
            operator.position += 1
            self._context.cancel(("resend", shard.id))
        if operator.position == len(steps):
            self.end(operator, "finished")
            return
        step = steps[operator.position]
        meddled = shard.conf_ver - planned.conf_ver > operator.explained + step.conf_changes(shard)
        if meddled or (shard.version, shard.state) != (planned.version, planned.state) or not step.is_possible(shard):
            self.end(operator, "cancelled")
            return
        self._set_influence(operator, _influence(steps[operator.position :], shard))
        self.send(operator, step, shard)
        seconds = self._context.settings.resend_interval * (1 if step.moves_data else QUICK_RESEND)
        self._context.after(("resend", shard.id), seconds, lambda: self._resend(operator))

    def send(self, operator: Operator, step: Step, shard: Shard) -> None:
        if command := step.command(shard):
            self._channels.push(shard, command)

    def end(self, operator: Operator, outcome: str) -> None:
        del self.running[operator.shard.id]
        self.by_partner.pop(operator.partner, None)
        self._counts[operator.kind] -= 1
        self.outcomes[operator.purpose, outcome] += 1
        self._set_influence(operator, [])
        self._context.cancel(("resend", operator.shard.id))
        for observer in self.observers:
            observer(operator)

    def _resend(self, operator: Operator) -> None:
        shard, step = self._shards[operator.shard.id], operator.steps[operator.position]
        # An operator that depends on a dead store would hold its place for all of its life.
        lost_leader = not self._channels.reaches_leader(shard) and not self._is_alive(shard.leader.store)
        lost_target = isinstance(step, AddLearner | Transfer) and not self._is_alive(step.replica.store)
        if self._context.now >= operator.expires_at:
            self.end(operator, "expired")
        elif lost_leader or lost_target:
            self.end(operator, "cancelled")
        else:
            self.advance(shard)

    def _is_alive(self, store: int) -> bool:
        return self._health.is_alive(self._stores[store])

    def _set_influence(self, operator: Operator, influence: list[tuple[int, int, int]]) -> None:
        if influence != operator.influence:
            group = self._loads.of(operator.shard.group_key)
            for sign, shifts in ((-1, operator.influence), (1, influence)):
                for store, size, leaders in shifts:
                    group.shift(store, sign * size, sign * leaders)
            operator.influence = influence


def _influence(steps: Sequence[Step], shard: Shard) -> list[tuple[int, int, int]]:
    shifts = []
    for step in steps:
        if isinstance(step, AddLearner) and not step.current(shard):
            shifts.append((step.replica.store, shard.size, 0))
        elif isinstance(step, Remove):
            shifts.append((step.replica.store, -shard.size, 0))
        elif isinstance(step, Transfer):
            shifts += [(shard.leader.store, 0, -1), (step.replica.store, 0, 1)]
    return shifts
