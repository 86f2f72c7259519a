"""A client that remembers which of its writes were acknowledged, and reads them back."""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from interop.stores.cluster import MIB, Cluster
from interop.stores.nodes import Node

REQUEST_SECONDS = 3


class Lost(Exception):
    """A read succeeded, and did not find a value whose write had been acknowledged."""


class Ledger:
    def __init__(self, cluster: Cluster, group: int = 0) -> None:
        self.acknowledged: list[bytes] = []
        self._cluster = cluster
        self._group = group
        self._random = random.Random(0)

    def new_keys(self, count: int, prefix: bytes = b"") -> list[bytes]:
        return [prefix + self._random.randbytes(12) for _ in range(count)]

    def offer(self, keys: Sequence[bytes], store: Node | None = None, size: int = MIB) -> list[bytes]:
        """Tries each once, through one store's client. Returns those that were not acknowledged."""
        results = self._ask("write", keys, store, size=size)
        self.acknowledged += [key for key, result in zip(keys, results, strict=True) if result == "done"]
        return [key for key, result in zip(keys, results, strict=True) if result != "done"]

    def write(self, keys: Sequence[bytes], store: Node | None = None, size: int = MIB) -> None:
        left = list(keys)

        def is_written() -> bool:
            left[:] = self.offer(left, store, size)
            return not left

        self._cluster.until(is_written, "writes keep failing")

    def read_back(self, store: Node | None = None) -> None:
        left = list(self.acknowledged)

        def is_read() -> bool:
            results = self._ask("read", left, store)
            if "lost" in results:
                raise Lost("acknowledged keys are lost")
            left[:] = [key for key, result in zip(left, results, strict=True) if result != "done"]
            return not left

        self._cluster.until(is_read, "acknowledged keys cannot be read")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Small values all the while, through whichever stores run.

        They go to the last shard: one that keeps splitting is never repaired, since each piece waits anew.
        """
        over = threading.Event()

        def keep_writing() -> None:
            while not over.wait(0.2):
                with suppress(ConnectionError):
                    self.offer(self._last_keys(1), size=MIB // 32)

        writer = threading.Thread(target=keep_writing)
        writer.start()
        try:
            yield
        finally:
            over.set()
            writer.join()

    def put_off_splits(self, room: int) -> None:
        """Returns once no split is under way, and `writing` has so many bytes to go until the next."""
        capacity = self._cluster.settings.shard_capacity
        while (free := capacity - self._cluster.until_at_rest("splits do not end")[-1]["size"]) < room:
            self.write(self._last_keys(free // MIB + 2))

    def _last_keys(self, count: int) -> list[bytes]:
        return self.new_keys(count, b"\xff\xff" + time.time_ns().to_bytes(8, "big"))

    def _ask(self, verb: str, keys: Sequence[bytes], store: Node | None, **more: int) -> list[str]:
        store = store or self._random.choice(self._cluster.running or self._cluster.stores)
        results: list[str] = store.call(verb, keys=keys, group=self._group, seconds=REQUEST_SECONDS, **more)
        return results
