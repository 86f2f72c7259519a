"""Whether a rule's replicas lie as far apart as Prophet could have put them. It uses nothing of the core."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from wireproof_simulator.worlds.prophet.raft.shard import Member
from wireproof_simulator.worlds.prophet.rules import admits
from wireproof_simulator.worlds.prophet.section import Rule
from wireproof_simulator.worlds.prophet.store.store import Store

LOW_SPACE = 0.2
FEW_REPLICAS, AMPLE_BYTES = 30, 8 * 2**30

Place = tuple[str, ...]
"""A store's location labels, the widest first."""


def has_room(store: Store) -> bool:
    """As v0.3.0 decides it: a fifth of the disk is free, or much is free on a store with few replicas."""
    is_ample = store.available > AMPLE_BYTES and len(store.held) < FEW_REPLICAS
    return is_ample or store.available / store.capacity >= LOW_SPACE


class Placing:
    """For one rule, and the stores as they are now."""

    def __init__(self, rule: Rule, stores: Mapping[int, Store]) -> None:
        self.admitted = {id_ for id_, store in stores.items() if admits(rule, store.labels) and not store.leaving}
        self._stores = stores
        self._keys = keys = rule.location_labels
        self._isolated = keys.index(rule.isolation_level) + 1 if rule.isolation_level in keys else 0

    def are_apart(self, chosen: Sequence[Member], members: Sequence[Member]) -> bool:
        """Prophet moves one of the most crowded replicas. It must have done so if each of them has a better store."""
        keys = self._keys
        if not keys or len({self._stores[member.store].labels[keys[0]] for member in chosen}) == len(chosen):
            return True
        places = [self._place(member.store) for member in chosen]
        if self._isolated and len({place[: self._isolated] for place in places}) < len(places):
            return False
        rests = [[*places[:position], *places[position + 1 :]] for position in range(len(places))]
        crowdings = [_crowding(place, rest) for place, rest in zip(places, rests, strict=True)]
        worst, taken = max(crowdings), {member.store for member in members}
        return not all(
            self._has_better(worst, rest, taken) for rest, each in zip(rests, crowdings, strict=True) if each == worst
        )

    def _has_better(self, crowding: list[int], others: Sequence[Place], taken: set[int]) -> bool:
        # Below the narrowest label that it shares, no store can do better.
        depth = max(self._isolated, sum(map(bool, crowding)))
        for place, stores in self._open_stores[depth].items():
            there = _crowding(place, others)
            if there < crowding[:depth] and not (self._isolated and there[self._isolated - 1]) and not stores <= taken:
                return True
        return False

    @cached_property
    def _open_stores(self) -> Mapping[int, Mapping[Place, set[int]]]:
        """Those that could take a replica, by their places down to each depth."""
        found: defaultdict[int, defaultdict[Place, set[int]]] = defaultdict(lambda: defaultdict(set))
        for id_ in self.admitted:
            store = self._stores[id_]
            if store.machine.running and store.uplink.rounds and has_room(store):
                for depth in range(1, len(self._keys) + 1):
                    found[depth][self._place(id_)[:depth]].add(id_)
        return found

    def _place(self, store: int) -> Place:
        return tuple([self._stores[store].labels[key] for key in self._keys])


def _crowding(place: Place, others: Sequence[Place]) -> list[int]:
    """How many of the others share its zone, its rack and so on."""
    return [sum(other[:depth] == place[:depth] for other in others) for depth in range(1, len(place) + 1)]
