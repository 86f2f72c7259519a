"""The reference Prophet on simulated machines, with the etcd that elects its leader reduced to a rule.

The nodes share what is durable. One leads for as long as it reaches a majority of them, and a lease after it has
stopped, another that does takes over.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache

from pyroaring import BitMap64

from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.calls import request
from wireproof_protos.prophet.settings import Settings
from wireproof_reference.prophet import ids, shards
from wireproof_reference.prophet.cluster import Cluster
from wireproof_reference.prophet.context import Refused
from wireproof_reference.prophet.core import Elected
from wireproof_reference.prophet.scheduling.operators import Operator
from wireproof_reference.prophet.scheduling.waiting import Wait
from wireproof_simulator.kernel.hosting import Disk
from wireproof_simulator.kernel.machines import OUTSIDE, Machine
from wireproof_simulator.kernel.network import Connection
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import Change, Resource
from wireproof_simulator.worlds.prophet.driver import records
from wireproof_simulator.worlds.prophet.driver.elision import FLUSH, ElidedRounds
from wireproof_simulator.worlds.prophet.driver.node import Node
from wireproof_simulator.worlds.prophet.driver.repeats import Rest, Resume
from wireproof_simulator.worlds.prophet.driver.rounds import Channel, Reporter, Rounds
from wireproof_simulator.worlds.prophet.driver.routes import Routes
from wireproof_simulator.worlds.prophet.driver.service import Prophet, Record, Watcher
from wireproof_simulator.worlds.prophet.driver.unread import UnreadShards
from wireproof_simulator.worlds.prophet.seating import Seating

LEASE = 3.0

_ETCD = "etcd"
_OPERATOR = "operator"
_REASONS = {
    "offline": "drain",
    "balance": "balance",
    "merge": "merge",
    **dict.fromkeys(("down replica", "promote learner", "leave joint state"), "repair"),
}
"""By words in the purpose of an operator. All others bring a shard into line with its rules."""


class HostedProphet(Prophet):
    def __init__(
        self, simulation: Simulation, settings: Settings, zones: Sequence[int], parts: Sequence[type] = ()
    ) -> None:
        """`parts` stand in for those of the core that they extend."""
        self._simulation = simulation
        self._disk: Disk = {}
        parts = parts if simulation.exact else [*parts, UnreadShards]
        self._nodes = [
            Node(simulation, simulation.add_machine(f"prophet-{number}", zone), settings, self._disk, parts)
            for number, zone in enumerate(zones or [OUTSIDE])
        ]
        self._last_leader = self._nodes[0]
        self._cluster: Cluster | None = None
        """The leader's, while there is one."""
        self._first_shards: UnreadShards | None = None
        self._election_due = False
        self._watcher: Watcher = lambda old, new: None
        self._rounds: dict[int, Rounds] = {}
        self._routes: dict[Machine, Routes] = {}
        self._last_purposes: dict[int, str] = {}

    def reserve_ids(self, count: int) -> Sequence[int]:
        self._disk[ids.TABLE] = {ids.RESERVED: count.to_bytes(8, "big")}
        return range(1, count + 1)

    def begin(
        self,
        stores: Sequence[meta.Store],
        seating: Seating,
        placed: BitMap64,
        rules: Sequence[rpcpb.PlacementRule],
        watcher: Watcher,
    ) -> None:
        """The first leader has been there for a while, so it is handed the record that each heartbeat would leave."""
        self._watcher = watcher
        for node in self._nodes:
            node.start()
        leader = self._nodes[0]
        cluster = self._crown(leader)
        for store in stores:
            cluster.stores.put(store)
        _put_rules(cluster, rules)
        now, self._seating = leader.machine.time(), seating
        if isinstance(cluster.shards, UnreadShards):
            self._first_shards = cluster.shards
            cluster.shards.seat(seating, cluster.scheduler.loads, self._disk.setdefault(shards.TABLE, {}), now)
            cluster.scheduler.agenda.add_all(seating.ids, content=BitMap64() if leader.settings.merge else placed)
            leader.gate.accepted.offer(seating.ids, seating.__getitem__)
        else:
            for beat in seating.values():
                cluster.shards.put(records.remembered(beat, now), [])
        self._carry_out()
        cluster.shards.observers.append(self._observe)

    def connect(
        self, client: Machine, on_message: Callable[[rpcpb.Response], object], on_close: Callable[[], object]
    ) -> Channel | None:
        return self._last_leader.connect(client, on_message, on_close) if self._cluster else None

    def rounds(self, store: Reporter, channel: Channel) -> Rounds:
        assert isinstance(channel, Connection)
        rounds = Rounds(store, channel) if self._simulation.exact else ElidedRounds(store, channel, self._seating)
        self._rounds[store.id] = rounds
        return rounds

    def rest(self, store: Reporter, channel: Channel, number: int, due: float, resume: Resume) -> Rest | None:
        repeats = self._last_leader.gate.repeats
        return None if self._simulation.exact else repeats.begin(store, channel, number, due, resume)

    def count(self) -> None:
        self._last_leader.gate.repeats.catch_up()

    def view(self) -> Mapping[int, Record] | None:
        return records.View(self._cluster.shards.by_id) if self._cluster else None

    def unread(self) -> BitMap64:
        return self._first_shards.by_id.unread if self._first_shards and self._cluster else BitMap64()

    def obstacle(self, shard_id: int) -> str:
        if not self._cluster:
            return ""
        if operator := self._cluster.scheduler.operators.running.get(shard_id):
            return f"Prophet's operator to {operator.purpose} has not finished"
        return next((wait.reason for wait in self.waits(shard_id)), "")

    def waits(self, shard_id: int) -> Sequence[Wait]:
        return self._cluster.scheduler.agenda.obstacles.get(shard_id, ()) if self._cluster else ()

    def worked_on(self) -> Collection[int]:
        return self._cluster.scheduler.operators.running if self._cluster else ()

    def reason(self, shard_id: int) -> str:
        operator = self._cluster.scheduler.operators.running.get(shard_id) if self._cluster else None
        purpose = operator.purpose if operator else self._last_purposes.get(shard_id, "")
        return _reason_for(purpose)

    # For clients and operators

    def routes_for(self, client: Machine) -> Routes:
        assert self._cluster
        routes = self._routes[client] = Routes(self._cluster.shards)
        return routes

    @property
    def is_serving(self) -> bool:
        return self._cluster is not None and self._last_leader.machine.running

    def take_offline(self, store: int) -> bool:
        """False if that has to be tried again."""
        if not (self._cluster and self.is_serving and store in self._cluster.stores.by_id):
            return False
        self._carry_out()
        self._cluster.scheduler.take_offline(store)
        self._carry_out()
        return True

    def has_buried(self, store: int) -> bool:
        return self._cluster is not None and self._cluster.stores.by_id[store].metadata.state == metapb.Tombstone

    def reconfigure(self, settings: Settings, rules: Sequence[rpcpb.PlacementRule]) -> None:
        assert self._cluster
        self._carry_out()
        for node in self._nodes:
            node.settings = settings
            if node is not self._last_leader and node.host.alive:
                node.restart()  # Or it would go back to the old settings if it came to lead.
        self._cluster.scheduler.reconfigure(settings)
        _put_rules(self._cluster, rules)
        self._carry_out()

    def _carry_out(self) -> None:
        """Any event tells the core the time, and carries out the effects of what was done to it directly."""
        self._last_leader.host.receive(_OPERATOR, request("GetScheduleGroupRule"))

    def _update_routes(self) -> None:
        for client, routes in self._routes.items():
            hears = self._simulation.network.reachable(client, self._last_leader.machine)
            routes.follow(self._cluster.shards if self._cluster and hears else None)

    # Faults

    def machines(self) -> Sequence[Machine]:
        return [self._last_leader.machine]

    def uses(self, machine: Machine) -> Collection[Resource]:
        return ["processor", "network", "clock"] if any(node.machine is machine for node in self._nodes) else []

    def before_fault(self, change: Change) -> None:
        if any(node.machine in change.machines for node in self._nodes):
            for rounds in self._rounds.values():
                rounds.stir()
            if not self._simulation.exact:
                self._last_leader.gate.repeats.end_all()
                self._last_leader.host.receive(_OPERATOR, FLUSH)

    def after_fault(self, change: Change) -> None:
        leader = self._last_leader
        # A lone node that is paused has no rival to lose its place to.
        if self._cluster and not (self._has_majority(leader) or (len(self._nodes) == 1 and leader.machine.up)):
            self._cluster = None
            self._simulation.record("prophet-deposed", "prophet", leader.machine.site.name)
            if leader.host.alive:
                leader.restart()  # A follower keeps nothing that a new process would lack.
        if not self._cluster and not self._election_due:
            self._election_due = True
            self._simulation.after(LEASE, self._elect)
        self._update_routes()

    def _has_majority(self, node: Node) -> bool:
        here = node.machine
        reached = sum(other.machine.running and other.machine.is_linked_with(here) for other in self._nodes)
        return here.running and 2 * reached > len(self._nodes)

    def _elect(self) -> None:
        self._election_due = False
        if node := next(filter(self._has_majority, self._nodes), None):
            self._simulation.record("prophet-elected", "prophet", node.machine.site.name)
            self._simulation.counters["prophet_elections"] += 1
            if self._first_shards:
                self._first_shards.save_unread()
                self._first_shards = None
            self._crown(node).shards.observers.append(self._observe)
            self._update_routes()

    def _crown(self, node: Node) -> Cluster:
        node.host.receive(_ETCD, Elected(self._disk))
        assert node.core.cluster
        self._last_leader, self._cluster = node, node.core.cluster
        self._cluster.scheduler.operators.observers.append(self._remember)
        return self._cluster

    def _remember(self, ended: Operator) -> None:
        self._last_purposes[ended.shard.id] = ended.purpose

    def _observe(self, old: shards.Shard | None, new: shards.Shard | None) -> None:
        if not (old and new and old.version == new.version and old.conf_ver == new.conf_ver and old.term <= new.term):
            self._watcher(records.record(old) if old else None, records.record(new) if new else None)


@cache
def _reason_for(purpose: str) -> str:
    return next((reason for words, reason in _REASONS.items() if words in purpose), "rule")


def _put_rules(cluster: Cluster, rules: Sequence[rpcpb.PlacementRule]) -> None:
    for rule in rules:
        try:
            cluster.rules.put(rule)
        except Refused as refusal:
            raise InputError(f"prophet.rules: Prophet refuses the rule {rule.id}: {refusal}.") from None
