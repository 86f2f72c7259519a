"""What the replicas of a shard agree on. The values never change, so all replicas share them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_simulator.worlds.prophet.raft.keys import Span
from wireproof_simulator.worlds.prophet.raft.membership import Membership

VOTER, LEARNER, INCOMING, DEMOTING = metapb.Voter, metapb.Learner, metapb.IncomingVoter, metapb.DemotingVoter

_JOINT_ROLES = frozenset((INCOMING, DEMOTING))
_INCOMING_ROLES, _OUTGOING_ROLES = (VOTER, INCOMING), (VOTER, DEMOTING)
_ROLE_MARKS = {VOTER: "", LEARNER: " learner", INCOMING: " incoming", DEMOTING: " demoting"}


Data = Mapping[bytes, int]
"""For each key that the followed requests wrote, the set of those writes: bit n stands for the key's nth."""


class Member(NamedTuple):
    id: int
    store: int
    role: metapb.ReplicaRole.ValueType = VOTER


member_from = partial(tuple.__new__, Member)
"""From all three fields, at a third of the constructor's cost."""


class Shard(NamedTuple):
    id: int
    start: bytes
    end: bytes
    members: tuple[Member, ...]
    version: int = 1
    conf_ver: int = 1
    retired_at: int = 0
    """The log index of the split that left it Destroying."""
    merging_into: "Shard | None" = None
    """It takes no writes and no changes until that shard, at that epoch, has absorbed it or never can."""
    absorbed: frozenset[int] = frozenset()

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def epoch(self) -> tuple[int, int]:
        return self.version, self.conf_ver

    @property
    def is_joint(self) -> bool:
        return not _JOINT_ROLES.isdisjoint([role for _, _, role in self.members])

    def member(self, id_: int) -> Member | None:
        for member in self.members:
            if member.id == id_:
                return member
        return None

    def voter_sets(self) -> tuple[list[int], list[int]]:
        """The incoming voters and, while it is joint, the outgoing ones."""
        incoming, outgoing, is_joint = [], [], False
        for id_, _, role in self.members:
            if role in _INCOMING_ROLES:
                incoming.append(id_)
            if role in _OUTGOING_ROLES:
                outgoing.append(id_)
            is_joint = is_joint or role in _JOINT_ROLES
        return incoming, outgoing if is_joint else []

    def membership(self) -> Membership:
        incoming, outgoing = self.voter_sets()
        learners = [id_ for id_, _, role in self.members if role == LEARNER]
        demoting = [id_ for id_, _, role in self.members if role == DEMOTING] if outgoing else ()
        return Membership(frozenset(incoming), frozenset(outgoing), frozenset(learners), frozenset(demoting))

    def with_membership(self, new: Membership, joining: Sequence[Member], changes: int) -> "Shard":
        members = []
        for id_, store, _ in (*self.members, *joining):
            if id_ in new.incoming:
                members.append(
                    member_from((id_, store, INCOMING if new.outgoing and id_ not in new.outgoing else VOTER))
                )
            elif id_ in new.outgoing or id_ in new.learners:
                members.append(member_from((id_, store, DEMOTING if id_ in new.outgoing else LEARNER)))
        return self._replace(members=tuple(members), conf_ver=self.conf_ver + changes)

    def describe(self, name_of: Callable[[int], str]) -> str:
        """`name_of` gives a store's name."""
        members = ", ".join([f"{id_} on {name_of(store)}{_ROLE_MARKS[role]}" for id_, store, role in self.members])
        return f"version {self.version}, confVer {self.conf_ver}, replicas {members}"


class Entry(NamedTuple):
    """One entry of a raft log. A leader has one change under way at most, so it can work out the result beforehand."""

    term: int
    written: int = 0
    """Bytes from clients."""
    shard: Shard | None = None
    """What the shard becomes."""
    children: tuple[Shard, ...] = ()
    absorbs: tuple[int, int] | None = None
    """The id and the size of a merge's source."""
    puts: Data | None = None
    """What it adds to the keys: a client's write, or all that a merge's source holds."""
    filled: int = 0
    """The size of each of the children but the last. Without it they share alike."""

    @property
    def takes_room(self) -> bool:
        return bool(self.written or (self.puts and not self.shard))


class Beat(NamedTuple):
    """What a leader tells Prophet."""

    shard: Shard
    term: int
    leader: Member
    size: int
    down: tuple[tuple[Member, float], ...] = ()
    """Each with the time when it was last heard."""
    pending: tuple[Member, ...] = ()


def subject(id_: int) -> str:
    """A shard's name in the trace."""
    return f"shard {id_}"
