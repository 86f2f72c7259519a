"""The heartbeats of a healthy, balanced cluster, encoded beforehand so that sending them costs little."""

import itertools
import random
import selectors
import time
from collections.abc import Iterator

from wireproof_protos.address import Address
from wireproof_protos.dialing import dial
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import PROTOBUF
from wireproof_protos.prophet.calls import MEMBERS, ShardReport, registration, request
from wireproof_protos.prophet.framing import FrameDecoder, frame

STORES = 20
BURST = 100
"""Heartbeats that each store's connection has in flight."""
STORE_HEARTBEAT_SECONDS = 5
PATIENCE_SECONDS = 120

WORKLOADS = ("unchanged", "changed")
"""Whether each heartbeat repeats the shard's last, or reports another size and more writes."""


class StoreConnection:
    def __init__(self, address: Address, store: int, reports: list[list[ShardReport]]) -> None:
        self.socket = dial(address, PATIENCE_SECONDS)
        self.awaited = 0
        self._decoder = FrameDecoder()
        self._passes = [list(_bursts(each)) for each in reports]
        self._stats = metapb.ContainerStats(containerID=store, capacity=1 << 42, available=1 << 41)
        self._stats_due = 0.0
        metadata = PROTOBUF.encode_store(meta.Store(id=store, clientAddr=f"store-{store}"))
        self.send(_encode(request("PutContainer", container=metadata)), 1)
        while self.awaited:
            self.receive()
        self.send(frame(registration(store).SerializeToString()), 0)

    def bursts(self, workload: str) -> list[tuple[bytes, int]]:
        """One heartbeat for each shard that the store leads."""
        if workload == "changed":
            self._passes.reverse()
        return self._passes[0]

    def send(self, data: bytes, replies: int) -> None:
        self.socket.sendall(data)
        self.awaited += replies

    def keep_alive(self) -> None:
        if time.monotonic() > self._stats_due:
            self._stats_due = time.monotonic() + STORE_HEARTBEAT_SECONDS
            self.send(_encode(request("ContainerHeartbeat", stats=self._stats)), 1)

    def receive(self) -> None:
        if not (data := self.socket.recv(1 << 20)):
            raise ConnectionError("the server closed the connection")
        for body in self._decoder.feed(data):
            response = rpcpb.Response.FromString(body)
            if response.error:
                raise RuntimeError(f"the server refused a request: {response.error!r}")
            self.awaited -= response.id != 0


class LoadGenerator:
    def __init__(self, address: Address, shards: int) -> None:
        self._shards = shards
        self._stores = []
        for store in range(STORES):
            led = list(range(store, shards, STORES))
            random.Random(store).shuffle(led)
            reports = [[_report(number, variant) for number in led] for variant in (0, 1)]
            self._stores.append(StoreConnection(address, store + 1, reports))

    def run(self, workload: str, at_least: int) -> int:
        """Goes over all shards until that many heartbeats have been acknowledged. Returns how many were."""
        passes = -(-at_least // self._shards)
        with selectors.DefaultSelector() as selector:
            for store in self._stores:
                bursts = itertools.chain(*[store.bursts(workload) for _ in range(passes)])
                selector.register(store.socket, selectors.EVENT_READ, (store, bursts))
                store.send(*next(bursts))
            while selector.get_map():
                if not (ready := selector.select(PATIENCE_SECONDS)):
                    raise TimeoutError("the server has stopped answering")
                for key, _ in ready:
                    store, bursts = key.data
                    store.receive()
                    if not store.awaited and (burst := next(bursts, None)):
                        store.keep_alive()
                        store.send(*burst)
                    elif not store.awaited:
                        selector.unregister(store.socket)
        return passes * self._shards

    def close(self) -> None:
        for store in self._stores:
            store.socket.close()


def _report(number: int, variant: int) -> ShardReport:
    id_ = 1_000_000 + 4 * number
    replicas = [metapb.Replica(id=id_ + 1 + k, containerID=(number + k) % STORES + 1) for k in range(3)]
    start, end = (each.to_bytes(8, "big") for each in (number, number + 1))
    shard = meta.Shard(
        id=id_, start=start, end=end, epoch=metapb.ResourceEpoch(version=1, confVer=3), replicas=replicas
    )
    stats = metapb.ResourceStats(
        approximateSize=(64 + variant) << 20, approximateKeys=500_000, writtenBytes=variant << 10, writtenKeys=variant
    )
    return ShardReport(shard, replicas[0], stats=stats)


def _bursts(reports: list[ShardReport]) -> Iterator[tuple[bytes, int]]:
    for start in range(0, len(reports), BURST):
        burst = reports[start : start + BURST]
        yield b"".join(_encode(report.heartbeat(PROTOBUF)) for report in burst), len(burst)


_EVERY_MEMBER = rpcpb.Request(**{member: {} for member in MEMBERS.values()}).SerializeToString()  # type: ignore[arg-type]


def _encode(sent: rpcpb.Request) -> bytes:
    """With every unrelated member present and empty, as the Go client writes it."""
    sent.id = 1
    sent.MergeFromString(_EVERY_MEMBER)
    return frame(sent.SerializeToString())
