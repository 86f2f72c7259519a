"""What a store does with a client's read or write."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER, Entry, Member
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.group import Group
from wireproof_simulator.worlds.prophet.store.replica import Replica
from wireproof_simulator.worlds.prophet.store.store import Store


class Ask(NamedTuple):
    shard: int
    key: bytes
    write: int
    """The bit to add to the key, or 0 to read it."""


class Answer(NamedTuple):
    done: bool
    value: int = 0
    leader: int = 0
    """With a refusal, the store to ask instead, if it knows one."""


Reply = Callable[[Answer], object]


class Serving:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._simulation = cluster.simulation

    def take(self, store: Store, ask: Ask, reply: Reply) -> None:
        if ask.shard not in store.held:
            reply(Answer(done=False))
            return
        group = self._cluster.group(ask.shard)
        replica = group.replicas[store.id]
        if ask.write or not replica.leads:  # A leader's reads neither need nor change what sleep leaves out.
            group.wake()
        if not _owns(replica, ask.key):
            reply(Answer(done=False))
        elif ask.write:
            self.write(replica, ask, reply)
        else:
            self.read(group, replica, ask.key, reply)

    def write(self, replica: Replica, ask: Ask, reply: Reply) -> None:
        now = self._simulation.now
        if not (replica.leads and replica.takes_writes(0)) or replica.heir or now < replica.yielding_until:
            reply(_refusal(replica))
            return
        durable_at = now + replica.machine.drive.sync_seconds()
        replica.waiting[replica.last_index + 1] = partial(self._written, replica, durable_at, reply)
        replica.propose(Entry(replica.term, puts={ask.key: ask.write}))

    def read(self, group: Group, replica: Replica, key: bytes, reply: Reply) -> None:
        """As raft's ReadIndex: a leader that knows all commits makes sure that no other has been elected."""
        if replica.leads and replica.term_at(replica.commit) == replica.term:
            _Read(group, replica, key, reply).begin()
        else:
            reply(_refusal(replica))

    def _written(self, leader: Replica, durable_at: float, reply: Reply, applied: bool) -> None:
        if applied and durable_at > self._simulation.now:
            leader.machine.at(durable_at, reply, Answer(done=True))
        else:
            reply(Answer(applied))


class _Read:
    def __init__(self, group: Group, leader: Replica, key: bytes, reply: Reply) -> None:
        self._group = group
        self._leader = leader
        self._term = leader.term
        self._key = key
        self._reply: Reply | None = reply
        self._send = leader.simulation.network.send
        self._confirmed: list[int] = []

    def begin(self) -> None:
        leader = self._leader
        for member in (each.member for each in leader.progress.values() if each.member.role != LEARNER):
            self._send(leader.machine, leader.ground.stores[member.store].machine, self._ask, member)
        self._count(leader.me.id)

    def _ask(self, member: Member) -> None:
        voter = self._group.replicas.get(member.store)
        if voter and voter.me.id == member.id and voter.term <= self._term:
            self._send(voter.machine, self._leader.machine, self._count, member.id)

    def _count(self, voter: int) -> None:
        leader, reply = self._leader, self._reply
        self._confirmed.append(voter)
        if reply and not (leader.leads and leader.term == self._term and _owns(leader, self._key)):
            self._reply = None
            reply(Answer(done=False))
        elif reply and leader.is_quorum(self._confirmed):
            self._reply = None
            reply(Answer(done=True, value=leader.data.get(self._key, 0)))


def _owns(replica: Replica, key: bytes) -> bool:
    shard = replica.shard
    return bool(shard and keys.contains(shard.span, key) and not (shard.retired_at or shard.merging_into))


def _refusal(replica: Replica) -> Answer:
    leader = replica.shard.member(replica.leader) if replica.shard and not replica.leads else None
    return Answer(done=False, leader=leader.store if leader else 0)
