"""One raft node, after etcd's: pre-vote, check-quorum, leader transfer, and membership changes that count once applied.

A learner votes if it is asked, since it may have been promoted without knowing it yet.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import takewhile
from operator import attrgetter

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.raft import quorum
from wireproof_simulator.worlds.prophet.raft.messages import (
    Accepted,
    Append,
    Ballot,
    Canvass,
    Message,
    RaftMessage,
    Rejected,
    Snapshot,
    TakeOver,
)
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER, Entry, Member, Shard

TICK = 2.0
"""Seconds between a leader's heartbeats to its followers."""
ELECTION_TIMEOUT = 10.0
"""A follower waits between once and twice this long."""
FIRST_INDEX = FIRST_TERM = 1
"""Where the log of a shard's first members starts, so that any later member needs a snapshot."""


_FROM_LEADER = (Append, Snapshot)
_FROM_FOLLOWER = (Accepted, Rejected)
_written = attrgetter("written")


def tick_phase(seed: int, shard_id: int) -> float:
    """The time of a group's first tick."""
    return TICK * chance(seed, shard_id)


def election_due(seed: int, replica_id: int, heard_at: float) -> float:
    return heard_at + ELECTION_TIMEOUT * (1 + chance(seed, replica_id, int(heard_at * 1000)))


class Role(Enum):
    FOLLOWER = "follower"
    PRE_CANDIDATE = "pre-candidate"
    CANDIDATE = "candidate"
    LEADER = "leader"


FOLLOWER, PRE_CANDIDATE, CANDIDATE, LEADER = Role  # Python finds a global several times faster than a member.


@dataclass(slots=True)
class Progress:
    """What a leader knows of one follower."""

    member: Member
    next: int
    heard_at: float
    match: int = 0
    commit: int = 0
    told: int = 0
    """The highest commit index that was sent."""
    sending: bool = False
    """Writes or a snapshot are on their way."""
    has_room: bool = True
    """As of its last answer. Without room it is sent neither."""


