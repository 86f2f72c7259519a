"""The Crossplane world: composites, a control plane on a machine of its own, and functions as tasks."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Figure, Outcome
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.tasks import Allocation, Task
from wireproof_simulator.kernel.world import Change as FaultChange
from wireproof_simulator.kernel.world import Resource, Violation, World
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.worlds.crossplane.api import ApiServer, Change, Composite
from wireproof_simulator.worlds.crossplane.controller import Controller
from wireproof_simulator.worlds.crossplane.functions import Channel, Replica
from wireproof_simulator.worlds.crossplane.invariants import INVARIANTS, Inspector
from wireproof_simulator.worlds.crossplane.likeness import are_alike
from wireproof_simulator.worlds.crossplane.manifests import MANIFESTS, Manifests, edited, stores_composite
from wireproof_simulator.worlds.crossplane.measures import PLOTS, SENTENCES, Measures
from wireproof_simulator.worlds.crossplane.memo import NO_MEMO, Memo
from wireproof_simulator.worlds.crossplane.providers import Providers
from wireproof_simulator.worlds.crossplane.reconcile import ControlPlane, may_skip_runs
from wireproof_simulator.worlds.crossplane.rehearsal import rehearse
from wireproof_simulator.worlds.crossplane.section import Crossplane, Edit

RESYNC_SECONDS = 3600.0


class CrossplaneWorld(World):
    title = "Crossplane composites"
    invariants = INVARIANTS
    plots = PLOTS
    sentences = SENTENCES

    def __init__(self, settings: Crossplane, datacenter: Datacenter) -> None:
        manifests: Manifests = datacenter.setup.loaded[MANIFESTS]
        self._settings, self._manifests = settings, manifests
        self._simulation = simulation = datacenter.simulation
        self._machine = simulation.add_machine("crossplane")
        self._hosts = {self._machine}
        self._api = ApiServer(simulation)
        self._inspector, self._measures = Inspector(simulation), Measures(simulation)
        self._api.watchers += [self._inspector.changed, self._measures.changed, self._changed]
        self._providers = Providers(datacenter, self._api, settings.provision_time)
        self._copies: list[Composite] = []
        self._shared_bodies: dict[int, Object | None] = {}
        """What a new copy starts from, by the length of its name. None if each needs a body of its own."""
        self._memo = Memo()
        self._replicas: dict[Allocation, tuple[str, Replica]] = {}
        self._channels: dict[str, Channel] = {}
        self._controllers: dict[str, Controller] = {}
        self._deepest_lost_queue = 0

        pipelines = manifests.pipelines
        if settings.scale_stores and datacenter.stores:
            pipelines.append(self._compose_stores(datacenter.stores.at_first).steps)
        self._functions = list(dict.fromkeys(step.function for steps in pipelines for step in steps))
        for number, function in enumerate(self._functions * settings.function_replicas):
            started = partial(self._replica_started, function)
            datacenter.scheduler.submit(Task("function", number, settings.function_cores, started, self._replica_lost))

        for number in range(settings.composites):
            simulation.at(settings.create_over * number / settings.composites, self._create, number)
        for edit, revision in zip(settings.edits, manifests.revisions, strict=True):
            simulation.at(edit.at, self._edit, edit, revision)
        self._machine.on_crash.append(self._crash)
        self._machine.on_restart.append(self._start)
        self._start()

    def machines_of(self, service: str) -> Sequence[Machine]:
        if service == "crossplane":
            return [self._machine]
        return list(dict.fromkeys(allocation.machine for allocation in self._replicas))

    def uses(self, machine: Machine) -> Collection[Resource]:
        return ["processor", "network"] if machine in self._hosts else []

    def after_fault(self, change: FaultChange) -> None:
        self._note_serving()

    def gauges(self) -> Mapping[str, float]:
        busy = sum(controller.queue.busy for controller in self._controllers.values())
        depth = sum(len(controller.queue.waiting) for controller in self._controllers.values())
        return self._measures.gauges() | {"queue_depth": depth, "busy_workers": busy}

    def unconverged(self) -> Iterable[Violation]:
        return self._inspector.unconverged()

    def figures(self) -> Sequence[Figure]:
        return self._measures.figures(self._deepest_queue(), self._providers.store_cluster)

    def outcome(self, unconverged: Sequence[Violation]) -> Outcome:
        if unconverged:
            return super().outcome(unconverged)
        if outage := self._measures.outage:
            return Outcome(
                kind="unavailable", detail=f"Crossplane stood still for {format_quantity(outage, 'seconds')}"
            )
        return Outcome(kind="repaired")

    def _compose_stores(self, stores: int) -> Composite:
        """Prophet's stores are there from the start, and so is the composite that describes them."""
        body, steps = stores_composite(stores)
        settled = rehearse(body, steps, Cluster(), {})
        composite = self._api.create(body["metadata"]["name"], settled.composite, steps, {}, settled.applied, NO_MEMO)
        self._providers.store_cluster = composite
        for edit in self._settings.scale_stores:
            self._simulation.at(edit.at, self._scale, composite, edit.to)
        return composite

    def _scale(self, composite: Composite, stores: int) -> None:
        self._api.edit(composite, edited(composite.body, {"spec.stores": stores}), composite.steps)

    def _create(self, number: int) -> None:
        manifests, name = self._manifests, self._manifests.name_of_copy(number)
        # Those with names of one length also have messages of one size.
        if len(name) not in self._shared_bodies:
            first, steps = manifests.copy_of_composite(number), itertools.chain(*manifests.pipelines)
            is_shared = may_skip_runs(self._simulation) and are_alike(first, steps)
            self._shared_bodies[len(name)] = first if is_shared else None
        shared = self._shared_bodies[len(name)]
        body, memo = (shared, self._memo) if shared else (manifests.copy_of_composite(number), NO_MEMO)
        self._copies.append(self._api.create(name, body, manifests.steps, manifests.samples, {}, memo))

    def _edit(self, edit: Edit, revision: Sequence[Step] | None) -> None:
        for composite in self._copies[: edit.composites]:
            try:
                body = composite.memo.body(edited, composite.body, edit.fields) if edit.fields else composite.body
            except ComposeError as error:  # It builds on an earlier edit, which this composite did not get.
                self._simulation.counters["edits_refused"] += 1
                self._simulation.record("edit-refused", composite.subject, str(error))
            else:
                self._api.edit(composite, body, revision or composite.steps)

    def _start(self) -> None:
        """All but the API server's contents is lost in a crash, so a new process begins by listing everything."""
        self._channels = {function: Channel(self._machine, self._note_serving) for function in self._functions}
        plane = ControlPlane(
            self._simulation,
            self._machine,
            self._settings,
            self._manifests.cluster,
            self._api,
            self._channels,
            skips_runs=may_skip_runs(self._simulation),
        )
        self._controllers = defaultdict(partial(Controller, plane, (self._inspector, self._measures)))
        for function, replica in self._replicas.values():
            self._channels[function].connect(replica)
        self._machine.after(0, self._machine.spawn, self._resync())

    def _crash(self) -> None:
        self._deepest_lost_queue = self._deepest_queue()
        self._controllers = {}
        self._inspector.control_plane_crashed()

    def _resync(self) -> Process:
        while True:
            for composite in self._api.composites:
                self._controllers[composite.body["kind"]].queue.add(composite)
            yield self._machine.wait(RESYNC_SECONDS)

    def _changed(self, change: Change, composite: Composite, key: str) -> None:
        self._machine.after(0, self._notice, change, composite)

    def _notice(self, change: Change, composite: Composite) -> None:
        self._controllers[composite.body["kind"]].notice(change, composite)

    def _replica_started(self, function: str, allocation: Allocation) -> None:
        replica = Replica(self._simulation, allocation, self._settings)
        self._replicas[allocation] = function, replica
        self._hosts.add(allocation.machine)
        if self._machine.up:
            self._machine.after(0, self._channels[function].connect, replica)

    def _replica_lost(self, allocation: Allocation) -> None:
        _, replica = self._replicas.pop(allocation)
        replica.stop()

    def _deepest_queue(self) -> int:
        return max([self._deepest_lost_queue, *(each.queue.deepest for each in self._controllers.values())])

    def _note_serving(self) -> None:
        self._measures.serving(self._machine.running and all(each.serving for each in self._channels.values()))
