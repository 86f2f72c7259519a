"""Which connection carries each store's commands. Bindings belong to a node, and outlive its leadership."""

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.core import Peer, Send
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.shards import Shard


class Channels:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._peers: dict[int, Peer] = {}
        self._stores: dict[Peer, set[int]] = {}

    def bind(self, store: int, peer: Peer) -> None:
        if store in self._peers:
            self._stores[self._peers[store]].remove(store)
        self._peers[store] = peer
        self._stores.setdefault(peer, set()).add(store)

    def forget(self, peer: Peer) -> None:
        for store in self._stores.pop(peer, ()):
            del self._peers[store]

    def reaches_leader(self, shard: Shard) -> bool:
        return shard.leader.store in self._peers

    def push(self, shard: Shard, command: rpcpb.ResourceHeartbeatRsp) -> None:
        """Address a command to the shard's leader. It is dropped if that store has no connection."""
        if peer := self._peers.get(shard.leader.store):
            response = rpcpb.Response()
            response.type, body = rpcpb.TypeResourceHeartbeatRsp, response.resourceHeartbeat
            body.CopyFrom(command)
            body.resourceID, epoch = shard.id, body.resourceEpoch
            epoch.version, epoch.confVer = shard.version, shard.conf_ver
            shard.leader.write_to(body.targetReplica)
            self._context.effects.append(Send(peer, response))
