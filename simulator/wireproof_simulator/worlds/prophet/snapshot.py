"""The file that `wireproof snapshot` writes: a live Prophet's stores and shards."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.validation import key_path
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario.files import read_limited
from wireproof_simulator.scenario.model import Machines
from wireproof_simulator.scenario.sites import number_sites
from wireproof_simulator.sections import MAX_MACHINES
from wireproof_simulator.units import MAX_BYTES
from wireproof_simulator.worlds.prophet.layout import Seats
from wireproof_simulator.worlds.prophet.section import MAX_SHARDS

MAX_FILE_BYTES = 512 * 2**20

Bytes = Annotated[int, Field(ge=0, le=MAX_BYTES)]


class Seating(NamedTuple):
    stores: int
    shards: list[Seats]
    """In key order."""


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)


class StoreRecord(_Model):
    id: int
    address: str = ""
    labels: dict[str, str] = {}
    capacity: Bytes | None = None
    used: Bytes | None = None


class ShardRecord(_Model):
    id: int
    group: int = 0
    start: str = ""
    """In hexadecimal, which sorts as the keys do."""
    end: str = ""
    size: Bytes | None = None
    """Prophet tells no client how large a shard is, so only a person or a script fills this in."""
    stores: list[int] = Field(min_length=1, max_length=15)
    """Those that hold a voter, the leader's first."""


class Snapshot(_Model):
    schema_name: Literal["wireproof.snapshot/1"] = Field(default="wireproof.snapshot/1", alias="schema")
    stores: list[StoreRecord] = Field(min_length=1, max_length=MAX_MACHINES)
    shards: list[ShardRecord] = Field(min_length=1, max_length=MAX_SHARDS)

    def sites(self, defaults: Machines) -> list[Site]:
        """A machine for each store. Without labels, all share one zone and each has a rack of its own."""
        return number_sites(
            Site(
                f"store-{store.id}",
                zone_name=store.labels.get("zone", "zone-0"),
                rack_name=store.labels.get("rack", f"rack-of-{store.id}"),
                disk=store.capacity or defaults.disk,
                used=store.used,
                hardware=defaults.hardware,
            )
            for store in self.stores
        )

    def seating(self, default_size: int) -> Seating:
        machines = {store.id: index for index, store in enumerate(self.stores)}
        return Seating(
            len(machines),
            [
                Seats(default_size if shard.size is None else shard.size, tuple(machines[id] for id in shard.stores))
                for shard in sorted(self.shards, key=lambda shard: (shard.group, shard.start))
            ],
        )


def read_snapshot(path: Path) -> Snapshot:
    remedy = "Give a file that `wireproof snapshot` wrote."
    try:
        snapshot = Snapshot.model_validate_json(read_limited(path, MAX_FILE_BYTES).removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        fault = error.errors()[0]
        parts = (str(path), key_path(fault["loc"]), fault["msg"])
        raise InputError(f"{': '.join(filter(None, parts))}. {remedy}") from None
    stores = Counter(store.id for store in snapshot.stores)
    if len(stores) < len(snapshot.stores):
        raise InputError(f"{path}: stores: store {stores.most_common(1)[0][0]} is listed twice. {remedy}")
    for position, shard in enumerate(snapshot.shards):
        if len(stores.keys() & shard.stores) < len(shard.stores):
            raise InputError(f"{path}: shards[{position}].stores: a store is unknown or repeated. {remedy}")
    return snapshot
