"""The task runner and the driver's core together, in memory, with a system that runs nothing."""

from collections import deque

import msgpack
import pytest

from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.topology import nomad_config
from wireproof_protos.pb.nomad_base import SetConfigRequest
from wireproof_reference.calls import Call, Reply
from wireproof_reference.core import Persist, Received, Send, SetTimer, Started, TimerFired
from wireproof_reference.nomad.host.runner import (
    DEVICES,
    DISK,
    DRIVER,
    SERVER,
    DriverChanged,
    Halt,
    Notify,
    Run,
    TaskRunner,
)
from wireproof_reference.nomad.host.tasks import TaskBuilder, TaskSpec
from wireproof_reference.nomad.plugin import system
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.driver import DriverCore

MACHINE = PRESETS["two-socket"].configured(reserved_cores={0})
WORK = {"command": "work"}


class Node:
    def __init__(self):
        self.disk, self.timers, self.now = {}, {}, 0.0
        self.processes, self.spawns, self.signals, self.calls, self.changes = {}, [], [], [], []
        self.refusal = self.crash_on = None
        self.cores = {DEVICES: PluginCore()}
        config = msgpack.packb({"vendor": "acme", "devices_per_node": 1, "enabled": True})
        self.cores[DEVICES].configure(SetConfigRequest(msgpack_config=config, nomad_config=nomad_config(MACHINE)))
        self.restart_host()

    def restart_host(self):
        self.cores["host"] = self.runner = TaskRunner(MACHINE, TaskBuilder(MACHINE, "/allocs"), stats=True)
        self.deliver("host", Started(self.disk))
        self.restart_driver()

    def restart_driver(self):
        self.cores[DRIVER] = DriverCore()
        self.cores[DRIVER].topology = MACHINE
        self.timers = {key: due for key, due in self.timers.items() if key[0] != DRIVER}
        self.order(DriverChanged(False), DriverChanged(True))

    def order(self, *messages):
        for message in messages:
            self.deliver("host", Received(SERVER, message))

    def exit(self, status):
        task_id = self.spawns[-1].task_id
        self.processes[task_id] = status
        self.deliver(DRIVER, Received(system.SYSTEM, system.Ended(task_id, status)))

    def wait(self, seconds):
        until = self.now + seconds
        while self.timers and self.timers[key := min(self.timers, key=self.timers.get)] <= until:
            self.now = self.timers.pop(key)
            self.deliver(key[0], TimerFired(key[1]))
        self.now = until

    def deliver(self, core, event):
        queue = deque([(core, event)])
        while queue:
            core, event = queue.popleft()
            for effect in self.cores[core].handle(event, self.now):
                queue.extend(self.carry_out(core, effect))

    def carry_out(self, core, effect):
        match effect:
            case Persist(writes):
                for write in writes:
                    table = self.disk.setdefault(write.table, {})
                    table.pop(write.key, None) if write.value is None else table.update({write.key: write.value})
            case SetTimer(key, None):
                self.timers.pop((core, key), None)
            case SetTimer(key, seconds):
                self.timers[core, key] = self.now + seconds
            case Send(peer, message) if peer == system.SYSTEM:
                yield from ((DRIVER, Received(peer, news)) for news in self.operate(message))
            case Send(peer, message) if peer == DISK:
                yield "host", Received(peer, Reply(message.id, None))
            case Send(peer, message) if peer == SERVER:
                self.changes.append(f"{message.state} {message.detail}".strip())
            case Send(peer, message):
                self.calls += [message] if isinstance(message, Call) else []
                yield peer, Received(core, message)

    def operate(self, order):
        match order:
            case system.Spawn(task_id) if self.refusal is not None:
                yield system.NotSpawned(task_id, "busy", passing=self.refusal)
            case system.Spawn(task_id):
                self.spawns.append(order)
                self.processes[task_id] = None
                yield system.Spawned(task_id, b"trace")
            case system.Adopt(task_id) if task_id in self.processes:
                yield system.Spawned(task_id, b"trace")
                if self.processes[task_id] is not None:
                    yield system.Ended(task_id, self.processes[task_id])
            case system.Adopt(task_id):
                yield system.NotSpawned(task_id, "gone")
            case system.Signal(task_id, number):
                self.signals.append((self.now, number))
                if number == 9:
                    yield system.Ended(task_id, -9)
            case system.Release(task_id):
                del self.processes[task_id]
                if self.crash_on is not system.Release:
                    yield system.Released(task_id)
            case system.Measure(key):
                yield system.Measured(key, self.now / 2, 0.0, 4096)

    @property
    def methods(self):
        return [call.method.name for call in self.calls]


@pytest.fixture
def node():
    return Node()


