"""Shards that have no raft group yet. Such a *dormant* shard is only the heartbeat that its leader would send.

It stays dormant through a crash that leaves it a quorum, the restart, and a hand-over of its lead. Only what others
can see of those takes place: who is deposed and elected, and when. Anything else has its group built, and the raft
code then lives through what was left out.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pyroaring import BitMap64

from wireproof_simulator.kernel.network import order_of
from wireproof_simulator.worlds.prophet.raft.node import TICK
from wireproof_simulator.worlds.prophet.raft.shard import VOTER, Beat, Member
from wireproof_simulator.worlds.prophet.seating import Seating
from wireproof_simulator.worlds.prophet.store.forecasts import Forecasts, Win
from wireproof_simulator.worlds.prophet.store.past import HandOver, Past
from wireproof_simulator.worlds.prophet.store.replica import Ground
from wireproof_simulator.worlds.prophet.store.store import Store

EXCHANGE = 1.0
"""Seconds within which four round trips and a write to an idle disk must be over."""
CALMING = 2 * TICK + EXCHANGE
"""After an election or a restart, until all replicas are in step and have traded a plain heartbeat."""


@dataclass(slots=True)
class _Story:
    """Of a shard whose leader has changed, or is about to."""

    beat: Beat
    former: Beat
    """That of the leader before."""
    calm_from: float = math.inf
    is_led: bool = True
    shown_at: float = -1.0
    """When others last saw a step of it."""
    hand_overs: tuple[HandOver, ...] = ()


class Dormancy:
    def __init__(self, ground: Ground, seating: Seating, build: Callable[[int], object], *, has_writes: bool) -> None:
        self.ids = seating.ids.copy()
        self.as_seated = seating.ids.copy()
        """Those whose leader has never changed."""
        self._seating = seating
        self._ground = ground
        self._simulation = simulation = ground.simulation
        self._stores = ground.stores
        self._build = build
        self._has_writes = has_writes
        self._forecasts = Forecasts(simulation, ground.stores)
        self._stories: dict[int, _Story] = {}
        self._outages: defaultdict[int, list[float]] = defaultdict(list)
        """By store: when it crashed, restarted, crashed again and so on."""
        self._calm_from: dict[int, float] = {}
        """By store, if it has ever crashed."""
        slowest_sync = max(machine.drive.sync_seconds() for machine in simulation.machines)
        # A defect would not show in a closed form.
        self._foresees = not simulation.parts and 4 * simulation.network.longest_round_trip + slowest_sync < EXCHANGE

    def beat(self, id_: int) -> Beat:
        return story.beat if (story := self._stories.get(id_)) else self._seating[id_]

    def beat_of(self, store: Store, id_: int) -> Beat:
        """The old leader may hear of a hand-over only after its heir is elected."""
        beat = self.beat(id_)
        return beat if beat.leader.store == store.id else self._stories[id_].former

    def leading_store(self, id_: int) -> Store | None:
        story = self._stories.get(id_)
        return self._stores[self.beat(id_).leader.store] if not story or story.is_led else None

    def take(self, id_: int) -> tuple[Beat, Past]:
        """Its group is being built, from what it was at the start."""
        beat, story = self._seating[id_], self._stories.pop(id_, None)
        self.ids.remove(id_)
        self.as_seated.discard(id_)
        outages = {store: self._outages[store] for _, store, _ in beat.shard.members if store in self._outages}
        return beat, Past(outages, story.hand_overs, story.shown_at) if story else Past(outages)

    def on(self, stores: Iterable[Store]) -> BitMap64:
        return BitMap64.union(BitMap64(), BitMap64(), *(store.held for store in stores)) & self.ids

    def is_calm(self, id_: int) -> bool:
        """All its replicas run, and are in step."""
        now = self._simulation.now
        if (story := self._stories.get(id_)) and story.calm_from > now:
            return False
        if calm_from := self._calm_from:
            for _, store, _ in self._seating[id_].shard.members:
                if store in calm_from and calm_from[store] > now:
                    return False
        return True

    def calm_ids(self) -> BitMap64:
        now = self._simulation.now
        troubled = self.on(self._stores[id_] for id_, time in self._calm_from.items() if time > now)
        return self.ids - troubled - BitMap64([id_ for id_, story in self._stories.items() if story.calm_from > now])

    def build_those_behind(self, store: Store) -> None:
        if self._calm_from.get(store.id, 0) > self._simulation.now:
            self._build_all(id_ for id_ in self.on([store]) if id_ in self._stories)

    def build_those_with_a_past(self) -> None:
        self._build_all(self.on(map(self._stores.__getitem__, self._outages)) | BitMap64(self._stories))

    def _build_all(self, ids: Iterable[int]) -> None:
        for id_ in list(ids):
            self._build(id_)

    # Crashes and restarts

    def before_crash(self, stores: Sequence[Store]) -> None:
        dying = {store.id for store in stores}
        self._build_all(id_ for id_ in self.on(stores) if not self._rides_out(self.beat(id_), dying))

    def _rides_out(self, beat: Beat, dying: set[int]) -> bool:
        members = beat.shard.members
        survivors = [member for member in members if member.store not in dying]
        if not (2 * len(survivors) > len(members) and self._is_foreseeable(beat)):
            return False
        if beat.leader.store not in dying:
            return True
        win = self._forecasts.after_crash(beat, survivors)
        return bool(win and self._await(beat, win))

    def crashed(self, store: Store) -> None:
        if store.held.intersect(self.ids):
            now = self._simulation.now
            self._outages[store.id].append(now)
            self._calm_from[store.id] = math.inf
            # Its last answer can be a tick old, and from then on its leaders count towards reporting it as down.
            due = now - TICK - EXCHANGE + self._ground.max_down_time
            self._simulation.at(max(now, due), self._build_unless_back, store)

    def _build_unless_back(self, store: Store) -> None:
        if self._calm_from[store.id] > self._simulation.now:
            self._build_all(self.on([store]))

    def depose(self, store: Store, id_: int) -> None:
        """Its leader has crashed."""
        self._stories[id_].is_led = False
        store.lose_lead(id_, self.beat(id_).term)
        self.assess(id_)

    def before_restart(self, stores: Sequence[Store]) -> None:
        """A replica that has missed an election gets the new leader's entry after the next tick."""
        now, stories, forecasts = self._simulation.now, self._stories, self._forecasts
        for store in stores:
            self._build_all(
                id_
                for id_ in self.on([store])
                if id_ in stories
                and (stories[id_].calm_from > now or not self._syncs_alone(store, id_, forecasts.last_tick(id_) + TICK))
            )

    def restarted(self, store: Store) -> None:
        if self._calm_from.get(store.id) == math.inf:
            self._outages[store.id].append(self._simulation.now)
            self._calm_from[store.id] = self._simulation.now + CALMING

    def assess(self, id_: int) -> None:
        shard, story, running = self._seating[id_].shard, self._stories.get(id_), 0
        for _, store, _ in shard.members:
            running += self._stores[store].machine.running
        self._ground.meter.assess_dormant(shard, running, is_led=not story or story.is_led)

    # Changes of leader

    def hands_over(self, store: Store, beat: Beat, heir: Member, reason: str) -> bool:
        """False if it takes its group to carry the command out."""
        if not (heir.store != store.id == beat.leader.store and self._is_foreseeable(beat)):
            return False
        if not (forecast := self._forecasts.after_hand_over(beat, heir)):
            return False
        deposed_at, win = forecast
        if not (story := self._await(beat, win)):
            return False
        story.hand_overs += (HandOver(self._simulation.now, heir.id, reason),)
        order = order_of(self._stores[heir.store].machine, store.machine, beat.shard.id)
        self._simulation.push(deposed_at, order, self._yield, (store, beat, story))
        return True

    def _is_foreseeable(self, beat: Beat) -> bool:
        """Learners are listed last."""
        shard = beat.shard
        return self._foresees and self._ground.may_sleep and shard.members[-1].role == VOTER and self.is_calm(shard.id)

    def _await(self, beat: Beat, win: Win) -> _Story | None:
        id_, stores = beat.shard.id, self._stores
        if self._has_writes:
            followers = [stores[member.store] for member in beat.shard.members if member is not win.winner]
            if not all(self._syncs_alone(store, id_, win.time) for store in followers):
                return None
        if story := self._stories.get(id_):
            story.former = beat
        else:
            story = self._stories[id_] = _Story(beat, beat)
            self.as_seated.remove(id_)
        story.calm_from = win.time + CALMING
        order = order_of(win.voter, stores[win.winner.store].machine, id_)
        self._simulation.push(win.time, order, self._elect, (beat, story, win))
        return story

    def _yield(self, store: Store, beat: Beat, story: _Story) -> None:
        if (id_ := beat.shard.id) in self._stories:
            story.shown_at, story.is_led = self._simulation.now, story.beat is not beat
            store.lose_lead(id_, beat.term + 1)
            self._ground.meter.note_leader(beat.shard, unled=not story.is_led)

    def _elect(self, beat: Beat, story: _Story, win: Win) -> None:
        if (id_ := beat.shard.id) in self._stories:
            story.shown_at, story.is_led = win.time, True
            story.beat = Beat(beat.shard, beat.term + 1, win.winner, beat.size)
            self._stores[win.winner.store].gain_lead(id_, beat.term + 1)
            self._ground.meter.note_leader(beat.shard, unled=False)

    # A new leader's first entry would wait behind other shards' writes on a follower's disk.

    def _syncs_alone(self, store: Store, id_: int, soon_after: float) -> bool:
        """As far as is known now. `written_to` hears of later writes."""
        if self._has_writes:
            store.syncs_to_come.append((soon_after, id_))
        return store.machine.drive.free_at <= soon_after

    def written_to(self, store: Store) -> None:
        busy_until, syncs = store.machine.drive.free_at, store.syncs_to_come
        over = self._simulation.now - 2 * self._simulation.network.longest_round_trip
        store.syncs_to_come = [each for each in syncs if each[0] >= busy_until]
        self._build_all(id_ for time, id_ in syncs if over <= time < busy_until and id_ in self.ids)
