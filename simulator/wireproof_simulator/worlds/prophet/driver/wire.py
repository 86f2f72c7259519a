"""The stores' values as Prophet's messages, and back."""

import math
from collections.abc import Callable
from functools import lru_cache

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import Adapter
from wireproof_protos.prophet.group_keys import encode_group_key
from wireproof_simulator.worlds.prophet.raft.shard import Beat, Member, Shard, member_from

GROUP_KEY = encode_group_key(0)


def shard_message(shard: Shard) -> meta.Shard:
    message = meta.Shard(id=shard.id, start=shard.start, end=shard.end)
    epoch, add = message.epoch, message.replicas.add
    epoch.version, epoch.confVer = shard.version, shard.conf_ver
    for id_, store, role in shard.members:
        add(id=id_, containerID=store, role=role)
    if shard.retired_at:
        message.state = metapb.Destroying
    return message


def _encode_shard(shard: Shard, adapter: Adapter) -> bytes:
    return adapter.encode_shard(shard_message(shard))


encode_shard: Callable[[Shard, Adapter], bytes] = lru_cache(maxsize=1024)(_encode_shard)  # type: ignore[assignment]


def shard_of(message: meta.Shard) -> Shard:
    members = tuple(map(member_of, message.replicas))
    return Shard(message.id, message.start, message.end, members, message.epoch.version, message.epoch.confVer)


def member_of(replica: metapb.Replica) -> Member:
    return member_from((replica.id, replica.containerID, replica.role))


def heartbeat(beat: Beat, sent: float, adapter: Adapter) -> rpcpb.Request:
    request = rpcpb.Request(type=rpcpb.TypeResourceHeartbeatReq)
    body = request.resourceHeartbeat
    body.containerID, body.term, body.groupKey = beat.leader.store, beat.term, GROUP_KEY
    body.resource = encode_shard(beat.shard, adapter)
    body.stats.approximateSize = beat.size
    leader = body.leader
    leader.id, leader.containerID, leader.role = beat.leader
    for (id_, store, _), heard_at in beat.down:
        body.downReplicas.add(replica=metapb.Replica(id=id_, containerID=store), downSeconds=math.ceil(sent - heard_at))
    for id_, store, role in beat.pending:
        body.pendingReplicas.add(id=id_, containerID=store, role=role)
    return request
