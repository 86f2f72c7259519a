"""The reference server, clients and tracker, training a real model."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from wireproof_protos.coala.models import read_model
from wireproof_reference.coala.learning.network import Network
from wireproof_reference.coala.learning.training import evaluate
from wireproof_reference.coala.tracker.core import TrackerCore
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Chart, Figure, Outcome, Table
from wireproof_simulator.kernel.hosting import Disk
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.world import Resource, Violation, World, figure
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.worlds.coala import invariants
from wireproof_simulator.worlds.coala.calls import Directory, Endpoint
from wireproof_simulator.worlds.coala.clients import Clients
from wireproof_simulator.worlds.coala.experiment import Experiment
from wireproof_simulator.worlds.coala.policies import Policies
from wireproof_simulator.worlds.coala.problem import problem_of
from wireproof_simulator.worlds.coala.results import SENTENCES, charts_of, figures_of, tables_of
from wireproof_simulator.worlds.coala.section import SERVER, SERVICES, TRACKER, Coala

GATHERING_SECONDS = 10.0
"""The run begins when all clients are up, or after this long with those that are."""


class CoalaWorld(World):
    title = "Federated learning"
    sentences = SENTENCES

    def __init__(self, coala: Coala, datacenter: Datacenter) -> None:
        simulation, policies = datacenter.simulation, Policies.of(coala, datacenter.setup)
        problem = problem_of(coala, datacenter.setup.loaded, simulation.seed)
        self._simulation = simulation
        self._coala = coala
        self._machines = {service: simulation.add_machine(service) for service in SERVICES}
        self._directory = Directory(coala.model_size or len(problem.model))
        self._tracker_disk: Disk = {}
        server, tracker = self._machines[SERVER], self._machines[TRACKER]
        clients = Clients(
            datacenter,
            coala,
            problem,
            self._directory,
            policies.proximal,
            lambda: server.after(0, self._experiment.begin),
        )
        self._hosts = clients.hosts
        self._experiment = Experiment(server, clients, policies)
        server.after(GATHERING_SECONDS, self._experiment.begin)
        self._start_tracker()
        tracker.on_crash.append(self._stop_tracker)
        tracker.on_restart.append(lambda: tracker.after(0, self._start_tracker))
        self._untrained = evaluate(Network(read_model(problem.model), problem.test), problem.test, len(problem.test))
        own = [invariants.OWN_AGGREGATE] if self._experiment.own else []
        self.invariants = (invariants.WEIGHTED_MEAN, *own, *invariants.OTHERS)

    def machines_of(self, service: str) -> Sequence[Machine]:
        return [self._machines[service]]

    def uses(self, machine: Machine) -> Collection[Resource]:
        return ["processor", "network"] if machine in self._hosts or machine in self._machines.values() else []

    def gauges(self) -> Mapping[str, float]:
        self._simulation.counters["fl_rounds"] = self._experiment.aggregates
        return {}

    def unconverged(self) -> Iterator[Violation]:
        experiment = self._experiment
        if not experiment.over:
            subject = invariants.subject_of(experiment.current) if experiment.current else SERVER
            yield Violation(invariants.ROUNDS_GO_ON.name, subject, self._hindrance())
        yield from invariants.missing_rounds(experiment.rounds, self._tracker_disk)

    def figures(self) -> Sequence[Figure]:
        figures = figures_of(self._experiment.rounds, self._coala)
        if own := self._experiment.own:
            distance = self._experiment.watch.distance if self._experiment.watch.aggregates else None
            label, note = "Distance from the weighted mean", f"of {own.name}, in its furthest round"
            figures.append(figure("fl_distance_from_mean", label, distance, "share", note))
        return figures

    def charts(self) -> Sequence[Chart]:
        return charts_of(self._experiment.rounds, self._untrained)

    def tables(self) -> Sequence[Table]:
        return tables_of(self._experiment.rounds)

    def unjudged(self) -> Mapping[str, str]:
        own = self._experiment.own
        if not self._experiment.watch.aggregates:
            idle = [
                each.name for each in self.invariants if each.kind == "safety" and each != invariants.MODEL_HANDED_ON
            ]
            return dict.fromkeys(idle, "no round had an aggregate")
        return {invariants.WEIGHTED_MEAN.name: f"{own.name} takes the place of the mean"} if own else {}

    def outcome(self, unconverged: Sequence[Violation]) -> Outcome:
        if unconverged:
            return super().outcome(unconverged)
        experiment = self._experiment
        empty = len(experiment.rounds) - experiment.aggregates
        troubles = [f"{empty:,} got no upload"] if empty else []
        troubles += [f"that took {experiment.runs:,} runs, since the server crashed"] if experiment.runs > 1 else []
        detail = ", and ".join([f"{experiment.aggregates:,} rounds were aggregated", *troubles])
        return Outcome(kind="unavailable" if troubles else "repaired", detail=detail)

    def _hindrance(self) -> str:
        experiment, now = self._experiment, self._simulation.now
        if experiment.failure:
            return f"the run failed: {experiment.failure}"
        if not (experiment.current and self._machines[SERVER].running):
            return "the server is not running"
        if (age := now - experiment.current.began) > self._coala.round_timeout:
            return f"it has been open for {format_quantity(age, 'seconds')}, which is past its timeout"
        if experiment.rounds and not experiment.rounds[-1].counted:
            since = max((each.ended for each in experiment.rounds if each.counted), default=0.0)
            return (
                f"no upload has counted for {format_quantity(now - since, 'seconds')}: {experiment.rounds[-1].problem}"
            )
        if (wanted := self._coala.rounds) and experiment.aggregates < wanted:
            remedy = "Raise `duration`, or write `rounds: endless` for as many as fit"
            return f"only {experiment.aggregates:,} of {wanted:,} rounds are done. {remedy}"
        return "it is still under way"

    def _start_tracker(self) -> None:
        self._directory.services[TRACKER] = Endpoint(
            self._simulation,
            self._machines[TRACKER],
            self._simulation.part(TrackerCore)(),
            self._directory,
            disk=self._tracker_disk,
        )

    def _stop_tracker(self) -> None:
        if tracker := self._directory.services[TRACKER]:
            tracker.stop()
        self._directory.services[TRACKER] = None
