"""Takes a snapshot of a live Prophet. It sends only CreateWatcher and GetContainer, which change nothing."""

from collections.abc import Container

from pydantic import ValidationError

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.prophet import calls
from wireproof_protos.prophet.adapters import JSON, PROTOBUF, MetadataError
from wireproof_protos.prophet.client import Client, Refused
from wireproof_protos.prophet.events import EventType
from wireproof_simulator.sections import MAX_MACHINES
from wireproof_simulator.worlds.prophet.snapshot import ShardRecord, Snapshot, StoreRecord


def capture(address: Address, timeout: float) -> tuple[Snapshot, list[str]]:
    """The snapshot, and sentences about what it leaves out."""
    try:
        with Client(address, timeout=timeout) as client:
            return _read(client)
    except (OSError, Refused, MetadataError) as error:
        raise InputError(f"{address}: cannot take a snapshot: {error}. Check that a Prophet listens there.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{address}: cannot be simulated: {key_path(fault['loc'])}: {fault['msg']}.") from None


def _read(client: Client) -> tuple[Snapshot, list[str]]:
    with client.watch(EventType.INIT) as watcher:
        event = watcher.first.initEvent
    adapter = JSON if any(data.startswith(b"{") for data in event.containers) else PROTOBUF
    listing = calls.Snapshot.of(event, adapter)
    known = sorted(listing.stores.values(), key=lambda store: store.id)
    live = [store for store in known if store.state != metapb.Tombstone]
    if len(live) > MAX_MACHINES:
        raise InputError(f"{client.address}: it has {len(live):,} stores, and a scenario at most {MAX_MACHINES:,}.")
    replies = client.pipeline([calls.request("GetContainer", id=store.id) for store in live])
    stores = {store.id: _store(store, reply.getContainer.stats) for store, reply in zip(live, replies, strict=True)}

    records = (_shard(shard, listing.leaders[id], stores) for id, shard in listing.shards.items())
    shards = sorted(filter(None, records), key=lambda shard: (shard.group, shard.start))
    if not shards:
        raise InputError(f"{client.address}: it knows no running shard, so there is nothing to simulate.")
    counts = {
        "Left out {:,} stores that are tombstones.": len(known) - len(live),
        "Left out {:,} shards that are not running, or have no voter on a store.": len(listing.shards) - len(shards),
        "{:,} stores have reported no capacity, and will get machines.disk.": sum(
            store.capacity is None for store in stores.values()
        ),
        "{:,} stores have no `zone` label, and will share one zone.": sum(
            "zone" not in store.labels for store in stores.values()
        ),
    }
    return Snapshot(stores=list(stores.values()), shards=shards), [text.format(n) for text, n in counts.items() if n]


def _store(store: meta.Store, stats: metapb.ContainerStats) -> StoreRecord:
    return StoreRecord(
        id=store.id,
        address=store.clientAddr,
        labels={label.key.lower(): label.value for label in store.labels},
        capacity=stats.capacity or None,
        used=max(0, stats.capacity - stats.available) if stats.capacity else None,
    )


def _shard(shard: meta.Shard, leader: int, stores: Container[int]) -> ShardRecord | None:
    voters = [each for each in shard.replicas if each.role != metapb.Learner and each.containerID in stores]
    # Real stores never stop saying Creating of a shard that Prophet created, and only running shards are listed.
    if shard.state not in (metapb.Running, metapb.Creating) or not voters:
        return None
    voters.sort(key=lambda replica: replica.id != leader)
    holders = list(dict.fromkeys(replica.containerID for replica in voters))
    return ShardRecord(id=shard.id, group=shard.group, start=shard.start.hex(), end=shard.end.hex(), stores=holders)