def test_a_task_with_cores_and_a_device_from_start_to_end(node):
    node.order(Run(TaskSpec("other", WORK, cores=14)))
    node.calls.clear()
    config = {"command": "${NOMAD_TASK_DIR}/run", "args": ["${SAY}"]}

    node.order(Run(TaskSpec("a", config, cores=2, devices=["node1-0"], env={"SAY": "${not a template}"})))
    node.wait(2)
    usage = node.runner.usage["a/task"].agg_resource_usage
    node.exit(0)

    task, command = node.calls[1].body.task, node.spawns[-1].command
    assert node.methods == ["Reserve", "StartTask", "TaskStats", "WaitTask", "DestroyTask"]
    assert (task.resources.linux_resources.cpuset_cpus, task.resources.linux_resources.cpu_shares) == ("15,16", 4800)
    assert (command.argv, command.cores) == (["/allocs/a/task/local/run", "${not a template}"], [15, 16])
    assert command.environment["WIREPROOF_VISIBLE_DEVICES"] == task.device_env["WIREPROOF_VISIBLE_DEVICES"] == "node1-0"
    assert node.spawns[-1].stderr == "/allocs/a/alloc/logs/.task.stderr.fifo"
    assert (usage.cpu.percent, usage.cpu.total_ticks, usage.memory.rss) == (50, 1200, 4096)
    assert (node.changes[1:], node.runner.keys) == (["running", "complete"], ["other/task"])
    assert all(b"a/task" not in table for table in node.disk.values())


def test_a_failed_task_is_restarted_under_a_new_id_without_a_new_reservation(node):
    node.order(Run(TaskSpec("a", WORK, restarts=1, devices=["node0-0"])))

    node.exit(3)
    node.wait(15)
    node.exit(-11)

    assert node.changes == ["running", "restarting exit code 3", "running", "failed signal 11"]
    assert len({spawn.task_id for spawn in node.spawns}) == 2
    assert node.methods.count("Reserve") == 1


@pytest.mark.parametrize(("passing", "changes"), [(True, ["restarting busy", "running"]), (False, ["failed busy"])])
def test_only_a_recoverable_failure_to_start_is_tried_again(node, passing, changes):
    node.refusal = passing
    node.order(Run(TaskSpec("a", WORK, restarts=1)))
    node.refusal = None
    node.wait(15)

    assert node.changes == changes


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (TaskSpec("a", WORK, cores=64), "fewer than 64 cores"),
        (TaskSpec("a", {"comand": "x"}), "Did you mean command"),
        (TaskSpec("a", WORK, devices=["node9-0"]), "no healthy device node9-0"),
    ],
)
def test_a_task_that_cannot_be_prepared_fails_and_starts_nothing(node, spec, words):
    node.order(Run(spec))

    assert words in node.changes[0]
    assert (node.spawns, node.runner.keys) == ([], [])


def test_a_stop_sends_the_jobs_signal_and_kills_after_at_most_thirty_seconds(node):
    node.order(Run(TaskSpec("a", WORK, kill_signal="SIGUSR1", kill_timeout=600, restarts=3)))

    node.order(Notify("a/task", "hup"), Halt("a/task"))
    node.wait(60)

    assert node.signals == [(0, 1), (0, 10), (30, 9)]
    assert node.changes == ["running", "stopped signal 9"]


@pytest.mark.parametrize("restart", [Node.restart_driver, Node.restart_host])
def test_a_running_task_is_recovered_and_one_that_is_gone_is_started_again(node, restart):
    node.order(Run(TaskSpec("a", WORK, cores=1)))

    restart(node)
    node.order(Run(TaskSpec("a", WORK, cores=1)), Run(TaskSpec("b", WORK, cores=1)))
    assert node.changes == ["running", "recovered", "running"]
    node.processes.clear()
    restart(node)

    assert [spawn.command.cores for spawn in node.spawns] == [[1], [2], [1], [2]]
    assert next(call.body for call in node.calls if call.method.name == "RecoverTask").task_id == ""


@pytest.mark.parametrize("restart", [Node.restart_driver, Node.restart_host])
def test_a_restart_in_the_middle_of_destroying_a_finished_task_does_not_run_it_again(node, restart):
    node.order(Run(TaskSpec("a", WORK)))
    node.crash_on = system.Release
    node.exit(0)

    restart(node)

    assert (node.changes, len(node.spawns)) == (["running", "complete"], 1)


def test_a_stop_is_remembered_across_a_restart(node):
    node.order(Run(TaskSpec("a", WORK)), Halt("a/task"))

    node.restart_host()
    node.wait(5)

    assert node.changes == ["running", "recovered", "stopped signal 9"]
