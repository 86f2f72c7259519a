"""The Prophet world: stores with their raft groups, and a Prophet that looks after them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from wireproof_reports.simulation import Figure, Outcome, StoreHistory, Table
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.world import Change, Invariant, Resource, Violation, World
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.worlds.prophet.audit import figures, wording
from wireproof_simulator.worlds.prophet.audit.availability import Availability
from wireproof_simulator.worlds.prophet.audit.convergence import AT_REST, CONVERGENCE, Convergence
from wireproof_simulator.worlds.prophet.audit.experience import PLOT, Experience
from wireproof_simulator.worlds.prophet.audit.history import PROMISES, WRITES_KEPT, History
from wireproof_simulator.worlds.prophet.audit.holdups import Causes, Holdups
from wireproof_simulator.worlds.prophet.audit.outcome import blocked_outcome, converged_outcome
from wireproof_simulator.worlds.prophet.audit.placement import Placement
from wireproof_simulator.worlds.prophet.audit.safety import SAFETY, Auditor
from wireproof_simulator.worlds.prophet.changing import settings_of
from wireproof_simulator.worlds.prophet.clients.load import Load
from wireproof_simulator.worlds.prophet.driver.hosted import HostedProphet
from wireproof_simulator.worlds.prophet.driver.own_scheduler import scheduler_parts
from wireproof_simulator.worlds.prophet.driver.service import Prophet
from wireproof_simulator.worlds.prophet.operating import Operating
from wireproof_simulator.worlds.prophet.section import Prophet as Section
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.start import populate
from wireproof_simulator.worlds.prophet.store.tasks import StoreTasks


class ProphetWorld(World):
    title = "Prophet stores"
    invariants: Sequence[Invariant] = (*SAFETY, *PROMISES, *CONVERGENCE)
    plots = figures.PLOTS
    sentences = wording.SENTENCES

    def __init__(self, section: Section, datacenter: Datacenter, prophet: Prophet | None = None) -> None:
        """`prophet` takes the place of the hosted reference."""
        simulation = self._simulation = datacenter.simulation
        if not prophet:
            zones, parts = [int(zone) for zone in section.zones], scheduler_parts(section, datacenter)
            prophet = HostedProphet(simulation, settings_of(section), zones, parts)
        cluster = self.cluster = Cluster(simulation, section, prophet)
        self._availability, self._convergence = Availability(cluster), Convergence(cluster)
        self._history, self._experience = History(cluster), Experience(simulation)
        self._load: Load | None = None
        self._repair: Holdups | None = None
        if isinstance(prophet, HostedProphet):
            causes, short = Causes(cluster, self._availability, prophet), self._availability.short
            self._operating = Operating(cluster, self._availability, prophet, causes)
            self._repair = Holdups(cluster, causes, short.sample)
            short.on_spell.append((self._repair.begin, self._repair.end))
        populate(cluster, datacenter.setup, Auditor(cluster), self._availability)
        if isinstance(prophet, HostedProphet):
            self._load = Load(cluster, prophet.routes_for, self._experience, self._history)
            self.plots = (*figures.PLOTS[:2], *([PLOT] if self._load.clients else []), *figures.PLOTS[2:])
        self._kinds = self._load.kinds if self._load else []
        promises = (PROMISES if "read" in self._kinds else [WRITES_KEPT]) if "write" in self._kinds else ()
        self.invariants = (*SAFETY, *promises, *CONVERGENCE)
        self._placement = Placement(cluster)
        datacenter.stores = StoreTasks(cluster, datacenter.scheduler)

    def machines_of(self, service: str) -> Sequence[Machine]:
        return self.cluster.prophet.machines()

    def uses(self, machine: Machine) -> Collection[Resource]:
        cluster = self.cluster
        if self._load and any(client.machine is machine for client in self._load.clients):
            return ["processor", "network"]
        return ["processor", "network", "disk"] if machine in cluster.by_machine else cluster.prophet.uses(machine)

    def before_fault(self, change: Change) -> None:
        cluster = self.cluster
        cluster.prophet.before_fault(change)
        for machine in change.machines:
            if (store := cluster.by_machine.get(machine)) and store.uplink.rounds:
                store.stir()
                store.uplink.rounds.stir()
        cluster.before_fault(change)

    def after_fault(self, change: Change) -> None:
        self.cluster.disturb()
        self.cluster.prophet.after_fault(change)
        self.cluster.after_fault(change)
        for store in (*self.cluster.lost, *map(self.cluster.by_machine.get, change.machines)):
            if store and store.id:
                self._placement.look(store)

    def drain(self, machines: Sequence[Machine]) -> int:
        return self._operating.drain(machines)

    def drain_obstacle(self, machines: Sequence[Machine]) -> str:
        return self._operating.drain_obstacle(machines)

    def ailment(self, restarted: Sequence[Machine]) -> str:
        return self._operating.ailment(restarted)

    def change(self, values: Mapping[str, Any]) -> str:
        return self._operating.change(values)

    def gauges(self) -> Mapping[str, float]:
        self._placement.look_at_all()
        return figures.gauges(self.cluster, self._availability)

    def unconverged(self) -> Iterable[Violation]:
        yield from self._convergence.violations()
        self._history.check_disks()  # Only the last look of a run gets this far.

    def quiet_at(self) -> float:
        return max(self._at_rest_from(), self._load.quiet_at() if self._load else 0.0)

    def _at_rest_from(self) -> float:
        return self._convergence.quiet_at(self._availability.offered_at)

    def unjudged(self) -> Mapping[str, str]:
        reasons = self._history.unjudged()
        is_early = self._simulation.now < self._at_rest_from()
        return reasons | ({AT_REST.name: "the run ended before it could tell"} if is_early else {})

    def figures(self) -> Sequence[Figure]:
        balance = self._availability.moves.figure(self._convergence.quiet_seconds)
        return [*figures.figures(self.cluster, self._availability), balance, *self._experience.figures(self._kinds)]

    def tables(self) -> Sequence[Table]:
        tables = self._availability.moves.tables()
        if self._repair:
            tables[:0] = self._repair.tables("repair", "What held the longest repair up")
            tables[:0] = self._operating.holdups.tables("drain", "What held the drain up")
        return tables

    def stores(self) -> Sequence[StoreHistory]:
        return self._placement.histories()

    def describe(self, message: object) -> str:
        return wording.describe(message)

    def outcome(self, unconverged: Sequence[Violation]) -> Outcome:
        if unconverged:
            return blocked_outcome(self.cluster, self._availability, self._convergence.suspects)
        return converged_outcome(self._availability)
