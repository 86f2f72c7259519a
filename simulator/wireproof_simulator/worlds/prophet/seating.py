"""The shards at the start, in columns. A shard's heartbeat is made from them when it is first asked for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat

from pyroaring import BitMap64

from wireproof_simulator.worlds.prophet.layout import Seats
from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.raft.node import FIRST_TERM
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER, VOTER, Beat, Shard, member_from
from wireproof_simulator.worlds.prophet.section import Rule


class Seating(Mapping[int, Beat]):
    """A shard's position is its place in key order, in which the ids rise too."""

    def __init__(self, seats: Iterable[Seats], stores: Sequence[int], free_ids: Sequence[int]) -> None:
        """`stores` are the ids of those on the machines."""
        self.in_key_order: list[int] = []
        self.sizes: list[int] = []
        self._firsts = [0]
        """For each shard, where its machines begin."""
        self._machines: list[int] = []
        self._learners: dict[int, int] = {}
        self._stores = stores
        self._made: dict[int, Beat] = {}
        self._positions: list[list[int]] = [[] for _ in stores]
        led: list[list[int]] = [[] for _ in stores]
        by_shape: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for position, (size, voters, learners) in enumerate(seats):
            self.in_key_order.append(id_ := free_ids[position + len(self._machines)])
            self.sizes.append(size)
            machines = [*voters, *learners] if learners else voters
            self._machines += machines
            self._firsts.append(len(self._machines))
            for machine in machines:
                self._positions[machine].append(position)
            if learners:
                self._learners[position] = len(learners)
            led[voters[0]].append(id_)
            by_shape[len(voters), len(learners)].append(id_)
        self.used_ids = free_ids[: len(self.sizes) + len(self._machines)]
        """Those of each shard and then of its replicas."""
        self.ids = BitMap64(self.in_key_order)
        self.starts = list(map(keys.boundary, range(len(self)), repeat(len(self))))
        self.by_shape = {shape: BitMap64(ids) for shape, ids in by_shape.items()}
        """By the numbers of voters and of learners."""
        self.held = dict(zip(stores, map(BitMap64, self.by_store(self.in_key_order).values()), strict=True))
        self.led = dict(zip(stores, map(BitMap64, led), strict=True))

    def __getitem__(self, id_: int) -> Beat:
        if not (beat := self._made.get(id_)):
            if id_ not in self.ids:
                raise KeyError(id_)
            beat = self._made[id_] = self._beat_at(self.ids.rank(id_) - 1)
        return beat

    def __iter__(self) -> Iterator[int]:
        return iter(self.in_key_order)

    def __len__(self) -> int:
        return len(self.in_key_order)

    def _beat_at(self, position: int) -> Beat:
        """Its first member leads, and its learners come last."""
        first, end = self._firsts[position : position + 2]
        learners = self._learners.get(position, 0)
        ids = self.used_ids[position + first + 1 : position + end + 1]
        stores = map(self._stores.__getitem__, self._machines[first:end])
        roles = [VOTER] * (end - first - learners) + [LEARNER] * learners
        members = tuple(map(member_from, zip(ids, stores, roles, strict=True)))
        last_key = self.starts[position + 1] if position + 1 < len(self.starts) else b""
        shard = Shard(self.in_key_order[position], self.starts[position], last_key, members)
        return Beat(shard, FIRST_TERM, members[0], self.sizes[position])

    def by_store(self, column: Sequence[int]) -> dict[int, Iterator[int]]:
        """The values of each store's shards, from one for each position."""
        return {store: map(column.__getitem__, each) for store, each in zip(self._stores, self._positions, strict=True)}

    def plainly_placed(self, rules: Sequence[Rule], labels: Mapping[int, Mapping[str, str]]) -> BitMap64:
        """Those that only have the voters of the one rule, each in a place of its own. `labels` are by usable store."""
        rule = rules[0]
        if len(rules) > 1 or rule.role != "voter" or rule.constraints:
            return BitMap64()
        places: defaultdict[int | str, BitMap64] = defaultdict(BitMap64)
        for store in self.held.keys() & labels.keys():
            places[labels[store][rule.location_labels[0]].lower() if rule.location_labels else store] |= self.held[
                store
            ]
        places.pop("", None)
        in_at_least = [self.by_shape.get((rule.count, 0), BitMap64()), *(BitMap64() for _ in range(rule.count))]
        for held in places.values():
            for count in range(rule.count, 0, -1):
                in_at_least[count] |= in_at_least[count - 1] & held
        return in_at_least[-1]
