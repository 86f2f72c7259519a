"""A shard's replica on one store: a raft node with a disk, a network and reports to Prophet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.raft.messages import (
    Absorb,
    Accepted,
    Append,
    Canvass,
    Farewell,
    MergeResult,
    Message,
    Snapshot,
)
from wireproof_simulator.worlds.prophet.raft.node import (
    ELECTION_TIMEOUT,
    FIRST_INDEX,
    FIRST_TERM,
    LEADER,
    TICK,
    RaftNode,
    Role,
)
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER, Beat, Entry, Member, Shard, subject
from wireproof_simulator.worlds.prophet.store.store import Store
from wireproof_simulator.worlds.prophet.store.witness import Meter, Witness

_COMMONEST = (Append, Accepted)
_OF_MERGES = (Absorb, MergeResult)


class Chore:
    """What replicas do beyond raft: splitting, or merging. Only leaders and retired replicas have work and ticks."""

    def has_work(self, replica: "Replica", shard: Shard) -> bool:
        return False

    def tick(self, replica: "Replica", shard: Shard) -> None:
        pass

    def apply(self, replica: "Replica", entry: Entry) -> None:
        """An entry that changes the shard, before the replica takes it on."""

    def receive(self, replica: "Replica", sender: Member, message: Absorb | MergeResult) -> None:
        pass


@dataclass
class Ground:
    """What all replicas of a cluster share."""

    simulation: Simulation
    stores: Mapping[int, Store]
    max_down_time: float
    may_sleep: bool
    chores: Sequence[Chore]
    witness: Witness
    meter: Meter
    is_reliving: bool = False
    """A new group is living through what befell its shard while that was dormant."""

    def note_command(self, shard_id: int, text: str, reason: str, *, moves_leader: bool) -> None:
        self.simulation.record("command", subject(shard_id), text, reason)
        self.meter.commanded(reason, moves_leader=moves_leader)

    def name_of(self, store: int) -> str:
        return self.stores[store].name


class Home(Protocol):
    """A replica's group."""

    id: int
    born_at: float
    ground: Ground
    reason: str

    def deliver(self, sender: Member, to: Member, message: Message) -> None: ...

    def record(self, event: str, *details: Any) -> None: ...

    def command(self, text: str) -> None: ...

    def applied(self, replica: "Replica", entry: Entry) -> bool: ...

    def bury(self, replica: "Replica") -> None: ...


