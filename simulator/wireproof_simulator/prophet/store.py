"""A store: the replicas on one machine's disk."""

from typing import TYPE_CHECKING

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.prophet.shard import Beat
from wireproof_simulator.prophet.uplink import Uplink
from wireproof_simulator.scenario.setup import labels_of

if TYPE_CHECKING:
    from wireproof_simulator.prophet.cluster import Cluster
    from wireproof_simulator.prophet.replica import Replica


class Store:
    def __init__(self, cluster: "Cluster", machine: Machine) -> None:
        self.cluster = cluster
        self.simulation = cluster.simulation
        self.machine = machine
        self.id = 0
        """0 until Prophet has given it one."""
        self.labels = labels_of(machine.site)
        self.capacity = machine.site.disk
        self.used = 0
        self.held = BitMap64()
        """The shards of which it has a replica, dormant ones too."""
        self.leading = BitMap64()
        self.expected = BitMap64()
        """The groups that count it as a member, whether or not it has heard of that."""
        self.replicas: dict[int, Replica] = {}
        self.sending_snapshots = self.receiving_snapshots = 0
        self.uplink = Uplink(self)
        self._reported: tuple[int, ...] = ()
        self._heartbeat = rpcpb.Request()
        machine.on_crash.append(self._crash)
        machine.on_restart.append(self._restart)

    @property
    def available(self) -> int:
        return 0 if self.machine.disk_full or self.used > self.capacity else self.capacity - self.used

    def replica(self, shard_id: int) -> "Replica | None":
        """Its replica of that shard, with the group awake."""
        if shard_id not in self.held:
            return None
        self.cluster.group(shard_id).wake()
        return self.replicas[shard_id]

    def beat(self, shard_id: int) -> Beat:
        replica = self.replicas.get(shard_id)
        return replica.beat() if replica else self.cluster.dormant[shard_id]

    def touch(self, shard_id: int) -> None:
        """The shard's next heartbeat will differ from its last."""
        if rounds := self.uplink.rounds:
            rounds.touch(shard_id)

    def report(self, shard_id: int) -> None:
        if rounds := self.uplink.rounds:
            rounds.report(shard_id)

    def metadata(self) -> meta.Store:
        labels = [metapb.Pair(key=key, value=value) for key, value in self.labels.items()]
        host = f"store-{self.id}.invalid"
        return meta.Store(id=self.id, clientAddr=f"{host}:20002", raftAddr=f"{host}:20001", labels=labels)

    def heartbeat(self) -> rpcpb.Request:
        """The same message again, if it would say the same."""
        figures = (self.available, self.used, len(self.held), self.sending_snapshots, self.receiving_snapshots)
        if figures != self._reported:
            self._reported, self._heartbeat = figures, rpcpb.Request(type=rpcpb.TypeContainerHeartbeatReq)
            stats = self._heartbeat.containerHeartbeat.stats
            stats.containerID, stats.capacity = self.id, self.capacity
            stats.available, stats.usedSize, stats.resourceCount = figures[:3]
            stats.sendingSnapCount, stats.receivingSnapCount = figures[3:]
        return self._heartbeat

    def _crash(self) -> None:
        self.uplink.stop()
        for replica in self.replicas.values():
            replica.crash()

    def _restart(self) -> None:
        for replica in self.replicas.values():
            replica.reset_timers()
        self.uplink.start()
