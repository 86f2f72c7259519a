"""The record by which the replicas of a retired shard agree that all of them have finished with it."""

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context, Refused, rows
from wireproof_reference.prophet.creation import Creation
from wireproof_reference.prophet.shards import Shard, Shards

TABLE = "destroying"


class Destroying:
    def __init__(self, context: Context, durable: Tables, shards: Shards, creation: Creation) -> None:
        self._context = context
        self._shards = shards
        self._creation = creation
        self.records = {id_: metapb.DestroyingStatus.FromString(data) for id_, data in rows(durable, TABLE)}

    def create(self, request: rpcpb.CreateDestroyingReq) -> metapb.ResourceState.ValueType:
        if request.id in self._shards.destroyed:
            return metapb.Destroyed
        if request.id not in self.records:
            self.records[request.id] = metapb.DestroyingStatus(
                index=request.index,
                replicas=dict.fromkeys(request.replicas, False),
                state=metapb.Destroying,
                removeData=request.removeData,
            )
            self._save(request.id)
        return self.records[request.id].state

    def report(self, id_: int, replica: int) -> metapb.ResourceState.ValueType:
        if id_ in self._shards.destroyed:
            return metapb.Destroyed
        record = self.records.get(id_)
        if record is None:
            raise Refused(f"resource {id_} has no destroying status")
        if replica in record.replicas and not record.replicas[replica]:
            record.replicas[replica] = True
            if all(record.replicas.values()):
                self.finish(id_)
            self._save(id_)
        return record.state

    def finish(self, id_: int) -> None:
        self.records[id_].state = metapb.Destroyed
        self.records[id_].replicas.clear()
        self._creation.stop_waiting(id_)
        self._shards.destroy(id_)

    def keeps_data(self, id_: int) -> bool:
        """Whether the shard was retired with its data left to its successors."""
        record = self.records.get(id_)
        return record is not None and record.state == metapb.Destroyed and not record.removeData

    def is_spent(self, shard: Shard) -> bool:
        """All its replicas know that it has retired, and its keys are gone or have new owners.

        Its record may stay open for good: a replica that was removed or lost never reports.
        """
        record = self.records.get(shard.id)
        return record is not None and (record.removeData or self._shards.covers(shard))

    def _save(self, id_: int) -> None:
        self._context.persist(TABLE, id_, self.records[id_].SerializeToString(deterministic=True))
