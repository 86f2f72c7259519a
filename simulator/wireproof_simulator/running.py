"""A simulation under way, as a simpy process that joins it sees it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import simpy

from wireproof_protos.plumbing.documents import parse_documents
from wireproof_reports.simulation import FaultMark
from wireproof_simulator.faults.active import ActiveFaults
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.disks import DiskSpeed
from wireproof_simulator.kernel.findings import figures_of
from wireproof_simulator.kernel.network import Links
from wireproof_simulator.kernel.run import Run
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.tasks import RoundRobin
from wireproof_simulator.kernel.trace import Entry
from wireproof_simulator.kernel.world import World
from wireproof_simulator.operations.operator import Operator
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.scenario.entries import Entries
from wireproof_simulator.scenario.fault_entries import read_fault
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.scenario.setup import Setup

Build = Callable[[Any, Datacenter], World]


class Happening(NamedTuple):
    """An entry of the trace."""

    time: float
    event: str
    subject: str
    details: tuple[Any, ...]


class Running:
    def __init__(self, setup: Setup, builders: Mapping[str, Build] = {}, **options: Any) -> None:
        """`builders` build some of the worlds another way. `options` are those of a Simulation."""
        scenario, network, latency = setup.scenario, setup.scenario.network, setup.scenario.network.latency
        links = Links(latency.rack, latency.zone, latency.cross_zone, network.bandwidth, network.zone_bandwidth)
        disks = DiskSpeed(scenario.machines.disk_speed, scenario.machines.disk_latency)
        self.env = Simulation(setup.sites, links, duration=scenario.duration, disk_speed=disks, **options)
        datacenter = Datacenter(self.env, setup, RoundRobin(self.env))
        self.worlds = {
            name: builders.get(name, world_kinds()[name].build)(section, datacenter)
            for name, section in setup.sections.items()
        }
        self.run = Run(self.env, self.worlds, scenario.settle)
        self.faults = ActiveFaults(self.run, {service: self.worlds[name] for service, name in setup.services.items()})
        self._services = setup.services
        for fault in setup.faults_for(self.env.seed):
            self.faults.inflict(fault)
        self._operator = Operator(self.run, self.faults, setup.operation_kinds)
        if setup.operation_kinds:
            # It comes first, so that the outcome of a run tells of an operation before it tells of what follows.
            self.run.worlds = self.worlds = {"operations": self._operator, **self.worlds}
        for operation in setup.operations_for(self.env.seed):
            self.env.process(self._operator.carry_out(operation))

    def operation_marks(self) -> list[FaultMark]:
        return self._operator.marks()

    def gauges(self) -> dict[str, float]:
        """What the charts plot, and the counters, as they are now."""
        return self.run.gauges()

    def figures(self) -> dict[str, float | None]:
        """As they would be if the run ended now."""
        return {figure.name: figure.value for figure in figures_of(self.worlds)}

    def watch(self, *events: str) -> simpy.Store:
        """From now on it is filled with a Happening for each such event, or for all if none is named."""
        store = simpy.Store(self.env)

        def listen(entry: Entry) -> None:
            if not events or entry[1] in events:
                store.put(Happening(*entry))

        self.env.trace.listeners.append(listen)
        return store

    def inflict(self, entry: Mapping[str, Any]) -> simpy.Event:
        """A fault as a scenario writes it, by default at once. The event comes when it has healed, if it does."""
        [document] = parse_documents(json.dumps({"at": 0, **entry}).encode(), Path("inflict"))
        fault = read_fault(Entries(document, self.faults.places, self._services), [], document.data)
        if "at" in entry and fault.at < self.env.now:
            raise document.error(["at"], f"that is past, since it is {self.env.now:g} s now.")
        return self.faults.inflict(replace(fault, at=max(fault.at, self.env.now)))


Joiner = Callable[[Running], Process]
