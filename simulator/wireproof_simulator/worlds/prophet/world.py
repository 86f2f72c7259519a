"""The Prophet world: stores with their raft groups, and a Prophet that looks after them."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from wireproof_protos.prophet.settings import Settings
from wireproof_reports.simulation import Figure, Outcome
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.world import Change, Resource, Violation, World
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.worlds.prophet.audit import figures
from wireproof_simulator.worlds.prophet.audit.availability import Availability
from wireproof_simulator.worlds.prophet.audit.convergence import AT_REST, CONVERGENCE, Convergence
from wireproof_simulator.worlds.prophet.audit.outcome import blocked_outcome, converged_outcome
from wireproof_simulator.worlds.prophet.audit.safety import SAFETY, Auditor
from wireproof_simulator.worlds.prophet.driver.hosted import HostedProphet
from wireproof_simulator.worlds.prophet.driver.service import Prophet
from wireproof_simulator.worlds.prophet.section import Prophet as Section
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.tasks import StoreTasks

_SETTINGS = ("replicas", "location_labels", "joint_consensus", "max_down_time", "merge", "merge_time", "balance")


class ProphetWorld(World):
    title = "Prophet stores"
    invariants = (*SAFETY, *CONVERGENCE)
    plots = figures.PLOTS

    def __init__(self, section: Section, datacenter: Datacenter, prophet: Prophet | None = None) -> None:
        """`prophet` takes the place of the hosted reference."""
        simulation = self._simulation = datacenter.simulation
        if not prophet:
            settings = Settings(store_limit=section.store_limit, **{key: getattr(section, key) for key in _SETTINGS})
            prophet = HostedProphet(simulation, settings, [int(zone) for zone in section.zones])
        cluster = self.cluster = Cluster(simulation, section, prophet)
        self._availability, self._convergence = Availability(cluster), Convergence(cluster)
        cluster.populate(datacenter.setup, Auditor(cluster), self._availability)
        datacenter.stores = StoreTasks(cluster, datacenter.scheduler)

    def machines_of(self, service: str) -> Sequence[Machine]:
        return self.cluster.prophet.machines()

    def uses(self, machine: Machine) -> Collection[Resource]:
        cluster = self.cluster
        return ["processor", "network", "disk"] if machine in cluster.by_machine else cluster.prophet.uses(machine)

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
            self._availability.assess(group.id)

    def gauges(self) -> Mapping[str, float]:
        return figures.gauges(self.cluster, self._availability)

    def unconverged(self) -> Iterable[Violation]:
        return self._convergence.violations()

    def quiet_at(self) -> float:
        return self._convergence.quiet_at(self._availability.offered_at)

    def unjudged(self) -> Mapping[str, str]:
        return {AT_REST.name: "the run ended before it could tell"} if self._simulation.now < self.quiet_at() else {}

    def figures(self) -> Sequence[Figure]:
        return figures.figures(self.cluster, self._availability)

    def outcome(self, unconverged: Sequence[Violation]) -> Outcome:
        if unconverged:
            return blocked_outcome(self.cluster, self._availability, self._convergence.suspects)
        return converged_outcome(self._availability)
