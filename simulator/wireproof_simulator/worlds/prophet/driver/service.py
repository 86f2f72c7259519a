"""All that the stores and the invariants know of Prophet. The reference stands behind it, or an outside server."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import PROTOBUF, Adapter
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.world import Change, Resource
from wireproof_simulator.worlds.prophet.driver.repeats import Rest, Resume
from wireproof_simulator.worlds.prophet.driver.rounds import Channel, Reporter, Rounds
from wireproof_simulator.worlds.prophet.raft.shard import Shard
from wireproof_simulator.worlds.prophet.seating import Seating


class Record(NamedTuple):
    """What Prophet holds about a shard."""

    shard: Shard
    leader: int
    """The id of a replica, or 0."""
    running: bool
    """It owns its keys: it is neither Destroying nor Destroyed."""
    term: int = 0
    """That of its leader, or 0 if it is not known."""


Watcher = Callable[[Record | None, Record | None], None]


class Prophet(ABC):
    adapter: Adapter = PROTOBUF

    @abstractmethod
    def reserve_ids(self, count: int) -> Sequence[int]:
        """Rising ids for the first stores, shards and replicas. Asked once, before `begin`."""

    @abstractmethod
    def begin(
        self,
        stores: Sequence[meta.Store],
        seating: Seating,
        placed: BitMap64,
        rules: Sequence[rpcpb.PlacementRule],
        watcher: Watcher,
    ) -> None:
        """Take on the cluster as it is at the start. `placed` are the shards that plainly meet the rules.

        From then on `watcher` is told the old and the new record of each shard whose epoch changes or whose term
        falls, that appears or that goes. Those that a new record evicts go just before it comes.
        """

    @abstractmethod
    def connect(
        self, client: Machine, on_message: Callable[[rpcpb.Response], object], on_close: Callable[[], object]
    ) -> Channel | None:
        """A connection to the leader, or None. The callbacks run on `client`, and never once it has crashed."""

    @abstractmethod
    def view(self) -> Mapping[int, Record] | None:
        """Its records now, by shard id, or None if no node leads."""

    def unread(self) -> BitMap64:
        """The shards whose records are as they were seated, since nothing has ever looked at them."""
        return BitMap64()

    def rounds(self, store: Reporter, channel: Channel) -> Rounds:
        """What carries the store's shard heartbeats on a new connection."""
        return Rounds(store, channel, self.adapter)

    def rest(self, store: Reporter, channel: Channel, number: int, due: float, resume: Resume) -> Rest | None:
        """Leaves the store's own heartbeats out from that one on, if it can."""
        return None

    def count(self) -> None:  # noqa: B027
        """Bring the counters up to date."""

    def obstacle(self, shard_id: int) -> str:
        """Why it has not helped that shard yet, if it can tell."""
        return ""

    def reason(self, shard_id: int) -> str:
        """Why it sent that shard's latest command."""
        return "unknown"

    def machines(self) -> Sequence[Machine]:
        """Those that a fault on the service hits."""
        return ()

    def uses(self, machine: Machine) -> Collection[Resource]:
        return ["processor", "network"] if machine in self.machines() else []

    def before_fault(self, change: Change) -> None:  # noqa: B027
        """As for a world."""

    def after_fault(self, change: Change) -> None:  # noqa: B027
        """As for a world."""
