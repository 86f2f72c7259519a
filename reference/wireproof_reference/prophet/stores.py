"""The stores: their metadata, their latest statistics, and whether they are alive."""

from collections.abc import Callable, Iterable

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.events import EventType
from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context, Refused, rows
from wireproof_reference.prophet.watchers import Watchers

TABLE = "stores"
SAVE_SECONDS = 300
"""How old the durable time of a store's last heartbeat may get."""

_UPDATED_FIELDS = ("clientAddr", "raftAddr", "version", "gitHash", "startTime", "deployPath")

Location = tuple[str, ...]


class Store:
    def __init__(self, metadata: meta.Store) -> None:
        self.id = metadata.id
        self.metadata = metadata
        self.stats: metapb.ContainerStats | None = None
        """None until a heartbeat reaches this leader."""
        self.heard_at = metadata.lastHeartbeatTime / 1e9
        self.saved_at: float | None = None
        self.refresh()

    def refresh(self) -> None:
        """Derive what scheduling reads often from the metadata."""
        self.up = self.metadata.state == metapb.UP
        self.address = self.metadata.clientAddr
        self.labels = {label.key.lower(): label.value for label in reversed(self.metadata.labels)}
        self.exclusive_keys = {key for key in self.labels if key.startswith("$") or key in ("engine", "exclusive")}
        self._locations: dict[tuple[str, ...], Location] = {}

    def location(self, labels: tuple[str, ...]) -> Location:
        if labels not in self._locations:
            self._locations[labels] = tuple(self.labels.get(label, "").lower() for label in labels)
        return self._locations[labels]


class Stores:
    def __init__(self, context: Context, durable: Tables, watchers: Watchers) -> None:
        self._context = context
        self._watchers = watchers
        self.by_id = {id_: Store(context.adapter.decode_store(data)) for id_, data in rows(durable, TABLE)}
        self.observers: list[Callable[[Store, bool], None]] = []
        """Each is told the store, and whether its labels or state are new."""

    def put(self, reported: meta.Store) -> None:
        known = self._unless_tombstone(reported.id)
        if not reported.id:
            raise Refused("invalid put container with id 0")
        address = reported.clientAddr
        sharing = [store for store in self.by_id.values() if store.address == address and store.id != reported.id]
        if rival := next(filter(self._keeps_address, sharing), None):
            raise Refused(f"duplicated container address: {address!r:.200} belongs to container {rival.id}")
        store = self.by_id[reported.id] = known or Store(reported)
        labels = store.labels
        if known:
            self.update(store.metadata, reported)
            store.refresh()
        self._save(store)
        self._changed(store, relabelled=not known or store.labels != labels)

    def update(self, metadata: meta.Store, reported: meta.Store) -> None:
        for name in _UPDATED_FIELDS:
            setattr(metadata, name, getattr(reported, name))
        labels = _merged(metadata.labels, reported.labels)
        del metadata.labels[:]
        metadata.labels.extend(labels)

    def describe(self, id_: int) -> rpcpb.GetContainerRsp:
        store = self.by_id.get(id_)
        if not store:
            raise Refused(f"invalid container ID {id_}, not found")
        return rpcpb.GetContainerRsp(data=self.encode(store), stats=store.stats or metapb.ContainerStats())

    def heartbeat(self, stats: metapb.ContainerStats) -> None:
        store = self._unless_tombstone(stats.containerID)
        if not store:
            raise Refused(f"container {stats.containerID} not found")
        store.stats = stats
        self.note_heard(store, self._context.now)
        if self._watchers.by_peer:
            self._watchers.publish(rpcpb.EventNotify(type=EventType.CONTAINER_STATS, containerStatsEvent=stats))
        self._changed(store, relabelled=False)

    def note_heard(self, store: Store, now: float) -> None:
        store.heard_at = now
        store.metadata.lastHeartbeatTime = int(now * 1e9)
        if store.saved_at is None or now - store.saved_at >= SAVE_SECONDS:
            store.saved_at = now
            self._save(store)
            if self._watchers.by_peer:
                data = rpcpb.ContainerEventData(data=self.encode(store))
                self._watchers.publish(rpcpb.EventNotify(type=EventType.CONTAINER, containerEvent=data))

    def bury(self, store: Store) -> None:
        store.metadata.state = metapb.Tombstone
        store.refresh()
        self._save(store)

    def encode(self, store: Store) -> bytes:
        return self._context.adapter.encode_store(store.metadata)

    def _unless_tombstone(self, id_: int) -> Store | None:
        store = self.by_id.get(id_)
        if store and not store.up and store.metadata.state == metapb.Tombstone:
            raise Refused("container is tombstone")
        return store

    def _keeps_address(self, store: Store) -> bool:
        return store.metadata.state != metapb.Tombstone and not store.metadata.physicallyDestroyed

    def _save(self, store: Store) -> None:
        self._context.persist(TABLE, store.id, self.encode(store))

    def _changed(self, store: Store, *, relabelled: bool) -> None:
        for observer in self.observers:
            observer(store, relabelled)


def _merged(old: Iterable[metapb.Pair], new: Iterable[metapb.Pair]) -> list[metapb.Pair]:
    """Keys match whatever their case, and keep their first spelling. An empty value deletes."""
    merged: dict[str, metapb.Pair] = {}
    for label in (*old, *new):
        merged.setdefault(label.key.lower(), metapb.Pair(key=label.key)).value = label.value
    return [label for label in merged.values() if label.value]
