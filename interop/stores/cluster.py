"""Real stores under a Prophet. What it says of shards comes from the stores, and never from Prophet."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from interop.stores.diagnosis import describe
from interop.stores.nodes import PATIENCE_SECONDS, Node, Refused, until
from interop.stores.prophets import Prophet, Settings
from wireproof_protos.prophet import MAX_BATCH

MIB = 1 << 20
"""What a value counts as. It takes a KiB."""

Held = dict[str, Any]
"""One replica, as its store describes it."""
Found = TypeVar("Found")


class Died(Exception):
    """A process of the cluster ended by itself."""


class Cluster:
    def __init__(self, folder: Path, settings: Settings, prophet: Prophet, patience: float = PATIENCE_SECONDS) -> None:
        self.folder = folder
        self.settings = settings
        self.prophet = prophet
        self.patience = patience
        self.stores: list[Node] = []

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, Exception):
                error.add_note(self.describe())
        finally:
            for process in (*self.stores, *self.prophet.processes):
                process.kill()

    def describe(self) -> str:
        return describe(self.stores, self.prophet)

    @property
    def running(self) -> list[Node]:
        return [store for store in self.stores if store.running]

    def add_stores(self, zones: Iterable[object]) -> list[Node]:
        added = []
        for zone in zones:
            options = self.settings.of_node() | {"zone": zone, "etcd": self.prophet.etcd}
            added.append(store := Node(self.folder / f"store-{len(self.stores)}", options))
            self.stores.append(store)
        self.start(*added)
        return added

    def start(self, *stores: Node) -> None:
        for store in stores:
            if not store.running:
                store.start()
        self.until(lambda: all(store.answers() for store in stores), "a store does not finish starting")
        for store in stores:
            store.id = store.call("id")

    def until(self, look: Callable[[], Found | None], what: str) -> Found:
        """Raises Died as soon as a process has."""

        def alive_and() -> Found | None:
            self.check_alive()
            with contextlib.suppress(ConnectionError):
                return look()
            return None

        return until(alive_and, what, self.patience)

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)
        self.check_alive()

    def check_alive(self) -> None:
        for process in (*self.stores, *self.prophet.processes):
            if process.died:
                raise Died(f"{'a store' if process in self.stores else process.name} exits: {process.last_words()}")

    def create(self, bounds: Sequence[bytes], **details: Any) -> None:
        """A shard between each two keys. It does not wait for them to run."""

        def is_accepted(batch: Sequence[bytes]) -> bool:
            with contextlib.suppress(Refused):
                return self.running[0].call("create", keys=batch, **details) is None
            return False

        for first in range(0, len(bounds) - 1, MAX_BATCH):
            self.until(partial(is_accepted, bounds[first : first + MAX_BATCH + 1]), "shards cannot be created")

    def compact_logs(self) -> None:
        """From then on a new replica of any of today's shards needs a snapshot."""

        def compact() -> bool:
            keys = [bytes.fromhex(shard["start"]) + b"\0" for shard in self.whole_shards() or ()]
            return set(self.running[0].call("compact", keys=keys, seconds=5)) == {"done"}

        self.until(compact, "the logs cannot be compacted")

    def replicas(self) -> dict[int, dict[Node, Held]]:
        """On the stores that run, by shard."""
        found: dict[int, dict[Node, Held]] = defaultdict(dict)
        for store in self.running:
            for held in store.call("replicas"):
                found[held["shard"]][store] = held
        return dict(found)

    def shards(self, group: int = 0) -> list[Held]:
        """Those that have a leader and have not split, in key order and as it describes them."""
        leaders = [
            held | {"leader": store}
            for replicas in self.replicas().values()
            for store, held in replicas.items()
            if held["leads"] and not held["retired"] and held["group"] == group
        ]
        return sorted(leaders, key=lambda held: held["start"])

    def whole_shards(self, without: Sequence[Node] = ()) -> list[Held] | None:
        """None unless they cover the key space, each with all its voters in step on running stores."""
        replicas, shards = self.replicas(), self.shards()
        edges = ["", *(edge for shard in shards for edge in (shard["start"], shard["end"])), ""]
        if not shards or any(end != start for end, start in list(pairwise(edges))[::2]):
            return None
        for shard in shards:
            in_step = {
                store.id
                for store, held in replicas.get(shard["shard"], {}).items()
                if held["conf_ver"] == shard["conf_ver"] and held["voters"] and store not in without
            }
            if shard["learners"] or len(shard["voters"]) != self.settings.replicas or set(shard["voters"]) - in_step:
                return None
        return shards

    def until_whole(self, what: str, *, at_least: int = 1, without: Sequence[Node] = ()) -> list[Held]:
        def enough() -> list[Held] | None:
            shards = self.whole_shards(without)
            return shards if shards and len(shards) >= at_least else None

        return self.until(enough, what)

    def until_at_rest(self, what: str) -> list[Held]:
        """Whole, with no split due and none under way."""

        def at_rest() -> list[Held] | None:
            shards = self.whole_shards()
            # A piece ends with the value that fills it.
            is_due = any(shard["size"] >= self.settings.shard_capacity + MIB for shard in shards or ())
            return None if is_due or self.has_retired_shards() else shards

        return self.until(at_rest, what)

    def has_retired_shards(self) -> bool:
        return any(held["retired"] for replicas in self.replicas().values() for held in replicas.values())

    def isolate(self, *stores: Node) -> None:
        """They exchange no raft message with the others, and still reach Prophet. Without any, all are joined again."""
        for store in self.running:
            others = [other.id for other in self.stores if (other in stores) != (store in stores)]
            store.call("cut", ids=others)

    def events(self) -> list[dict[str, Any]]:
        return sorted((event for store in self.stores for event in store.events()), key=lambda event: event["time"])
