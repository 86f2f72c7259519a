"""Merges, which v0.3.0's stores cannot do. The outline is TiKV's.

The source freezes itself for one epoch of the target. The target's log decides: either it absorbs the source at
that epoch, and the source is deleted, or it moves on without, and the source thaws.
"""

from collections.abc import Callable

from wireproof_simulator.worlds.prophet.raft.messages import Absorb, Farewell, MergeResult
from wireproof_simulator.worlds.prophet.raft.shard import Entry, Member, Shard
from wireproof_simulator.worlds.prophet.store.group import Group
from wireproof_simulator.worlds.prophet.store.replica import Chore, Replica


class Merges(Chore):
    def __init__(self, find: Callable[[int], Group]) -> None:
        self._find = find

    def prepare(self, leader: Replica, shard: Shard, target: Shard) -> None:
        touches = (shard.end and shard.end == target.start) or (shard.start and shard.start == target.end)
        is_aligned = {each.store for each in shard.members} == {each.store for each in target.members}
        if touches and is_aligned and not (shard.retired_at or shard.is_joint):
            leader.group.command(f"merge into shard {target.id}")
            leader.propose(Entry(leader.term, shard=shard._replace(version=shard.version + 1, merging_into=target)))

    def has_work(self, replica: Replica, shard: Shard) -> bool:
        return bool(shard.merging_into)

    def tick(self, replica: Replica, shard: Shard) -> None:
        """The frozen source's leader offers it to the target."""
        if target := shard.merging_into:
            for member in target.members:
                self._find(target.id).post(replica, member, Absorb(shard, replica.size, replica.data))

    def apply(self, replica: Replica, entry: Entry) -> None:
        if entry.absorbs:
            replica.resize(replica.size + entry.absorbs[1])

    def receive(self, replica: Replica, sender: Member, message: Absorb | MergeResult) -> None:
        if isinstance(message, Absorb):
            self._absorb(replica, sender, message)
        elif not replica.deleted:
            self._end(replica, message)

    def _absorb(self, target: Replica, sender: Member, offer: Absorb) -> None:
        shard, source = target.shard, offer.source
        if not shard or not source.merging_into:
            return
        epoch = source.merging_into.epoch
        # Prophet cannot see that a target is itself frozen.
        if shard.epoch > epoch or (shard.epoch == epoch and (shard.merging_into or shard.retired_at)):
            result = MergeResult(source.version, merged=source.id in shard.absorbed)
            self._find(source.id).post(target, sender, result)
        elif shard.epoch == epoch and target.may_change:
            start, end = (
                (source.start, shard.end) if source.end and source.end == shard.start else (shard.start, source.end)
            )
            version, absorbed = max(shard.version, source.version) + 1, shard.absorbed | {source.id}
            merged = shard._replace(start=start, end=end, version=version, absorbed=absorbed)
            target.propose(Entry(target.term, shard=merged, absorbs=(source.id, offer.size), puts=dict(offer.data)))

    def _end(self, source: Replica, result: MergeResult) -> None:
        shard = source.shard
        if not shard or not shard.merging_into or shard.version != result.source_version:
            return
        if result.merged:
            farewell = Farewell(shard, source.commit, source.term_at(source.commit), merged=True)
            for member in shard.members:
                if member.id != source.me.id:
                    source.send(member, farewell)
            source.delete(farewell)
        elif source.may_change:
            source.propose(Entry(source.term, shard=shard._replace(version=shard.version + 1, merging_into=None)))