class Replica(RaftNode):
    __slots__ = (
        *("ground", "group", "store", "machine", "down", "deleted", "synced_at", "waiting"),
        *("seen_to_split", "_last_word", "_followed_to"),
    )

    def __init__(self, group: Home, me: Member) -> None:
        super().__init__(group.ground.simulation, me)
        self.ground = group.ground
        self.group = group
        self.store = store = group.ground.stores[me.store]
        self.machine = store.machine
        self.down: tuple[tuple[Member, float], ...] = ()
        """The members that it reports as down, while it leads."""
        self.deleted = False
        self.synced_at = 0.0
        """When all of its log is durable."""
        self.waiting: dict[int, Callable[[bool], object]] = {}
        """By log index, who is to be told whether its own entry there was applied."""
        self.seen_to_split: tuple[int, ...] = ()
        """The members that it knows to have committed the shard's split. It remembers them from term to term."""
        self._last_word: Farewell | None = None
        self._followed_to = 0
        """The latest confVer whose members it has asked since it last timed out."""
        store.hold(group.id)

    @property
    def leads(self) -> bool:
        return self.role is LEADER

    @property
    def may_change(self) -> bool:
        """It leads, and no other change is under way."""
        return self.role is LEADER and self.change_index <= self.commit

    def found(self, shard: Shard) -> None:
        """Become one of a shard's first members."""
        self.commit = self.offset = FIRST_INDEX
        self.offset_term, self.term = FIRST_TERM, max(self.term, FIRST_TERM)
        self.adopt(shard)

    def resume(self, beat: Beat) -> None:
        """Become what a dormant shard's replica has been all along."""
        self.found(beat.shard)
        self.size, self.vote, self.leader, self.heard_at = beat.size, beat.leader.id, beat.leader.id, 0.0
        if self.me == beat.leader:
            self.role = LEADER
            self.track_members()
            for progress in self.progress.values():
                progress.match = progress.commit = progress.told = self.commit
                progress.heard_at = 0.0

    def crash(self) -> None:
        self.follow(self.term)
        self.seen_to_split = ()

    def restart(self) -> None:
        self.heard_at = self.simulation.now

    def beat(self) -> Beat:
        assert self.shard
        pending = [each.member for each in self.progress.values() if not each.match and each.member.role == LEARNER]
        return Beat(self.shard, self.term, self.me, self.size, self.down, tuple(pending))

    def resize(self, size: int) -> None:
        self.store.grow(size - self.size)
        self.size = size
        if self.role is LEADER:
            self.store.touch(self.group.id)

    def delete(self, cause: Farewell | None = None, *, erase_range: bool = False) -> None:
        """Without `erase_range`, keys that other replicas on the store have taken over are kept."""
        self.deleted, self._last_word = True, cause
        self.group.record("replica-deleted", self.store.name, self.me.id)
        self.ground.witness.deleting(self.group.id, self, erase_range)
        self.vanish()

    def vanish(self) -> None:
        self.deleted = True
        self.follow(self.term)
        self.resize(0)
        self.store.release(self.group.id)
        self.group.bury(self)

    def tick(self, written: int) -> None:
        """`written` is what clients have for it, if it leads."""
        now = self.simulation.now
        if self.role is LEADER:
            self._lead(written)
        elif self.shard and now + TICK > self.heard_at + ELECTION_TIMEOUT and (due := self.election_due()) < now + TICK:
            self.machine.at(max(due, now), self.time_out, self.heard_at)
        if (shard := self.shard) and (shard.retired_at or self.role is LEADER) and not self.deleted:
            for chore in self.ground.chores:
                chore.tick(self, shard)

    def has_work(self) -> bool:
        if (shard := self.shard) and (shard.retired_at or self.role is LEADER):
            return any(chore.has_work(self, shard) for chore in self.ground.chores)
        return False

    def silent_members(self) -> tuple[tuple[Member, float], ...]:
        limit = self.simulation.now - self.ground.max_down_time
        silent: tuple[tuple[Member, float], ...] = ()
        for progress in self.progress.values():
            if progress.heard_at <= limit:
                silent += ((progress.member, progress.heard_at),)
        return silent

    def _lead(self, written: int) -> None:
        recently = self.simulation.now - ELECTION_TIMEOUT
        for progress in self.progress.values():
            if progress.heard_at <= recently:
                if self.is_quorum([id_ for id_, each in self.progress.items() if each.heard_at > recently]):
                    break
                self.follow(self.term)
                return
        self.heir = 0
        if (down := self.silent_members()) != self.down:
            self.down = down
            self.store.touch(self.group.id)
        if written and self.takes_writes(written):
            self.machine.drive.book(written)
            self.store.note_write()
            self.propose(Entry(self.term, written))
        else:
            self.broadcast()

    def takes_writes(self, size: int) -> bool:
        assert self.shard
        latest = self.shard
        for entry in self.log[self.commit - self.offset :]:
            latest = entry.shard or latest
        return not latest.retired_at and not latest.merging_into and self.has_room(size)

    def time_out(self, heard_at: float) -> None:
        if self.heard_at == heard_at and not self.leads and not self.deleted:
            self._followed_to = 0
            self.campaign(trial=True)

    # Messages

    def handle(self, sender: Member, message: Message) -> None:
        """A deleted replica leaves a tombstone, which still answers those who ask after the shard."""
        if isinstance(message, _COMMONEST):
            if not self.deleted:
                (self.step if message.term == self.term else self.receive)(sender, message)
        elif isinstance(message, _OF_MERGES):
            for chore in self.ground.chores:
                chore.receive(self, sender, message)
        elif isinstance(message, Canvass) and (self.deleted or self._has_removed(sender, message.conf_ver)):
            self._bid_farewell(sender)
        elif self.deleted:
            return
        elif isinstance(message, Farewell):
            self._take_leave(message)
        else:
            self.receive(sender, message)

    def send(self, to: Member, message: Message) -> None:
        simulation, group, target = self.simulation, self.group, self.ground.stores[to.store].machine
        leaves = self.synced_at if self.synced_at > simulation.now else simulation.now
        simulation.network.post(leaves, self.machine, target, group.id, group.deliver, (self.me, to, message))

    def send_bulk(self, to: Member, message: Append | Snapshot, size: int, ended: Callable[[], object]) -> None:
        target, sender, is_snapshot = self.ground.stores[to.store], self.me, isinstance(message, Snapshot)
        machine = target.machine
        if is_snapshot:
            self._count_snapshots(target, 1)

        def end(arrived: bool) -> None:
            ended()
            if is_snapshot:
                self._count_snapshots(target, -1)
            if arrived:
                if is_snapshot:
                    self.simulation.counters["bytes_moved"] += size
                    self.ground.meter.copied(self.group.reason, size)
                machine.run(machine.life, self.group.deliver, (sender, to, message))

        drives = [machine.drive, self.machine.drive] if is_snapshot else [machine.drive]
        self.simulation.network.transfer(self.machine, machine, size, end, drives=drives, urgent=not is_snapshot)
        target.note_write()

    def _count_snapshots(self, target: Store, change: int) -> None:
        self.store.count_snapshots(change, 0)
        target.count_snapshots(0, change)

    def _has_removed(self, member: Member, conf_ver: int) -> bool:
        return self.shard is not None and self.shard.conf_ver > conf_ver and not self.shard.member(member.id)

    def _bid_farewell(self, to: Member) -> None:
        if self._last_word:
            self.send(to, self._last_word)
        elif self.shard:
            self.send(to, Farewell(self.shard, self.commit, self.term_at(self.commit), merged=False))

    def _take_leave(self, farewell: Farewell) -> None:
        is_news = not self.shard or self.shard.conf_ver < farewell.shard.conf_ver
        if farewell.merged or (is_news and not farewell.shard.member(self.me.id)):
            self.delete(farewell)
        elif self.shard and not self.leads and self.holds(farewell.commit, farewell.commit_term):
            # The sender may have committed its own removal, and its vote will never come.
            self.follow(self.term)
            self.commit_to(farewell.commit)
        elif self.shard and not self.leads and farewell.shard.conf_ver > max(self.shard.conf_ver, self._followed_to):
            # All the members that it knows may be gone. Later ones can tell whether it is still wanted.
            self._followed_to = farewell.shard.conf_ver
            self.canvass(farewell.shard.members, trial=True)

    # What raft asks of it

    def has_room(self, size: int) -> bool:
        return self.store.available > size

    def sync(self) -> None:
        if (synced_at := self.simulation.now + self.machine.drive.sync_seconds()) > self.synced_at:
            self.synced_at = synced_at

    def apply(self, entry: Entry) -> None:
        if self.deleted:
            return
        is_news = self.group.applied(self, entry)
        if entry.written:
            self.resize(self.size + entry.written)
        if entry.puts:
            for key, writes in entry.puts.items():
                self.data[key] = self.data.get(key, 0) | writes
            if tell := self.waiting.pop(self.commit, None):
                tell(True)
        if entry.shard:
            for chore in self.ground.chores:
                chore.apply(self, entry)
            self._change(entry.shard)
            if not entry.shard.member(self.me.id):
                self.delete()
            if is_news or self.deleted:
                self.ground.meter.assess(self.group.id)

    def _change(self, shard: Shard) -> None:
        self.ground.witness.changing(self, shard)
        self.adopt(shard)
        if not self.leads:
            return
        before = self.progress
        self.track_members()
        for id_, progress in before.items():
            if id_ not in self.progress:
                self._bid_farewell(progress.member)
        if self.me.role == LEARNER or not shard.member(self.me.id):
            self.follow(self.term)
            return
        self.down = self.silent_members()
        self.store.report(self.group.id)
        for id_, progress in self.progress.items():
            if id_ not in before:
                self.replicate(progress)

    def install(self, snapshot: Snapshot) -> None:
        self.group.record("snapshot-installed", self.store.name, self.commit, snapshot.size)
        self.simulation.counters["snapshots"] += 1
        self.ground.witness.changing(self, snapshot.shard)
        self.adopt(snapshot.shard)
        self.resize(snapshot.size)
        self.data = dict(snapshot.data)
        self.ground.meter.assess(self.group.id)

    def on_vote(self) -> None:
        self.ground.witness.voted(self.group.id, self)

    def on_role(self, old: Role) -> None:
        ground, id_ = self.ground, self.group.id
        if self.role is LEADER:
            self.down = ()
            if not ground.is_reliving:
                self.store.gain_lead(id_, self.term)
            ground.witness.elected(id_, self)
        elif old is LEADER:
            if not ground.is_reliving:
                self.store.lose_lead(id_, self.term)
            while self.waiting:
                self.waiting.popitem()[1](False)
        if LEADER in (self.role, old) and not ground.is_reliving:
            ground.meter.assess(id_)

    def on_commit(self, index: int) -> None:
        self.ground.witness.committing(self.group.id, self, index)

    def on_caught_up(self, member: Member) -> None:
        if member.role == LEARNER:
            self.store.report(self.group.id)