class RaftNode(ABC):
    # An object with over 30 attributes in a dict is much larger, and slower to read.
    __slots__ = (
        *("simulation", "me", "term", "vote", "commit", "offset", "offset_term", "size", "log", "shard", "data"),
        *("incoming", "outgoing", "role", "leader", "heard_at", "progress", "change_index", "heir", "yielding_until"),
        "_votes",
    )

    def __init__(self, simulation: Simulation, me: Member) -> None:
        self.simulation = simulation
        self.me = me
        # Durable:
        self.term = self.vote = self.commit = self.offset = self.offset_term = self.size = 0
        self.log: list[Entry] = []
        """The entries after `offset`."""
        self.shard: Shard | None = None
        """As of `commit`. None until a snapshot or a split gives it its data."""
        self.data: dict[bytes, int] = {}
        self.incoming: list[int] = []
        self.outgoing: list[int] = []
        # Lost in a crash:
        self.role = FOLLOWER
        self.leader = 0
        self.heard_at = simulation.now
        self.progress: dict[int, Progress] = {}
        self.change_index = 0
        """A leader proposes no change of the shard until this is committed."""
        self.heir = 0
        self.yielding_until = 0.0
        """It has asked another to take over. A write until then would leave that one's log behind."""
        self._votes: dict[int, bool] = {}

    @abstractmethod
    def send(self, to: Member, message: Message) -> None: ...

    @abstractmethod
    def send_bulk(self, to: Member, message: Append | Snapshot, size: int, ended: Callable[[], object]) -> None: ...

    @abstractmethod
    def has_room(self, size: int) -> bool: ...

    @abstractmethod
    def sync(self) -> None:
        """Its log has grown, and it must say nothing until that is durable."""

    @abstractmethod
    def apply(self, entry: Entry) -> None:
        """The entry at `commit`."""

    @abstractmethod
    def install(self, snapshot: Snapshot) -> None: ...

    @abstractmethod
    def on_vote(self) -> None: ...

    @abstractmethod
    def on_role(self, old: Role) -> None: ...

    @abstractmethod
    def on_commit(self, index: int) -> None:
        """It leads, and is about to commit up to there."""

    @abstractmethod
    def on_caught_up(self, member: Member) -> None:
        """It leads, and has first learnt that this member holds the shard."""

    @property
    def last_index(self) -> int:
        return self.offset + len(self.log)

    def term_at(self, index: int) -> int:
        return self.log[index - self.offset - 1].term if index > self.offset else self.offset_term

    def holds(self, index: int, term: int) -> bool:
        position = index - self.offset - 1
        return index <= self.commit or (position < len(self.log) and self.log[position].term == term)

    def quorum_index(self, matched: Mapping[int, int]) -> int:
        return quorum.committed_index(self.incoming, self.outgoing, matched)

    def tally(self, votes: Mapping[int, bool]) -> quorum.Vote:
        return quorum.vote_result(self.incoming, self.outgoing, votes)

    def is_quorum(self, others: Iterable[int]) -> bool:
        return self.tally(dict.fromkeys((self.me.id, *others), True)) is quorum.Vote.WON

    def adopt(self, shard: Shard) -> None:
        self.shard = shard
        self.incoming, self.outgoing = shard.voter_sets()
        self.me = shard.member(self.me.id) or self.me

    def receive(self, sender: Member, message: RaftMessage) -> None:
        if isinstance(message, Canvass):
            self._consider(sender, message)
        elif isinstance(message, Ballot) and message.trial and message.granted:
            if self.role is PRE_CANDIDATE and message.term == self.term + 1:
                self._count(sender.id, granted=True)
        elif message.term >= self.term:
            if message.term > self.term:
                self.follow(message.term)
            self.step(sender, message)
        elif isinstance(message, Append):
            self.send(sender, Rejected(self.term, self.commit, has_room=False))  # That deposes the sender.

    def step(self, sender: Member, message: RaftMessage) -> None:
        """A message of its own term."""
        if isinstance(message, _FROM_FOLLOWER):
            if progress := self.progress.get(sender.id):
                progress.heard_at, progress.has_room = self.simulation.now, message.has_room
                if isinstance(message, Accepted):
                    self._accepted(progress, message)
                else:
                    self._rejected(progress, message)
        elif isinstance(message, _FROM_LEADER):
            if self.role is not FOLLOWER:
                self.follow(self.term)
            self.leader, self.heard_at = sender.id, self.simulation.now
            self.send(sender, self._append(message) if isinstance(message, Append) else self._restore(message))
        elif isinstance(message, Ballot):
            if self.role is (PRE_CANDIDATE if message.trial else CANDIDATE):
                self._count(sender.id, granted=message.granted)
        elif self.shard and self.me.role != LEARNER:
            self.campaign(trial=False, invited=True)

    # Elections

    def election_due(self) -> float:
        return election_due(self.simulation.seed, self.me.id, self.heard_at)

    def follow(self, term: int) -> None:
        if term > self.term:
            self.term, self.vote = term, 0
        self.leader = self.heir = 0
        self.progress = {}
        self._become(FOLLOWER)

    def campaign(self, *, trial: bool, invited: bool = False) -> None:
        """A learner holds trials too, and never counts them: the answers tell it if it has been removed."""
        assert self.shard
        self.leader, self._votes, self.heard_at = 0, {}, self.simulation.now
        if not trial:
            self.term, self.vote = self.term + 1, self.me.id
            self.on_vote()
        self.canvass(self.shard.members, trial=trial, invited=invited)
        if self.me.role != LEARNER:
            self._become(PRE_CANDIDATE if trial else CANDIDATE)
            self._count(self.me.id, granted=True)

    def canvass(self, members: Iterable[Member], *, trial: bool, invited: bool = False) -> None:
        assert self.shard
        last = self.last_index
        canvass = Canvass(self.term + trial, last, self.term_at(last), self.shard.conf_ver, trial, invited)
        for member in members:
            if member.id != self.me.id:
                self.send(member, canvass)

    def may_vote_for(self, candidate: int) -> bool:
        return self.vote in (0, candidate)

    def is_up_to_date(self, canvass: Canvass) -> bool:
        return (canvass.last_term, canvass.last_index) >= (self.term_at(self.last_index), self.last_index)

    def _consider(self, sender: Member, canvass: Canvass) -> None:
        now = self.simulation.now
        has_leader = self.role is LEADER or (self.leader and now - self.heard_at < ELECTION_TIMEOUT)
        if has_leader and not canvass.invited:
            return
        if canvass.term > self.term and not canvass.trial:
            self.follow(canvass.term)
        free = canvass.term > self.term or (canvass.term == self.term and self.may_vote_for(sender.id))
        granted = free and self.is_up_to_date(canvass)
        if granted and not canvass.trial:
            self.vote, self.heard_at = sender.id, now
            self.on_vote()
        self.send(sender, Ballot(canvass.term if granted else self.term, granted, canvass.trial))

    def _count(self, voter: int, *, granted: bool) -> None:
        self._votes[voter] = granted
        result = self.tally(self._votes)
        if result is quorum.Vote.LOST:
            self.follow(self.term)
        elif result is quorum.Vote.WON:
            if self.role is PRE_CANDIDATE:
                self.campaign(trial=False)
            else:
                self.leader = self.me.id
                self.track_members()
                self._become(LEADER)
                self.change_index = self.last_index + 1
                self.propose(Entry(self.term))

    def _become(self, role: Role) -> None:
        old, self.role = self.role, role
        if old is not role:
            self.yielding_until = 0.0
            if old is LEADER:
                self.heard_at = self.simulation.now
            self.on_role(old)

    # Leading

    def track_members(self) -> None:
        assert self.shard
        known, now = self.progress, self.simulation.now
        self.progress = {}
        for member in self.shard.members:
            if member.id != self.me.id:
                progress = self.progress[member.id] = known.get(member.id) or Progress(member, self.last_index + 1, now)
                progress.member = member

    def propose(self, entry: Entry) -> None:
        self.log.append(entry)
        if entry.shard:
            self.change_index = self.last_index
        self.broadcast()
        if len(self.incoming) == 1:
            self._advance()

    def broadcast(self) -> None:
        for progress in self.progress.values():
            self.replicate(progress)

    def transfer_to(self, progress: Progress) -> None:
        self.heir = progress.member.id
        if progress.match == self.last_index:
            self.heir, self.yielding_until = 0, self.simulation.now + TICK
            self.send(progress.member, TakeOver(self.term))

    def replicate(self, progress: Progress) -> None:
        previous = progress.next - 1
        if progress.sending or previous < self.offset:
            # The first is a bare heartbeat. The second is rejected, and that brings on the snapshot.
            index, term = (0, 0) if progress.sending else (self.offset, self.offset_term)
            self.send(progress.member, Append(self.term, index, term, (), 0))
            return
        entries = self.log[previous - self.offset :]
        if not progress.has_room:
            entries = list(takewhile(lambda entry: not entry.takes_room, entries))
        append = Append(self.term, previous, self.term_at(previous), entries, self.commit)
        progress.next, progress.told = progress.next + len(entries), self.commit
        if entries and (size := sum(map(_written, entries))):
            self._send_bulk(progress, append, size)
        else:
            self.send(progress.member, append)

    def _send_bulk(self, progress: Progress, message: Append | Snapshot, size: int) -> None:
        progress.sending = True
        self.send_bulk(progress.member, message, size, partial(setattr, progress, "sending", False))

    def _accepted(self, progress: Progress, accepted: Accepted) -> None:
        if accepted.commit > progress.commit:
            progress.commit = accepted.commit
        if accepted.match > progress.match:
            first, progress.match = not progress.match, accepted.match
            if progress.next <= accepted.match:
                progress.next = accepted.match + 1
            if first:
                self.on_caught_up(progress.member)
            if accepted.match > self.commit:
                self._advance()
        if self.role is LEADER and not progress.sending:
            is_behind = 0 < progress.next - self.offset <= len(self.log) and progress.has_room
            if is_behind or (progress.told < self.change_index <= self.commit and progress.next > self.offset):
                self.replicate(progress)
            if self.heir == progress.member.id:
                self.transfer_to(progress)

    def _rejected(self, progress: Progress, rejected: Rejected) -> None:
        if progress.sending:
            return
        progress.next = max(rejected.commit, progress.match) + 1
        if progress.next > self.offset:
            self.replicate(progress)
        elif rejected.has_room:
            progress.next = self.commit + 1
            self._send_bulk(progress, self.snapshot(), self.size)

    def snapshot(self) -> Snapshot:
        assert self.shard
        return Snapshot(self.term, self.commit, self.term_at(self.commit), self.shard, self.size, dict(self.data))

    def _advance(self) -> None:
        matched = {self.me.id: self.offset + len(self.log)}
        for id_, progress in self.progress.items():
            matched[id_] = progress.match
        index = self.quorum_index(matched)
        if index > self.commit and self.term_at(index) == self.term:
            self.on_commit(index)
            # Followers hear of committed writes with the next message, but of a change at once.
            if self.commit < self.change_index <= index:
                for progress in self.progress.values():
                    if not progress.sending and progress.next > index:
                        progress.told = index
                        self.send(progress.member, Append(self.term, index, self.term, (), index))
            self.commit_to(index)

    # Following

    def commit_to(self, index: int) -> None:
        while self.commit < index:
            self.commit += 1
            self.apply(self.log[self.commit - self.offset - 1])

    def _append(self, append: Append) -> Accepted | Rejected:
        index = append.previous_index
        if not self.shard or not (index <= self.commit or self.holds(index, append.previous_term)):
            return Rejected(self.term, self.commit, self.has_room(0))
        for entry in append.entries:
            index += 1
            if not self.holds(index, entry.term):
                self.log[index - self.offset - 1 :] = [entry]
        if append.entries:
            self.sync()
        if append.commit > self.commit:
            self.commit_to(append.commit if append.commit < index else index)
        return Accepted(self.term, index, self.commit, self.has_room(0))

    def _restore(self, snapshot: Snapshot) -> Accepted | Rejected:
        if self.holds(snapshot.last_index, snapshot.last_term):
            self.commit_to(snapshot.last_index)
        elif self.has_room(snapshot.size - self.size):
            self.log, self.offset_term = [], snapshot.last_term
            self.commit = self.offset = snapshot.last_index
            self.install(snapshot)
        else:
            return Rejected(self.term, self.commit, has_room=False)
        return Accepted(self.term, snapshot.last_index, self.commit, self.has_room(0))
