"""A small cluster with short times, on which an exercise is played."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from interop.stores.cluster import MIB, Cluster, Died, Held
from interop.stores.ledger import Ledger, Lost
from interop.stores.nodes import PROPHET, Node, Refused
from interop.stores.prophets import Prophet, RealProphet, Reference, Settings
from interop.stores.relay import Relay, is_heartbeat
from wireproof_protos.address import Address
from wireproof_protos.prophet.client import Client

SETTINGS = Settings(speed=5, state_check=15, max_down_time=6, store_limit=6000, shard_capacity=16 * MIB)
PATIENCE_SECONDS = 45
"""What has not happened by then counts as never."""
NEVER_DOWN = 1800
"""A `max_down_time` that no exercise reaches."""
MATRIXCUBE = "matrixcube"
"""In place of a defect, the real Prophet."""


class Harm(Exception):
    """What an exercise saw that no application could live with."""


class Stage:
    def __init__(self, cluster: Cluster, relay: Relay) -> None:
        self.cluster = cluster
        self.relay = relay
        self.prophet = cluster.prophet
        self.ledger = Ledger(cluster)

    def begin(self, stores: int = 3) -> Held:
        """One shard with all its replicas and a few keys."""
        self.cluster.add_stores(range(stores))
        if isinstance(self.prophet, RealProphet):
            self.cluster.create([b"", b""])
        self.cluster.until_whole("the first shard never has all its replicas")
        self.ledger.write(self.ledger.new_keys(8))
        return self.cluster.until_whole("the first shard loses a replica")[0]

    def overfill(self) -> None:
        self.ledger.write(self.ledger.new_keys(32))

    def split(self) -> None:
        before = len(self.cluster.until_whole("a shard never has all its replicas"))
        self.overfill()
        self.cluster.until_whole("a split never leaves whole shards", at_least=before + 1)
        self.see_parents_go()

    def see_parents_go(self) -> None:
        self.cluster.until(lambda: not self.cluster.has_retired_shards(), "stores keep the parent of a split")

    def read_everywhere(self) -> None:
        for store in self.cluster.running:
            self.ledger.read_back(store)

    def followers(self, shard: Held) -> list[Node]:
        return [each for each in self.cluster.running if each.id in shard["voters"] and each is not shard["leader"]]

    def other_leader(self, old: Node) -> Node | None:
        return next((shard["leader"] for shard in self.cluster.shards() if shard["leader"] is not old), None)

    def held(self) -> list[Held]:
        return [held for replicas in self.cluster.replicas().values() for held in replicas.values()]

    def hold_heartbeats_of(self, held: Node) -> None:
        self.relay.holds = lambda store, request: store == held.id and is_heartbeat(request)
        self.cluster.until(lambda: held.id in self.relay.held, "a leader sends no heartbeat")

    def client(self) -> Client:
        return Client(Address.parse(self.prophet.leader().address(PROPHET)))


@dataclass(frozen=True)
class Exercise:
    name: str
    summary: str
    play: Callable[[Stage], None]
    settings: Settings
    first_shard: bool

    def harm(
        self, folder: Path, defect: str | None, patience: float = PATIENCE_SECONDS, *, explain: bool = False
    ) -> str | None:
        """The first that is seen. With `explain`, it prints what the cluster looked like then."""
        with self._stage(folder, defect, patience) as stage:
            if (harm := self._harm_on(stage)) and explain:
                print(harm, stage.cluster.describe(), sep="\n")
            return harm

    def _harm_on(self, stage: Stage) -> str | None:
        try:
            self.play(stage)
            stage.cluster.check_alive()
        except (Harm, Lost, Died, TimeoutError) as harm:
            return str(harm)
        except Refused as error:
            return f"an application's call fails: {error}".replace(stage.relay.address, "ADDRESS")
        except ConnectionError as error:
            try:
                stage.cluster.until(lambda: False, "no process has died")
            except Died as harm:
                return str(harm)
            except TimeoutError:
                raise error from None
        return None

    @contextlib.contextmanager
    def _stage(self, folder: Path, defect: str | None, patience: float) -> Iterator[Stage]:
        with Relay() as relay:
            prophet: Prophet
            if defect == MATRIXCUBE:
                prophet = RealProphet(folder, self.settings)
                prophet.nodes[0].add_flags({"advertise": relay.address})
            else:
                arguments = [f"--advertise={relay.address}", *["--no-first-shard"] * (not self.first_shard)]
                prophet = Reference(folder, self.settings, *arguments, *([f"--defect={defect}"] if defect else []))
            relay.prophet = prophet.processes[-1].address(PROPHET)
            with Cluster(folder, self.settings, prophet, patience) as cluster:
                prophet.start()
                yield Stage(cluster, relay)


def exercise(*, first_shard: bool = True, **settings: Any) -> Callable[[Callable[[Stage], None]], Exercise]:
    def declare(play: Callable[[Stage], None]) -> Exercise:
        name, summary = play.__name__.replace("_", "-"), " ".join((play.__doc__ or "").split())
        return Exercise(name, summary, play, replace(SETTINGS, **settings), first_shard)

    return declare
