"""The safety invariants. They watch the replicas' logs and votes and Prophet's records, and keep their own books."""

import operator
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NoReturn

from pyroaring import BitMap64

from wireproof_simulator.kernel.world import Invariant
from wireproof_simulator.worlds.prophet.driver.service import Record
from wireproof_simulator.worlds.prophet.raft.keys import show
from wireproof_simulator.worlds.prophet.raft.node import RaftNode
from wireproof_simulator.worlds.prophet.raft.shard import (
    DEMOTING,
    INCOMING,
    VOTER,
    Entry,
    Member,
    Shard,
    subject,
)
from wireproof_simulator.worlds.prophet.store.cluster import Cluster

ONE_LEADER = Invariant("one-leader-per-term", "A shard has at most one leader in each term.")
ENTRIES_KEPT = Invariant(
    "no-committed-entry-lost",
    "Some disk and every leader hold all committed entries, and no replica applies others.",
    loses_data=True,
)
BOTH_MAJORITIES = Invariant(
    "both-majorities", "Each commit and election has a majority of the voters; in a joint state, of both sets."
)
EPOCHS_RISE = Invariant(
    "epochs-never-go-back", "No replica returns to an older epoch, and no record in Prophet to an older epoch or term."
)
KEYS_COVERED = Invariant(
    "key-space-covered", "The running shards cover the key space without overlap.", loses_data=True
)
UNIQUE_IDS = Invariant("unique-ids", "No two stores, shards or replicas get the same id.")
DATA_KEPT = Invariant(
    "no-live-data-destroyed", "No store deletes data that a running shard counts on.", loses_data=True
)

SAFETY = (ONE_LEADER, ENTRIES_KEPT, BOTH_MAJORITIES, EPOCHS_RISE, KEYS_COVERED, UNIQUE_IDS, DATA_KEPT)


@dataclass(slots=True)
class _Ledger:
    """What has been decided in one shard."""

    leaders: dict[int, Member] = field(default_factory=dict)
    votes: set[tuple[int, int, int]] = field(default_factory=set)
    """Term, voter and candidate."""
    entries: dict[int, Entry] = field(default_factory=dict)
    last_index: int = 0
    owns_keys: bool = True


