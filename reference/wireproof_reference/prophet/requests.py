"""What a leader does for each type of request. A handler fills in the response, or raises Refused."""

from collections.abc import Callable, Sized

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_protos.prophet import MAX_BATCH
from wireproof_protos.prophet.bitmaps import decode_ids, encode_ids
from wireproof_protos.prophet.events import EventType
from wireproof_reference.core import Peer
from wireproof_reference.prophet.cluster import Cluster
from wireproof_reference.prophet.context import Context, Refused
from wireproof_reference.prophet.shards import Shard

MAX_SPLIT_IDS = 65_536
"""Shard and replica ids in one answer to AskBatchSplit."""

Handler = Callable[[Peer, Request, Response], None]


class Requests:
    def __init__(self, context: Context, cluster: Cluster) -> None:
        self._adapter = context.adapter
        self._cluster = cluster
        self.handlers: dict[int, Handler] = {
            rpcpb.TypeResourceHeartbeatReq: self.resource_heartbeat,
            rpcpb.TypeContainerHeartbeatReq: self.container_heartbeat,
            rpcpb.TypePutContainerReq: self.put_container,
            rpcpb.TypeGetContainerReq: self.get_container,
            rpcpb.TypeAllocIDReq: self.alloc_id,
            rpcpb.TypeAskBatchSplitReq: self.ask_batch_split,
            rpcpb.TypeCreateDestroyingReq: self.create_destroying,
            rpcpb.TypeReportDestroyedReq: self.report_destroyed,
            rpcpb.TypeGetDestroyingReq: self.get_destroying,
            rpcpb.TypeCreateWatcherReq: self.create_watcher,
            rpcpb.TypeCreateResourcesReq: self.create_resources,
            rpcpb.TypeRemoveResourcesReq: self.remove_resources,
            rpcpb.TypeCheckResourceStateReq: self.check_resource_state,
            rpcpb.TypePutPlacementRuleReq: self.put_placement_rule,
            rpcpb.TypeGetAppliedRulesReq: self.get_applied_rules,
            rpcpb.TypeCreateJobReq: self.create_job,
            rpcpb.TypeRemoveJobReq: self.remove_job,
            rpcpb.TypeExecuteJobReq: self.execute_job,
            rpcpb.TypeAddScheduleGroupRuleReq: self.add_schedule_group_rule,
            rpcpb.TypeGetScheduleGroupRuleReq: self.get_schedule_group_rule,
        }

    def resource_heartbeat(self, peer: Peer, request: Request, response: Response) -> None:
        self._cluster.heartbeats.accept(request.resourceHeartbeat)

    def container_heartbeat(self, peer: Peer, request: Request, response: Response) -> None:
        self._cluster.stores.heartbeat(request.containerHeartbeat.stats)

    def put_container(self, peer: Peer, request: Request, response: Response) -> None:
        self._cluster.stores.put(self._adapter.decode_store(request.putContainer.container))

    def get_container(self, peer: Peer, request: Request, response: Response) -> None:
        response.getContainer.CopyFrom(self._cluster.stores.describe(request.getContainer.id))

    def alloc_id(self, peer: Peer, request: Request, response: Response) -> None:
        response.allocID.id = self._cluster.ids.allocate()

    def ask_batch_split(self, peer: Peer, request: Request, response: Response) -> None:
        cluster, count = self._cluster, request.askBatchSplit.count
        parent = Shard.of(self._adapter.decode_shard(request.askBatchSplit.data), b"")
        known = cluster.shards.at(parent.group, parent.start)
        if not known:
            raise Refused(f"resource not found, request resource: {parent}")
        if parent.version < known.version or parent.conf_ver < known.conf_ver:
            raise Refused(f"invalid resource epoch, request: {parent}, current: {known}")
        if count * (1 + len(parent.replicas)) > MAX_SPLIT_IDS:
            raise Refused(f"a split into {count} needs more than the limit of {MAX_SPLIT_IDS} ids")
        pieces = response.askBatchSplit.splitIDs
        for _ in range(count):
            pieces.add(newID=cluster.ids.allocate(), newReplicaIDs=[cluster.ids.allocate() for _ in parent.replicas])
        # The pieces need no exemption of their own: their first leader's election starts one.
        cluster.scheduler.merges.exempt(parent.id)

    def create_destroying(self, peer: Peer, request: Request, response: Response) -> None:
        response.createDestroying.state = self._cluster.destroying.create(request.createDestroying)

    def report_destroyed(self, peer: Peer, request: Request, response: Response) -> None:
        report = request.ReportDestroyed
        response.ReportDestroyed.state = self._cluster.destroying.report(report.id, report.replicaID)

    def get_destroying(self, peer: Peer, request: Request, response: Response) -> None:
        if record := self._cluster.destroying.records.get(request.getDestroying.id):
            response.getDestroying.status.CopyFrom(record)

    def create_watcher(self, peer: Peer, request: Request, response: Response) -> None:
        cluster, mask = self._cluster, request.createWatcher.flag
        cluster.watchers.add(peer, mask)
        response.event.SetInParent()
        if mask & EventType.INIT:
            response.event.type = EventType.INIT
            init, shards = response.event.initEvent, cluster.shards.by_id.values()
            init.SetInParent()
            init.resources.extend([shard.encoded for shard in shards])
            init.leaders.extend([shard.leader.id for shard in shards])
            init.containers.extend([cluster.stores.encode(store) for store in cluster.stores.by_id.values()])

    def create_resources(self, peer: Peer, request: Request, response: Response) -> None:
        encoded, least = request.createResources.resources, request.createResources.leastReplicas
        self.limit_batch("create", encoded)
        if 0 < len(least) < len(encoded):
            raise Refused(f"leastReplicas has {len(least)} entries for {len(encoded)} resources")
        wanted = [self._adapter.decode_shard(data) for data in encoded]
        self._cluster.creation.create(wanted, least or [0] * len(wanted))

    def remove_resources(self, peer: Peer, request: Request, response: Response) -> None:
        shards = self._cluster.shards
        self.limit_batch("remove", request.removeResources.ids)
        ids = [id_ for id_ in dict.fromkeys(request.removeResources.ids) if id_ not in shards.destroyed]
        for id_ in ids:
            if id_ not in shards.by_id:
                raise Refused(f"resource {id_} not found in prophet")
        for id_ in ids:
            message = self._adapter.decode_shard(shards.by_id[id_].encoded)
            message.state = metapb.Destroyed
            shards.destroy(id_)
            self._cluster.watchers.announce_shard(self._adapter.encode_shard(message), removed=True)

    def limit_batch(self, verb: str, batch: Sized) -> None:
        if len(batch) > MAX_BATCH:
            raise Refused(f"exceed the maximum batch size of {verb} resources, max is {MAX_BATCH} current {len(batch)}")

    def check_resource_state(self, peer: Peer, request: Request, response: Response) -> None:
        asked, shards = decode_ids(request.checkResourceState.ids), self._cluster.shards
        response.checkResourceState.destroyed = encode_ids(shards.destroyed & asked)
        response.checkResourceState.destroying = encode_ids(shards.destroying & asked)

    def put_placement_rule(self, peer: Peer, request: Request, response: Response) -> None:
        self._cluster.rules.put(request.putPlacementRule.rule)

    def get_applied_rules(self, peer: Peer, request: Request, response: Response) -> None:
        shard = self._cluster.shards.by_id.get(request.getAppliedRules.resourceID)
        if not shard:
            raise Refused(f"resource {request.getAppliedRules.resourceID} not found")
        response.getAppliedRules.rules.extend(rule.message for rule in self._cluster.rules.applied_to(shard))

    def create_job(self, peer: Peer, request: Request, response: Response) -> None:
        self._cluster.jobs.create(request.createJob.job)

    def remove_job(self, peer: Peer, request: Request, response: Response) -> None:
        self._cluster.jobs.remove(request.removeJob.job)

    def execute_job(self, peer: Peer, request: Request, response: Response) -> None:
        response.executeJob.data = self._cluster.jobs.execute(request.executeJob.job, request.executeJob.data)

    def add_schedule_group_rule(self, peer: Peer, request: Request, response: Response) -> None:
        self._cluster.group_rules.add(request.addScheduleGroupRule.rule)

    def get_schedule_group_rule(self, peer: Peer, request: Request, response: Response) -> None:
        response.getScheduleGroupRule.rules.extend(self._cluster.group_rules.by_name.values())
