"""The Prophet world: stores with their raft groups, and a Prophet that looks after them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from wireproof_protos.prophet.settings import Settings
from wireproof_reports.simulation import Figure, Outcome
from wireproof_simulator.datacenter import Datacenter, Stores
from wireproof_simulator.details import DetailedWorld
from wireproof_simulator.kernel.faults import Change, Resource
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.world import Violation
from wireproof_simulator.prophet import figures
from wireproof_simulator.prophet.cluster import Cluster, Parts
from wireproof_simulator.prophet.convergence import AT_REST, CONVERGENCE, Convergence
from wireproof_simulator.prophet.defects import DEFECTS
from wireproof_simulator.prophet.hosted import HostedProphet
from wireproof_simulator.prophet.outcome import blocked_outcome, converged_outcome
from wireproof_simulator.prophet.safety import SAFETY
from wireproof_simulator.prophet.section import SERVICES

_SETTINGS = ("replicas", "location_labels", "joint_consensus", "max_down_time", "merge", "merge_time", "balance")


class ProphetWorld(DetailedWorld):
    invariants = (*SAFETY, *CONVERGENCE)
    plots = figures.PLOTS
    services = SERVICES

    def __init__(self, datacenter: Datacenter, defect: str | None = None) -> None:
        simulation, setup, section = datacenter.simulation, datacenter.setup, datacenter.setup.scenario.prophet
        assert section
        parts = DEFECTS[defect].variant if defect else Parts()
        if not (prophet := datacenter.outside_prophet):
            settings = Settings(store_limit=section.store_limit, **{key: getattr(section, key) for key in _SETTINGS})
            prophet = HostedProphet(simulation, settings, [int(zone) for zone in section.zones], parts.prophet)
        self.cluster = Cluster(simulation, setup, section, prophet, parts)
        self._simulation = simulation
        self._convergence = Convergence(self.cluster)
        spare = iter(simulation.machines[section.stores :])
        for join in sorted(section.join, key=lambda join: join.at):
            for machine in islice(spare, join.stores):
                simulation.at(join.at, self.add_store, machine)
        datacenter.stores = Stores(simulation, datacenter.scheduler, section, self.add_store)

    def add_store(self, machine: Machine) -> None:
        """Start an empty store on a machine, unless it has one."""
        if machine not in self.cluster.by_machine:
            self.cluster.add_store(machine).used = machine.site.used or 0
            self._simulation.counters["stores_joined"] += 1

    def machines_of(self, service: str) -> Sequence[Machine]:
        return self.cluster.prophet.machines()

    def uses(self, machine: Machine) -> Collection[Resource]:
        return (
            ["processor", "network", "disk"]
            if machine in self.cluster.by_machine
            else self.cluster.prophet.uses(machine)
        )

    def before_fault(self, change: Change) -> None:
        cluster = self.cluster
        cluster.prophet.before_fault(change)
        for machine in change.machines:
            if (store := cluster.by_machine.get(machine)) and store.uplink.rounds:
                store.uplink.rounds.stir()
        for group in cluster.groups_hit_by(change):
            group.wake()

    def after_fault(self, change: Change) -> None:
        self.cluster.stirred_at = self._simulation.now
        self.cluster.prophet.after_fault(change)
        for group in self.cluster.groups_hit_by(change):
            group.assess()

    def gauges(self) -> Mapping[str, float]:
        return figures.gauges(self.cluster)

    def unconverged(self) -> Iterable[Violation]:
        return self._convergence.violations()

    def quiet_at(self) -> float:
        return self._convergence.quiet_at()

    def unjudged(self) -> Mapping[str, str]:
        return {AT_REST.name: "the run ended before it could tell"} if self._simulation.now < self.quiet_at() else {}

    def figures(self) -> Sequence[Figure]:
        return figures.figures(self.cluster)

    def outcome(self, converged: bool) -> Outcome:
        if converged:
            return converged_outcome(self.cluster)
        return blocked_outcome(self.cluster, self._convergence.suspects)