class Auditor:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._ledgers: defaultdict[int, _Ledger] = defaultdict(_Ledger)
        self._ids = BitMap64()
        self._evicted: list[Shard] = []

    def begin(self) -> None:
        """Splits and merges are then judged one by one, each against the shards that it replaces."""
        seating = self._cluster.seating
        first, before = seating.in_key_order[0], len(self._ids)
        if seating.starts[0] or any(map(operator.ge, seating.starts, seating.starts[1:])):
            self._fail(KEYS_COVERED, first, "the first shards do not follow each other from the first key on")
        self._ids |= BitMap64(seating.used_ids)
        if repeats := before + len(seating.used_ids) - len(self._ids):
            self._fail(UNIQUE_IDS, first, f"{repeats} ids of the first shards and replicas are repeats")

    def joined(self, store_id: int, machine: str) -> None:
        self._claim(store_id, machine, "its store")

    def _claim(self, id_: int, about: str, owner: str) -> None:
        if id_ in self._ids:
            self._cluster.simulation.violate(UNIQUE_IDS.name, about, f"{owner} got the id {id_}, which is in use")
        self._ids.add(id_)

    # Raft

    def inherit(self, id_: int, leader: RaftNode) -> None:
        """It has led since before the start."""
        self._ledgers[id_].leaders[leader.term] = leader.me

    def voted(self, id_: int, replica: RaftNode) -> None:
        self._ledgers[id_].votes.add((replica.term, replica.me.id, replica.vote))

    def elected(self, id_: int, leader: RaftNode) -> None:
        term, me = leader.term, leader.me.id
        ledger = self._ledgers[id_]
        if (rival := ledger.leaders.setdefault(term, leader.me)).id != me:
            self._fail(ONE_LEADER, id_, f"{self._name(rival)} and {self._name(leader.me)} both won term {term}")
        assert leader.shard
        backers = [voter for voter, _, _ in leader.shard.members if (term, voter, me) in ledger.votes]
        self._check_majorities(leader, backers, "won term", term)
        # A late ballot can elect a leader for a term that is already over. It can commit nothing.
        index = ledger.last_index
        if index and ledger.entries[index].term < term and not _has_stored(leader, index, ledger.entries[index].term):
            self._fail(
                ENTRIES_KEPT, id_, f"{self._name(leader.me)} won term {term} without the committed entry {index}"
            )

    def committing(self, id_: int, leader: RaftNode, index: int) -> None:
        group, term = self._cluster.groups[id_], leader.log[index - leader.offset - 1].term
        assert leader.shard
        holders = []
        for voter, store, _ in leader.shard.members:
            replica = group.tombstones.get(voter) or group.replicas.get(store)
            if replica and replica.me.id == voter and _has_stored(replica, index, term):
                holders.append(voter)
        self._check_majorities(leader, holders, "committed entry", index)

    def applying(self, id_: int, replica: RaftNode, entry: Entry) -> None:
        index = replica.commit
        ledger = self._ledgers[id_]
        first = ledger.entries.get(index)
        if first is None:
            ledger.entries[index] = entry
            if index > ledger.last_index:
                ledger.last_index = index
            if (entry.written or entry.puts or entry.children or entry.absorbs) and not ledger.owns_keys:
                self._fail(KEYS_COVERED, id_, f"entry {index} changes keys that now belong to another shard")
            if entry.shard and replica.shard:
                self._check_change(replica.shard, entry, entry.shard)
        elif first is not entry:
            problem = f"{self._name(replica.me)} applied an entry of term {entry.term} at index {index}"
            self._fail(ENTRIES_KEPT, id_, f"{problem}, where one of term {first.term} was committed")

    def _check_majorities(self, leader: RaftNode, agreed: list[int], deed: str, number: int) -> None:
        assert leader.shard
        members = leader.shard.members
        if len(agreed) == len(members):
            return
        for name, role in (("incoming", INCOMING), ("outgoing", DEMOTING)):
            voters = [id_ for id_, _, its_role in members if its_role in (VOTER, role)]
            backers = [id_ for id_ in voters if id_ in agreed]
            if 2 * len(backers) <= len(voters):
                names = {id_: self._cluster.name_of(store) for id_, store, _ in members}
                some, every = (", ".join(map(names.__getitem__, ids)) or "none" for ids in (backers, voters))
                problem = f"{self._name(leader.me)} {deed} {number} with only {some} of the {name} voters {every}"
                self._fail(BOTH_MAJORITIES, leader.shard.id, problem)

    # Ranges, ids and epochs

    def _check_change(self, old: Shard, entry: Entry, new: Shard) -> None:
        joined = [member for member in new.members if not old.member(member.id)]
        for member in (*joined, *[member for child in entry.children for member in child.members]):
            self._claim(member.id, subject(old.id), f"a new replica on {self._cluster.name_of(member.store)}")
        for child in entry.children:
            self._claim(child.id, subject(old.id), "a new shard")
        if entry.children:
            self._ledgers[old.id].owns_keys = False
            self._check_tiling(old.id, old.start, list(entry.children), old.end)
        elif entry.absorbs:
            source = self._cluster.groups[entry.absorbs[0]].latest
            if not self._ledgers[source.id].owns_keys:
                self._fail(KEYS_COVERED, old.id, f"it absorbed shard {source.id}, whose keys another shard has")
            self._ledgers[source.id].owns_keys = False
            self._check_tiling(old.id, new.start, sorted([old, source], key=lambda shard: shard.start), new.end)
        else:
            self._check_tiling(old.id, old.start, [new], old.end)

    def _check_tiling(self, id_: int, start: bytes, pieces: list[Shard], end: bytes) -> None:
        starts, ends = [piece.start for piece in pieces], [piece.end for piece in pieces]
        if [*starts, end] != [start, *ends] or starts != sorted(set(starts)) or (end and end <= starts[-1]):
            spans = ", ".join(show(piece.span) for piece in pieces[:4])
            self._fail(KEYS_COVERED, id_, f"the keys {show((start, end))} are held as {spans}")

    def changing(self, replica: RaftNode, new: Shard) -> None:
        if replica.shard and _is_older(new, replica.shard):
            self._fail_for_epoch(self._name(replica.me), replica.shard, new)

    def recorded(self, old: Record | None, new: Record | None) -> None:
        """Prophet's record of a shard has changed."""
        if not new:
            if old and old.running:
                self._evicted.append(old.shard)
            return
        shard, evicted, self._evicted = new.shard, self._evicted, []
        if leader := shard.member(new.leader):
            simulation, sender = self._cluster.simulation, self._cluster.name_of(leader.store)
            simulation.trace.messages.append((simulation.now, subject(shard.id), sender, "Prophet", new))
        if old:
            if _is_older(shard, old.shard):
                self._fail_for_epoch("Prophet's record", old.shard, shard)
            if 0 < new.term < old.term:
                problem = f"Prophet believed the leader of term {new.term} after that of term {old.term}"
                self._fail(EPOCHS_RISE, shard.id, problem)
        for other in evicted:
            if other.version > shard.version and _overlap(other, shard):
                problem = f"Prophet gave it, at version {shard.version}, the keys of shard {other.id}"
                self._fail(EPOCHS_RISE, shard.id, f"{problem} at version {other.version}")

    def _fail_for_epoch(self, holder: str, old: Shard, new: Shard) -> NoReturn:
        epochs = (f"version {each.version}, confVer {each.conf_ver}" for each in (old, new))
        self._fail(EPOCHS_RISE, old.id, f"{holder} went from {' to '.join(epochs)}")

    def deleting(self, id_: int, replica: RaftNode, erase_range: bool) -> None:
        store, doomed = self._cluster.stores[replica.me.store], [self._cluster.groups[id_]]
        if erase_range and replica.shard:
            held = (self._cluster.group(other) for other in store.held if other != id_)
            doomed += [group for group in held if _overlap(group.latest, replica.shard)]
        for group in doomed:
            shard = group.latest
            if self._ledgers[shard.id].owns_keys and group.replicas[store.id].me[:2] in [m[:2] for m in shard.members]:
                problem = f"{store} deleted replica {replica.me.id}, and with it its copy of {show(shard.span)}"
                self._fail(DATA_KEPT, id_, f"{problem}, which the running shard {shard.id} counts on")

    def wiped(self, id_: int, store: str) -> None:
        group, ledger = self._cluster.groups[id_], self._ledgers[id_]
        holders = [replica for replica in group.replicas.values() if replica.shard]
        if index := ledger.last_index:
            survives = any(_has_stored(replica, index, ledger.entries[index].term) for replica in holders)
        else:  # The first members of a split's piece hold its data in the parent, until they apply the split.
            stores = self._cluster.stores
            survives = any(
                each.id in group.founders and not stores[each.store].is_lost for each in group.latest.members
            )
        if ledger.owns_keys and not survives:
            self._fail(ENTRIES_KEPT, id_, f"the last disk with all of {show(group.latest.span)} was lost, on {store}")

    def _name(self, member: Member) -> str:
        return f"replica {member.id} on {self._cluster.name_of(member.store)}"

    def _fail(self, invariant: Invariant, shard_id: int, message: str) -> NoReturn:
        self._cluster.simulation.violate(invariant.name, subject(shard_id), message)


def _has_stored(replica: RaftNode, index: int, term: int) -> bool:
    position = index - replica.offset - 1
    return position < 0 or (position < len(replica.log) and replica.log[position].term == term)


def _is_older(one: Shard, other: Shard) -> bool:
    return one.version < other.version or one.conf_ver < other.conf_ver


def _overlap(one: Shard, other: Shard) -> bool:
    return (not one.end or other.start < one.end) and (not other.end or one.start < other.end)
