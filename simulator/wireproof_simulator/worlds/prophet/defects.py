"""Mistakes that the author of a store or of a placement driver could really make. Each names what it trips."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.defects import Defects
from wireproof_reference.prophet import shards
from wireproof_reference.prophet.destroying import Destroying
from wireproof_reference.prophet.heartbeats import Heartbeats
from wireproof_reference.prophet.ids import Ids
from wireproof_reference.prophet.transport import Connection
from wireproof_simulator.scenario.registry import Reference
from wireproof_simulator.worlds.prophet.raft import quorum
from wireproof_simulator.worlds.prophet.raft.keys import Span
from wireproof_simulator.worlds.prophet.raft.messages import Canvass, Snapshot
from wireproof_simulator.worlds.prophet.raft.shard import Member, Shard
from wireproof_simulator.worlds.prophet.store.commands import Commands
from wireproof_simulator.worlds.prophet.store.group import Group
from wireproof_simulator.worlds.prophet.store.replica import Replica
from wireproof_simulator.worlds.prophet.store.serving import Answer, Ask, Reply, Serving
from wireproof_simulator.worlds.prophet.store.splits import Splits


def _hosted(build: Any) -> type | None:
    broken: type = build.broken
    return None if issubclass(broken, Connection) else broken


REFERENCES = [Reference("prophet", _hosted, "the TCP framing")]

DEFECTS: Defects[type] = Defects("simulator")
defect = DEFECTS.marker(lambda part: part)


@defect("joint-single-majority", "both-majorities")
class JointSingleMajority(Replica):
    """In a joint state, a store counts only the incoming voters."""

    def quorum_index(self, matched: Mapping[int, int]) -> int:
        return quorum.committed_index(self.incoming, (), matched)

    def tally(self, votes: Mapping[int, bool]) -> quorum.Vote:
        return quorum.vote_result(self.incoming, (), votes)


@defect("votes-twice", "one-leader-per-term")
class VotesTwice(Replica):
    """A store does not check whether it has already voted in a term."""

    def may_vote_for(self, candidate: int) -> bool:
        return True


@defect("votes-for-stale-log", "no-committed-entry-lost")
class VotesForStaleLog(Replica):
    """A store compares only the last terms of two logs when it votes, and not their lengths."""

    def is_up_to_date(self, canvass: Canvass) -> bool:
        return canvass.last_term >= self.term_at(self.last_index)


@defect("never-reports-down", "fully-replicated")
class NeverReportsDown(Replica):
    """A store leaves `downReplicas` empty, and trusts Prophet to notice a silent store."""

    def silent_members(self) -> tuple[tuple[Member, float], ...]:
        return ()


@defect("takes-leadership-back", "stores-at-rest")
class TakesLeadershipBack(Replica):
    """A store hands each shard back to its first member, whatever Prophet has done to even out the leaders."""

    def has_work(self) -> bool:
        return super().has_work() or bool(self.leads and self.shard and self.shard.members[0].id != self.me.id)

    def tick(self, written: int) -> None:
        super().tick(written)
        if self.shard and self.may_change and (first := self.progress.get(self.shard.members[0].id)):
            self.transfer_to(first)


@defect("snapshot-lacks-newest-key", "no-acknowledged-write-lost")
class SnapshotLacksNewestKey(Replica):
    """A store makes a snapshot from its files, and leaves out the newest key, which is still only in memory."""

    def snapshot(self) -> Snapshot:
        return replace(super().snapshot(), data=dict(list(self.data.items())[:-1]))


@defect("acknowledges-before-commit", "no-acknowledged-write-lost")
class AcknowledgesBeforeCommit(Serving):
    """A leader tells the client that a write is done as soon as it is in its own log."""

    def write(self, replica: Replica, ask: Ask, reply: Reply) -> None:
        before = replica.last_index
        super().write(replica, ask, reply)
        if replica.last_index > before:
            reply(Answer(done=True))


@defect("followers-serve-reads", "no-stale-read")
class FollowersServeReads(Serving):
    """A store answers a read from its own copy, and trusts the client to have come to the leader."""

    def read(self, group: Group, replica: Replica, key: bytes, reply: Reply) -> None:
        reply(Answer(done=True, value=replica.data.get(key, 0)))


@defect("split-leaves-gap", "key-space-covered")
class SplitLeavesGap(Splits):
    """A store takes end keys as inclusive, and starts each later piece of a split just after the split key."""

    def spans(self, shard: Shard, cuts: list[bytes]) -> list[Span]:
        first, *later = super().spans(shard, cuts)
        return [first, *((start + b"\0", end) for start, end in later)]


@defect("erases-split-parent", "no-live-data-destroyed")
class ErasesSplitParent(Splits):
    """A store ignores `removeData`, and erases the keys of a retired parent, which its children now own."""

    def discard(self, replica: Replica) -> None:
        replica.delete(erase_range=True)


@defect("never-leaves-joint", "no-joint-state-left")
class NeverLeavesJoint(Commands):
    """A store takes an empty `configChangeV2` for no command."""

    def change_jointly(self, leader: Replica, shard: Shard, changes: Sequence[rpcpb.ConfigChange]) -> None:
        if changes:
            super().change_jointly(leader, shard, changes)


@defect("keeps-demoted-replicas", "rules-met")
class KeepsDemotedReplicas(Commands):
    """A store looks for the replica to remove only among the voters, so one that a joint change demoted stays."""

    def change(self, leader: Replica, shard: Shard, changes: Sequence[rpcpb.ConfigChange], *, joint: bool) -> None:
        if all(each.changeType != metapb.RemoveNode or each.replica.id in leader.incoming for each in changes):
            super().change(leader, shard, changes, joint=joint)


@defect("trusts-stale-epoch", "epochs-never-go-back")
class TrustsStaleEpoch(Heartbeats):
    """Prophet believes the latest heartbeat to arrive, whatever its epoch."""

    def is_behind(self, shard: shards.Shard, known: shards.Shard) -> bool:
        return False

    def is_superseded(self, shard: shards.Shard, overlapped: shards.Shard) -> bool:
        return False


@defect("misses-leader-changes", "prophet-agrees")
class MissesLeaderChanges(Heartbeats):
    """Prophet does not record a heartbeat in which only the leader is new."""

    def is_news(self, shard: shards.Shard, known: shards.Shard) -> bool:
        return super().is_news(replace(shard, leader=known.leader), known)


@defect("reuses-ids-after-restart", "unique-ids")
class ReusesIdsAfterRestart(Ids):
    """Prophet hands out ids without first reserving them durably."""

    def allocate(self) -> int:
        self._last += 1
        return self._last


@defect("drops-destroying-records", "retired-shards-gone")
class DropsDestroyingRecords(Destroying):
    """Prophet acknowledges CreateDestroying and keeps no record of it."""

    def create(self, request: rpcpb.CreateDestroyingReq) -> metapb.ResourceState.ValueType:
        return metapb.Destroying
