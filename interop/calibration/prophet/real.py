"""Runs a scenario file on real stores under the real Prophet."""

import itertools
import json
import math
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from interop.calibration.family import Values
from interop.calibration.prophet.history import History
from interop.stores.cluster import MIB, Cluster
from interop.stores.ledger import Ledger
from interop.stores.nodes import Node
from interop.stores.prophets import RealProphet, Settings
from wireproof_simulator.operations.kinds import RollingRestart
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.worlds.prophet.layout import lay_out
from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.rules import rules_in_force
from wireproof_simulator.worlds.prophet.section import Prophet as Section

AT_REST_SECONDS = 20
"""Four of the balancers' longest pauses."""
SPLIT_CHECK_SECONDS = 30
SETTLED_SECONDS = 8
"""Without a move, before the clock starts."""

Step = tuple[float, Callable[[], object]]


def run_real(setup: Setup, folder: Path) -> Values:
    section: Section = setup.sections["prophet"]
    settings = Settings(
        max_down_time=section.max_down_time,
        store_limit=section.store_limit,
        shard_capacity=section.shard_capacity,
        replicas=section.replicas,
        by_zone=bool(section.location_labels),
    )
    prophet = RealProphet(folder, settings, len(section.zones) or 1)
    with Cluster(folder, settings, prophet) as cluster:
        run = RealRun(setup, cluster, prophet)
        run.prepare()
        run.play()
        history = run.history()
        (folder / "history.json").write_text(json.dumps({"began": run.began, "events": run.events()}))
        run.ledger.read_back()
    return history.values()


class RealRun:
    def __init__(self, setup: Setup, cluster: Cluster, prophet: RealProphet) -> None:
        self.began = 0.0
        self.ledger = Ledger(cluster)
        self._setup = setup
        self._section: Section = setup.sections["prophet"]
        self._cluster = cluster
        self._prophet = prophet
        self._marks: list[dict[str, object]] = []

    def prepare(self) -> None:
        """The cluster as a simulation starts: full shards, evenly placed, with a past that no log holds."""
        cluster, count = self._cluster, self._section.shards
        cluster.prophet.start()
        self._add_stores(self._section.stores)
        bounds = [keys.boundary(position, count) for position in range(count + 1)]
        seats = lay_out(self._setup, self._section, rules_in_force(self._section), random.randrange(1 << 32))
        ids = [[cluster.stores[machine].id for machine in each.voters] for each in seats]
        self._prophet.leader().call("seat", keys=bounds, seats=ids)
        cluster.until_whole("the shards do not start", at_least=count)
        self.ledger.write([start + b"\0\1" for start in bounds[:-1]], size=self._section.shard_size)
        cluster.compact_logs()
        if not self._await_rest(SETTLED_SECONDS, time.time() + 600):
            raise TimeoutError("Prophet does not finish balancing the new cluster")

    def play(self) -> None:
        scenario, self.began = self._setup.scenario, time.time()
        steps = sorted([*self._faults(), *self._operations(), *self._writes()], key=lambda step: step[0])
        with ThreadPoolExecutor(32) as pool:
            taken = []
            for at, step in steps:
                self._cluster.wait(max(0.0, self.began + at - time.time()))
                taken.append(pool.submit(step))
        for each in taken:
            each.result()
        last_check = scenario.duration + (SPLIT_CHECK_SECONDS if self._section.writes.rate else 0)
        self._cluster.wait(max(0.0, self.began + last_check - time.time()))
        if not self._await_rest(AT_REST_SECONDS, self.began + scenario.duration + scenario.settle):
            self._mark("gave-up")

    def events(self) -> list[dict[str, object]]:
        return sorted([*self._cluster.events(), *self._marks], key=lambda event: event["time"])

    def history(self) -> History:
        return History(self.events(), self.began, self._section.replicas)

    def _await_rest(self, seconds: float, deadline: float) -> bool:
        while time.time() < deadline:
            history = self.history()
            left = max(history.changed_at, history.disturbed_at) + seconds - time.time()
            if left <= 0 and history.is_sound:
                return True
            self._cluster.wait(left if left > 0 else 10)
        return False

    def _mark(self, event: str, **details: object) -> None:
        self._marks.append({"time": time.time(), "event": event, **details})

    def _add_stores(self, count: int) -> None:
        first = len(self._cluster.stores)
        self._mark("disturbed")
        self._cluster.add_stores(site.zone_name for site in self._setup.sites[first : first + count])

    def _stores_in(self, scope: str, targets: tuple[int | str, ...]) -> list[Node]:
        places = [
            number if scope == "machine" else getattr(site, scope) for number, site in enumerate(self._setup.sites)
        ]
        return [store for store, place in zip(self._cluster.stores, places, strict=False) if place in targets]

    def _crash(self, nodes: list[Node], seconds: float) -> None:
        self._mark("disturbed")
        for node in nodes:
            node.kill()
        if seconds < math.inf:
            time.sleep(seconds)
            self._mark("disturbed")
            for node in nodes:
                node.start()

    def _crash_prophet(self, seconds: float) -> None:
        self._crash([self._prophet.leader()], seconds)

    def _drain(self, stores: list[Node]) -> None:
        for store in stores:
            self._mark("drain", store=store.id)
            self._cluster.prophet.drain(store.id)

    def _faults(self) -> Iterator[Step]:
        for fault in self._setup.faults:
            if fault.kind.name != "crash":
                raise NotImplementedError(f"a real cluster cannot be given the fault {fault.kind.name}")
            if fault.scope == "service":
                yield fault.at, partial(self._crash_prophet, fault.lasts)
            else:
                yield fault.at, partial(self._crash, self._stores_in(fault.scope, fault.targets), fault.lasts)

    def _operations(self) -> Iterator[Step]:
        for join in self._section.join:
            yield join.at, partial(self._add_stores, join.stores)
        for operation in self._setup.operations:
            kind, stores = operation.kind, self._stores_in(operation.scope, operation.targets)
            if kind.name == "drain":
                yield operation.at, partial(self._drain, stores)
            elif isinstance(kind, RollingRestart) and kind.wait != "healthy" and kind.at_once == 1:
                for turn, store in enumerate(stores):
                    yield operation.at + turn * (kind.down + kind.wait), partial(self._crash, [store], kind.down)
            else:
                raise NotImplementedError(f"a real cluster cannot be given this {kind.name}")

    def _writes(self) -> Iterator[Step]:
        """Every 2 s, a new key just after the last at each hot key."""
        writes = self._section.writes
        if not writes.rate:
            return
        if not writes.hot_keys:
            raise NotImplementedError("a real cluster is written to at hot keys only")
        places = [keys.at_share((place + 0.5) / writes.hot_keys + 1e-6) for place in range(writes.hot_keys)]
        size = round(2 * writes.rate / writes.hot_keys)
        assert size >= MIB // 16
        for at in itertools.takewhile(lambda at: at <= self._setup.scenario.duration, itertools.count(2, 2)):
            yield at, partial(self.ledger.offer, [place + at.to_bytes(4, "big") for place in places], size=size)
