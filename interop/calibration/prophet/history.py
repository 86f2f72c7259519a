"""The simulator's figures, worked out from what real stores say of their own replicas."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from interop.calibration.family import Values

Event = dict[str, Any]


@dataclass
class Shard:
    epoch: tuple[int, int] = (-1, -1)
    voters: set[int] = field(default_factory=set)
    learners: set[int] = field(default_factory=set)
    retired: bool = False
    holders: set[int] = field(default_factory=set)
    """The running stores whose replica has caught up as far as its own admission."""
    leaders: set[int] = field(default_factory=set)
    last_leader: int = 0


class Spells:
    """For how long shards are in one bad state."""

    def __init__(self) -> None:
        self.since: dict[int, float] = {}
        self.longest_of_one = self.longest_of_any = 0.0
        self._began = 0.0

    def note(self, shard: int, ails: bool, now: float) -> None:
        if ails and shard not in self.since:
            self._began = self._began if self.since else now
            self.since[shard] = now
        elif not ails and shard in self.since:
            self.longest_of_one = max(self.longest_of_one, now - self.since.pop(shard))
            if not self.since:
                self.longest_of_any = max(self.longest_of_any, now - self._began)


class History:
    def __init__(self, events: Iterable[Event], began: float, replicas: int) -> None:
        """Events before `began` only say how the cluster stood."""
        self.changed_at = self.disturbed_at = began
        self._time_to_balance = 0.0
        self._began = began
        self._replicas = replicas
        self._shards: dict[int, Shard] = {}
        self._short, self._leaderless = Spells(), Spells()
        self._counts: Counter[str] = Counter()
        self._draining: dict[int, float] = {}
        self._time_to_drain = 0.0
        self._gave_up = False
        self._down: set[int] = set()
        for event in events:
            self._take(event, max(event["time"], began))

    @property
    def is_sound(self) -> bool:
        return not (self._short.since or self._leaderless.since or self._draining)

    def values(self) -> Values:
        values: Values = {
            "longest_without_leader": None if self._leaderless.since else self._leaderless.longest_of_one,
            "time_to_repair": None if self._short.since else self._short.longest_of_any,
            "time_to_balance": None if self._gave_up else self._time_to_balance,
            **{name: self._counts[name] for name in ("snapshots", "splits", "replicas_added", "elections")},
        }
        if self._draining or self._time_to_drain:
            values["time_to_drain"] = None if self._draining else self._time_to_drain
        return {name: value and round(value, 2) for name, value in values.items()}

    def _count(self, name: str, now: float) -> None:
        self._counts[name] += now > self._began

    def _take(self, event: Event, now: float) -> None:
        kind, store = event["event"], event.get("store", 0)
        if kind == "gave-up":
            self._gave_up = True
        elif kind == "disturbed":
            self.disturbed_at = now
        elif kind == "drain":
            self._draining[store] = self.disturbed_at = now
        elif kind == "snapshot":
            self._count("snapshots", now)
        elif kind == "killed":
            self._down.add(store)
            for id_, shard in self._shards.items():
                shard.holders.discard(store)
                shard.leaders.discard(store)
                self._assess(id_, now)
        else:
            self._down.discard(store)
            self._update(self._shards.setdefault(event["shard"], Shard()), event, now)
            self._assess(event["shard"], now)

    def _update(self, shard: Shard, event: Event, now: float) -> None:
        kind, store, members = event["event"], event["store"], {*event["voters"], *event["learners"]}
        (shard.holders.add if store in members and kind != "destroyed" else shard.holders.discard)(store)
        if kind == "leads":
            self._count("elections", now)
            if shard.last_leader in shard.holders - {store}:
                self._note_move(shard, now)
            shard.leaders.add(store)
            shard.last_leader = store
        elif kind in ("follows", "destroyed"):
            shard.leaders.discard(store)
        if kind == "split" and not shard.retired:
            shard.retired, self.changed_at = True, now
            self._count("splits", now)
        if members and (epoch := (event["version"], event["conf_ver"])) > shard.epoch:
            before = shard.voters | shard.learners
            if before and epoch[1] > shard.epoch[1]:
                self._note_move(shard, now)
            if before and members - before:
                self._count("replicas_added", now)
            shard.epoch, shard.voters, shard.learners = epoch, set(event["voters"]), set(event["learners"])
            for drained in (before - members) & self._draining.keys():
                self._note_drained(drained, now)

    def _note_move(self, shard: Shard, now: float) -> None:
        """Stores are not told why. A move is for balance unless a member is down or is being drained."""
        self.changed_at = now
        if not (shard.retired or shard.voters & (self._down | self._draining.keys())):
            self._time_to_balance = max(self._time_to_balance, now - self.disturbed_at)

    def _note_drained(self, store: int, now: float) -> None:
        if not any(store in shard.voters | shard.learners for shard in self._shards.values() if not shard.retired):
            self._time_to_drain = max(self._time_to_drain, now - self._draining.pop(store))

    def _assess(self, id_: int, now: float) -> None:
        shard = self._shards[id_]
        runs = bool(shard.voters) and not shard.retired
        self._short.note(id_, runs and len(shard.voters & shard.holders) < self._replicas, now)
        self._leaderless.note(id_, runs and not shard.leaders, now)
