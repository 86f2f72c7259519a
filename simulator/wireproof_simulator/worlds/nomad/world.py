"""Agents on every machine, a scheduler, and the tasks of all worlds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from wireproof_reference.nomad.host.runner import Halt, Run
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Figure, Outcome, Table
from wireproof_reports.summary import counted
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.tasks import Task
from wireproof_simulator.kernel.world import Change, Plot, Resource, Violation, World, figure
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.worlds.nomad.agent import Agent
from wireproof_simulator.worlds.nomad.assignments import Assignments
from wireproof_simulator.worlds.nomad.invariants import INVARIANTS, TASKS_RUN, CoreWatch
from wireproof_simulator.worlds.nomad.load import Load
from wireproof_simulator.worlds.nomad.node import Node
from wireproof_simulator.worlds.nomad.own_placement import placement_named
from wireproof_simulator.worlds.nomad.scheduler import NomadScheduler
from wireproof_simulator.worlds.nomad.section import Nomad
from wireproof_simulator.worlds.nomad.tally import Tally

_SENTENCES = {
    "placed": "It was placed on {0}, with the cores [{1}].",
    "started": "It started on {0}.",
    "finished": "It finished on {0}.",
    "crashed": "It was lost in the crash of {0}.",
    "replaced": "It counts as lost on {0}, and has another machine.",
    "evicted": "It was evicted from {0}.",
    "drained": "It was moved off {0}, which is being drained.",
    "agent ready": "Its agent is ready.",
    "agent killed": "Its agent was killed.",
    "machine down": "The scheduler gave it up.",
}


class NomadWorld(World):
    title = "Nomad tasks"
    invariants = INVARIANTS
    sentences = _SENTENCES
    plots = (
        Plot("Tasks", "count", {"tasks_running": "running", "tasks_waiting": "not running"}, shows_action=True),
        Plot("Cores", "share", {"task_cores": "usable cores in use", "tasks_split": "tasks split over NUMA nodes"}),
    )

    def __init__(self, nomad: Nomad, datacenter: Datacenter) -> None:
        simulation, placement = datacenter.simulation, placement_named(nomad.placement, datacenter.setup)
        topologies = {name: nomad.configured(each) for name, each in datacenter.setup.topologies.items()}
        self._simulation = simulation
        self._policy = Path(nomad.placement).name
        self._has_work = any(group.work for group in nomad.tasks)
        self._server = simulation.add_machine("nomad")
        self._tasks: dict[Task, None] = {}
        self._tally = Tally()
        self._watch = CoreWatch(simulation, datacenter.setup.topologies, nomad)
        self._assignments = Assignments(simulation, self._watch, self._order, self._tally.add)
        self._nodes = [
            simulation.part(Node)(each, topologies[each.site.hardware], nomad, placement)
            for each in simulation.machines
        ]
        self._usable_cores = sum(len(node.topology.usable_cores) for node in self._nodes)
        self._scheduler = simulation.part(NomadScheduler)(
            simulation, self._server, nomad, self._nodes, self._assignments
        )
        self._agents = [
            Agent(simulation, node.machine, node.topology, self._assignments, partial(self._agent_changed, node))
            for node in self._nodes
        ]
        for machine in simulation.machines:
            machine.on_crash.append(partial(self._assignments.crashed, machine))
        for kill in nomad.kills:
            for machine, agent in zip(simulation.machines, self._agents, strict=True):
                simulation.at(kill.at, machine.after, 0, agent.kill if kill.process == "agent" else agent.kill_driver)
        datacenter.scheduler = self
        Load(simulation, self.submit, self._finish).add(nomad.tasks)

    def submit(self, task: Task) -> None:
        self._tasks[task] = None
        self._scheduler.submit(task)

    def machines_of(self, service: str) -> Sequence[Machine]:
        return [self._server]

    def uses(self, machine: Machine) -> Collection[Resource]:
        return ["processor"] if machine is self._server or machine.index < len(self._nodes) else []

    def after_fault(self, change: Change) -> None:
        everywhere = self._server in change.machines
        for machine in self._simulation.machines if everywhere else change.machines:
            if machine.index < len(self._nodes):
                self._update_contact(self._nodes[machine.index])

    def drain(self, machines: Sequence[Machine]) -> int:
        for machine in machines:
            self._scheduler.drain(self._nodes[machine.index])
        return len(self._movable_on(machines))

    def drain_obstacle(self, machines: Sequence[Machine]) -> str:
        if not (left := self._movable_on(machines)):
            return ""
        return f"{counted(len(left), 'task')} cannot move ({self._why_no_machine(left[0])})"

    def ailment(self, restarted: Sequence[Machine]) -> str:
        agents = (self._agents[machine.index] for machine in restarted if machine.index < len(self._nodes))
        if not all(agent.ready for agent in agents):
            return "a restarted machine's agent is not ready"
        return next((f"{each.subject} does not run: {each.message}" for each in self.unconverged()), "")

    def gauges(self) -> Mapping[str, float]:
        grants = [each.grant for each in self._assignments.by_task.values() if each.allocation]
        return {
            "tasks_running": len(grants),
            "tasks_waiting": len(self._tasks) - len(grants),
            "task_cores": sum(len(grant.cores) for grant in grants) / self._usable_cores,
            "tasks_split": sum(grant.nodes > 1 for grant in grants) / max(len(grants), 1),
        }

    def unconverged(self) -> Iterator[Violation]:
        for task in self._tasks:
            if problem := self._problem(task):
                yield Violation(TASKS_RUN.name, str(task), problem)

    def figures(self) -> Sequence[Figure]:
        counters, now = self._simulation.counters, self._simulation.now
        gaps = [now - since for since in self._assignments.lost_since.values()]
        gap = max([self._assignments.longest_gap, *gaps])
        note = f"{len(gaps):,} have yet to start again" if gaps else "of tasks that are not pinned"
        finished = figure("tasks_finished", "Tasks finished", counters["tasks_finished"])
        return [
            *self._tally.figures(self._policy),
            figure("tasks_lost", "Tasks lost or evicted", counters["tasks_lost"]),
            figure("task_restart_time", "Longest wait to restart", gap, "seconds", note),
            *([finished] if self._has_work else []),
        ]

    def tables(self) -> Sequence[Table]:
        return [self._tally.table(self._policy)]

    def outcome(self, unconverged: Sequence[Violation]) -> Outcome:
        if unconverged:
            return super().outcome(unconverged)
        if lost := self._simulation.counters["tasks_lost"]:
            gap = format_quantity(self._assignments.longest_gap, "seconds")
            return Outcome(
                kind="repaired", detail=f"{lost:,} tasks were lost, and those not pinned ran again within {gap}"
            )
        return Outcome(kind="repaired", detail="no task was lost")

    def _finish(self, task: Task) -> None:
        del self._tasks[task]
        self._assignments.finish(task)
        self._scheduler.finished(task)

    def _order(self, machine: Machine, message: Run | Halt) -> None:
        self._agents[machine.index].order(message)

    def _agent_changed(self, node: Node) -> None:
        agent = self._agents[node.machine.index]
        self._simulation.record("agent ready" if agent.ready else "agent killed", str(node.machine))
        if agent.ready:
            self._watch.configured(node.machine, agent.device_plugin.topology, agent.fingerprint)
        self._update_contact(node)

    def _update_contact(self, node: Node) -> None:
        """Heartbeats are not sent: whether they would arrive changes only with a fault or an agent's start."""
        self._scheduler.set_contact(node, self._agents[node.machine.index].ready and self._in_reach(node.machine))

    def _in_reach(self, machine: Machine) -> bool:
        return machine.running and machine.is_linked_with(self._server)

    def _problem(self, task: Task) -> str | None:
        assignment = self._assignments.by_task.get(task)
        if task.pinned and not self._in_reach(task.pinned):
            return None
        if assignment and self._in_reach(assignment.machine):
            return None if assignment.allocation else f"it has yet to start on {assignment.machine}"
        if assignment and self._server.running and task not in self._scheduler.waiting and not self._is_cut_off():
            return f"it is still assigned to {assignment.machine}, which cannot be reached"
        return self._why_no_machine(task)

    def _is_cut_off(self) -> bool:
        return not any(map(self._server.is_linked_with, self._simulation.machines))

    def _movable_on(self, machines: Sequence[Machine]) -> list[Task]:
        return [task for machine in machines for task in self._nodes[machine.index].bookings if not task.pinned]

    def _why_no_machine(self, task: Task) -> str:
        if not self._server.running:
            return "it needs a machine, and the scheduler is not running"
        if self._is_cut_off():
            return "it needs a machine, and the scheduler is cut off"
        wanted = f"{task.cores} cores" if task.cores else f"{task.mhz:,} MHz"
        return f"{task.pinned} has no room for {wanted}" if task.pinned else f"no machine has room for {wanted}"
