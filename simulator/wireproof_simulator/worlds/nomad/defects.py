"""Mistakes that the author of a scheduler or a plugin could really make."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from wireproof_protos.nomad.topology import Core, Topology
from wireproof_protos.pb import nomad_base
from wireproof_protos.pb.nomad_driver import RecoverTaskRequest
from wireproof_reference.defects import Defects
from wireproof_reference.nomad.plugin.callers import Caller
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.driver import DriverCore, Effects
from wireproof_simulator.kernel.tasks import Task
from wireproof_simulator.scenario.registry import Reference
from wireproof_simulator.worlds.nomad import invariants
from wireproof_simulator.worlds.nomad.cores import Grant
from wireproof_simulator.worlds.nomad.node import Node
from wireproof_simulator.worlds.nomad.scheduler import NomadScheduler


def _hosted(build: Callable[[], Any]) -> type | None:
    core = build().make_core
    is_broken = isinstance(core, type) and issubclass(core, PluginCore) and core not in (PluginCore, DriverCore)
    return core if is_broken else None


REFERENCES = [Reference("nomad", _hosted, "a plugin's process or handshake, or a driver's real processes")]

DEFECTS: Defects[type] = Defects("simulator")
defect = DEFECTS.marker(lambda part: part)


@defect("overlooks-own-plan", invariants.NO_CORE_TWICE.name)
class OverlooksOwnPlan(Node):
    """The scheduler takes cores for free until their task has been followed by another on the same machine."""

    _latest: Sequence[int] = ()

    def book(self, task: Task, grant: Grant) -> None:
        super().book(task, grant)
        self.held.difference_update(grant.cores)
        self.held.update(self._latest)
        self._latest = grant.cores


@defect("hands-out-disabled-cores", invariants.NO_DISABLED_CORE.name)
class HandsOutDisabledCores(Node):
    """The scheduler picks from all of a machine's cores, and not from the usable ones."""

    def cores(self) -> Sequence[Core]:
        return self.topology.cores


@defect("ignores-reserved-cpu", invariants.CAPACITY_KEPT.name)
class IgnoresReservedCpu(Node):
    """The scheduler fills a machine up to its total compute."""

    def capacity(self) -> int:
        return self.topology.total_compute


@defect("plugin-drops-disable-flag", invariants.PLUGIN_KNOWS_TOPOLOGY.name)
class PluginDropsDisableFlag(PluginCore):
    """The plugin copies every field of a core but `disable`."""

    def read_topology(self, driver: nomad_base.NomadDriverConfig) -> Topology | None:
        topology = super().read_topology(driver)
        return topology and replace(topology, cores=tuple(replace(core, disabled=False) for core in topology.cores))


@defect("driver-forgets-tasks", invariants.NO_TASK_TWICE.name)
class DriverForgetsTasks(DriverCore):
    """The driver can recover only those tasks that its own process started."""

    def recover(self, caller: Caller, request: RecoverTaskRequest) -> Effects:
        self.find(request.handle.config.id)
        return super().recover(caller, request)


@defect("never-reschedules", invariants.TASKS_RUN.name)
class NeverReschedules(NomadScheduler):
    """The scheduler waits for ever for a silent machine to come back."""

    def give_up_on(self, node: Node) -> None:
        pass
