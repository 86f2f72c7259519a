"""Mistakes about stores and their heartbeats."""

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_reference.core import Peer
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.requests import Requests
from wireproof_reference.prophet.stores import Store, Stores


@defect("drops-store-details", "PRO-STO-001")
class DropsStoreDetails(Stores):
    """Keeps only what it needs of a store, and so loses the git hash and the deploy path."""

    def put(self, reported: meta.Store) -> None:
        reported.gitHash = reported.deployPath = ""
        super().put(reported)


@defect("ignores-store-updates", "PRO-STO-002")
class IgnoresStoreUpdates(Stores):
    """Treats PutContainer for a known store as done already."""

    def update(self, metadata: meta.Store, reported: meta.Store) -> None:
        pass


@defect("replaces-labels", "PRO-STO-003")
class ReplacesLabels(Stores):
    """Replaces a store's labels where it should merge them."""

    def update(self, metadata: meta.Store, reported: meta.Store) -> None:
        del metadata.labels[:]
        super().update(metadata, reported)


@defect("put-overwrites-state", "PRO-STO-004")
class PutOverwritesState(Stores):
    """Copies the state of a known store from PutContainer, like its other fields."""

    def update(self, metadata: meta.Store, reported: meta.Store) -> None:
        super().update(metadata, reported)
        metadata.state = reported.state


@defect("numbers-store-zero", "PRO-STO-005")
class NumbersStoreZero(Requests):
    """Takes a store with id 0 for a new one, and gives it an id that it never learns."""

    def put_container(self, peer: Peer, request: Request, response: Response) -> None:
        store = self._adapter.decode_store(request.putContainer.container)
        store.id = store.id or self._cluster.ids.allocate()
        self._cluster.stores.put(store)


@defect("shared-store-addresses", "PRO-STO-006")
class SharedStoreAddresses(Stores):
    """Does not compare a new store's address with those of the others."""

    def _keeps_address(self, store: Store) -> bool:
        return False


@defect("dead-stores-keep-addresses", "PRO-STO-007")
class DeadStoresKeepAddresses(Stores):
    """Looks for a duplicate address among all stores, the dead ones too."""

    def _keeps_address(self, store: Store) -> bool:
        return True


@defect("serves-tombstones", "PRO-STO-008")
class ServesTombstones(Stores):
    """Looks a store up without looking at its state."""

    def _unless_tombstone(self, id_: int) -> Store | None:
        return self.by_id.get(id_)


@defect("unknown-store-is-empty", "PRO-STO-009")
class UnknownStoreIsEmpty(Stores):
    """Answers with the zero value that its map gives for an unknown store."""

    def describe(self, id_: int) -> rpcpb.GetContainerRsp:
        return super().describe(id_) if id_ in self.by_id else rpcpb.GetContainerRsp()


@defect("heartbeat-creates-store", "PRO-STO-010")
class HeartbeatCreatesStore(Stores):
    """Makes a record, without an address, for any store that it hears from."""

    def heartbeat(self, stats: metapb.ContainerStats) -> None:
        if stats.containerID not in self.by_id:
            self.put(meta.Store(id=stats.containerID))
        super().heartbeat(stats)


@defect("heartbeat-time-in-seconds", "PRO-STO-011")
class HeartbeatTimeInSeconds(Stores):
    """Keeps lastHeartbeatTime in seconds, as startTime is."""

    def heartbeat(self, stats: metapb.ContainerStats) -> None:
        super().heartbeat(stats)
        self.by_id[stats.containerID].metadata.lastHeartbeatTime //= 10**9
