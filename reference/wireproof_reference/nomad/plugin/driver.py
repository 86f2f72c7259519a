"""The same plugin as a task driver, as a sans-IO core. It runs a command as a plain process, pinned to its cores."""

import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgpack
from google.protobuf.message import Message

from wireproof_protos.nomad import methods
from wireproof_protos.nomad.errors import recoverable_details
from wireproof_protos.nomad.topology import format_ids
from wireproof_protos.pb import nomad_base
from wireproof_protos.pb import nomad_driver as pb
from wireproof_protos.pb.nomad_hclspec import Spec
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Call, Cancel, Reply
from wireproof_reference.core import Effect, Event, Peer, Received, Send, SetTimer, TimerFired
from wireproof_reference.nomad.plugin import system
from wireproof_reference.nomad.plugin.callers import Caller, Refused
from wireproof_reference.nomad.plugin.core import BASE_METHODS, PluginCore, stamp
from wireproof_reference.nomad.plugin.execs import Execs
from wireproof_reference.nomad.plugin.settings import Refusal, need
from wireproof_reference.nomad.plugin.system import SYSTEM, Command
from wireproof_reference.nomad.plugin.task import (
    TASK_SCHEMA,
    Task,
    exit_result,
    read_command,
    signal_number,
    surroundings,
)
from wireproof_reference.nomad.plugin.usage import Usage

Effects = Sequence[Effect]

_HANDLERS = {
    methods.TASK_CONFIG_SCHEMA: "describe_tasks",
    methods.CAPABILITIES: "capabilities",
    methods.START_TASK: "start",
    methods.RECOVER_TASK: "recover",
    methods.WAIT_TASK: "wait",
    methods.STOP_TASK: "stop",
    methods.DESTROY_TASK: "destroy",
    methods.INSPECT_TASK: "inspect",
    methods.TASK_STATS: "stats",
    methods.SIGNAL_TASK: "signal",
    methods.EXEC_TASK: "execute",
    methods.EXEC_TASK_STREAMING: "execute_streaming",
    methods.DRIVER_INIT: "init",
    methods.DRIVER_SHUTDOWN: "wind_down",
}


@dataclass(frozen=True, slots=True)
class _GraceEnds:
    task_id: str


class DriverCore(PluginCore):
    methods: tuple[Method, ...] = (*BASE_METHODS, methods.DRIVER_FINGERPRINT, methods.TASK_EVENTS, *_HANDLERS)
    handle_version = 1
    usage_class: type[Usage] = Usage
    execs_class: type[Execs] = Execs

    def __init__(self) -> None:
        super().__init__()
        self.tasks: dict[str, Task] = {}
        self.usage = self.usage_class()
        self.execs = self.execs_class()
        self.closed = ""
        """Why it takes no tasks, if its server says so."""

    def handle(self, event: Event, now: float) -> Effects:
        self.now = now
        match event:
            case Received(peer, message) if peer == SYSTEM:
                return self.hear(message)
            case Received(peer, Cancel(call_id)):
                return [*self.cancel(Caller(peer, call_id)), *super().handle(event, now)]
            case Received(peer, Reply(call_id, body)):
                return self.execs.forward(Caller(peer, call_id), body)
            case TimerFired(_GraceEnds(task_id)):
                return self.escalate(self.tasks[task_id])
            case TimerFired(key):
                return [*self.usage.due(key), *self.execs.due(key)]
        return super().handle(event, now)

    def serve(self, peer: Peer, call: Call) -> Effects:
        if (name := _HANDLERS.get(call.method)) is None:
            return super().serve(peer, call)
        handler: Callable[[Caller, Any], Effects] = getattr(self, name)
        caller = Caller(peer, call.id)
        try:
            return handler(caller, call.body)
        except Refusal as refusal:
            return [caller.fail("INVALID_ARGUMENT", str(refusal))]
        except Refused as refused:
            return [caller.fail(refused.code, str(refused))]

    def hear(self, message: object) -> Effects:
        match message:
            case system.Spawned(task_id, trace):
                return self.spawned(self.tasks[task_id], trace)
            case system.NotSpawned(task_id):
                return self.not_spawned(self.tasks.pop(task_id), message)
            case system.Ended(task_id, status):
                return self.ended(self.tasks[task_id], status)
            case system.Released(task_id):
                return self.released(self.tasks.pop(task_id))
            case system.Measured():
                return self.usage.report(message, self.now)
        return self.execs.hear(message)

    def info(self) -> nomad_base.PluginInfoResponse:
        info = super().info()
        info.type = nomad_base.DRIVER
        return info

    def task_schema(self) -> Spec | None:
        return TASK_SCHEMA

    def fingerprint(self) -> Message:
        return pb.FingerprintResponse(health=pb.FingerprintResponse.HEALTHY, health_description=self.closed)

    def describe_tasks(self, caller: Caller, request: Message) -> Effects:
        return [caller.reply(pb.TaskConfigSchemaResponse(spec=self.task_schema()))]

    def capabilities(self, caller: Caller, request: Message) -> Effects:
        able = pb.DriverCapabilities(send_signals=True, exec=True, mount_configs=pb.DriverCapabilities.NO_MOUNTS)
        able.network_isolation_modes.append(pb.NetworkIsolationSpec.HOST)
        return [caller.reply(pb.CapabilitiesResponse(capabilities=able))]

    def init(self, caller: Caller, request: Message) -> Effects:
        return [caller.reply(pb.InitResponse())]

    def wind_down(self, caller: Caller, request: Message) -> Effects:
        """Tasks run on, for the next process to recover."""
        return [*self.execs.abort(), caller.reply(pb.ShutdownResponse())]

    def find(self, task_id: str) -> Task:
        if (task := self.tasks.get(task_id)) is None or task.trace is None:
            raise Refused("NOT_FOUND", "task not found for given id")
        return task

    def find_running(self, task_id: str) -> Task:
        if not (task := self.find(task_id)).running:
            raise Refused("FAILED_PRECONDITION", "the task has ended")
        return task

    def command_of(self, config: pb.TaskConfig) -> Command:
        return read_command(config, self.unpack(config.msgpack_driver_config))

    def require_open(self) -> None:
        if self.closed:
            raise Refused("PERMISSION_DENIED", self.closed)

    def start(self, caller: Caller, request: pb.StartTaskRequest) -> Effects:
        self.require_open()
        config = request.task
        if config.id in self.tasks:
            raise Refused("ALREADY_EXISTS", f"the task {config.id} has been started already")
        self.tasks[config.id] = task = Task(config, self.command_of(config), self.now, starts=[caller])
        return self.spawn(task)

    def spawn(self, task: Task) -> Effects:
        logs = task.config.stdout_path, task.config.stderr_path
        return [Send(SYSTEM, system.Spawn(task.id, task.folder, task.command, *logs))]

    def recover(self, caller: Caller, request: pb.RecoverTaskRequest) -> Effects:
        self.require_open()
        config = request.handle.config
        if known := self.tasks.get(config.id):
            known.recoveries.append(caller)
            return [] if known.trace is None else _answer(known.recoveries, pb.RecoverTaskResponse())
        if request.handle.version != self.handle_version:
            raise Refusal(f"a handle of version {request.handle.version} is not one of this driver's")
        state = need(self.unpack(request.handle.driver_state), dict, "the handle's state")
        trace = need(state.get("trace"), bytes, "the handle's trace")
        self.tasks[config.id] = task = Task(config, self.restored(config, state), self.now, recoveries=[caller])
        return [Send(SYSTEM, system.Adopt(task.id, task.folder, trace))]

    def restored(self, config: pb.TaskConfig, state: dict[str, Any]) -> Command:
        """An agent does not store the job's config block, so after its restart the handle has none."""
        if not config.id:
            raise Refusal("the handle names no task")
        return surroundings(config, need(state.get("directory"), str, "the handle's directory"))

    def spawned(self, task: Task, trace: bytes) -> Effects:
        task.trace = trace
        events = self.announce(task) if task.starts else []
        started = _answer(task.starts, pb.StartTaskResponse(handle=self.handle_of(task)))
        return [*events, *started, *_answer(task.recoveries, pb.RecoverTaskResponse())]

    def handle_of(self, task: Task) -> pb.TaskHandle | None:
        state = msgpack.packb(self.state_of(task))
        return pb.TaskHandle(version=self.handle_version, config=task.config, state=pb.RUNNING, driver_state=state)

    def state_of(self, task: Task) -> dict[str, Any]:
        return {"trace": task.trace, "directory": task.command.directory}

    def announce(self, task: Task) -> Effects:
        listeners = [Caller(*stream) for stream, method in self.streams.items() if method == methods.TASK_EVENTS]
        return [listener.reply(self.event_of(task), more=True) for listener in listeners]

    def event_of(self, task: Task) -> pb.DriverTaskEvent:
        where = f"cores {format_ids(task.command.cores)}" if task.command.cores else "any core"
        event = pb.DriverTaskEvent(task_id=task.id, alloc_id=task.config.alloc_id, task_name=task.config.name)
        event.message = f"The process runs on {where}"
        stamp(event.timestamp, self.now)
        return event

    def not_spawned(self, task: Task, why: system.NotSpawned) -> Effects:
        details = recoverable_details(why.reason) if why.passing else b""
        return [caller.fail("UNKNOWN", why.reason, details) for caller in (*task.starts, *task.recoveries)]

    def wait(self, caller: Caller, request: pb.WaitTaskRequest) -> Effects:
        task = self.find(request.task_id)
        task.waits.append(caller)
        return [] if task.outcome is None else _answer(task.waits, task.outcome)

    def ended(self, task: Task, status: int | None) -> Effects:
        task.outcome, task.ended_at = self.outcome_of(status), self.now
        return [
            SetTimer(_GraceEnds(task.id), None),
            *_answer(task.waits, task.outcome),
            *_answer(task.stops, pb.StopTaskResponse()),
            *self.execs.abort(task.id),
        ]

    def outcome_of(self, status: int | None) -> pb.WaitTaskResponse:
        if status is None:
            return pb.WaitTaskResponse(result=pb.ExitResult(exit_code=-1), err="nobody saw how the task ended")
        return pb.WaitTaskResponse(result=exit_result(status))

    def cancel(self, caller: Caller) -> Effects:
        for task in self.tasks.values():
            if caller in task.waits:
                task.waits.remove(caller)
        return [*self.usage.close(caller), *self.execs.cancel(caller)]

    def stop(self, caller: Caller, request: pb.StopTaskRequest) -> Effects:
        task, number = self.find(request.task_id), self.stop_signal(request.signal)
        if not task.running:
            return [caller.reply(pb.StopTaskResponse())]
        task.stops.append(caller)
        grace = max(0.0, request.timeout.ToNanoseconds() / 1e9)
        return [Send(SYSTEM, system.Signal(task.id, number)), SetTimer(_GraceEnds(task.id), grace)]

    def stop_signal(self, name: str) -> int:
        """A job with a misspelt signal still has to stop."""
        try:
            return signal_number(name)
        except Refused:
            return signal.SIGTERM

    def escalate(self, task: Task) -> Effects:
        return [Send(SYSTEM, system.Signal(task.id, signal.SIGKILL))]

    def destroy(self, caller: Caller, request: pb.DestroyTaskRequest) -> Effects:
        task = self.find(request.task_id)
        if task.running and not request.force:
            raise Refused("FAILED_PRECONDITION", "the task is running")
        task.destroys.append(caller)
        return [Send(SYSTEM, system.Release(task.id))] if len(task.destroys) == 1 else []

    def released(self, task: Task) -> Effects:
        return [*self.usage.end(task.id), *_answer(task.destroys, pb.DestroyTaskResponse())]

    def inspect(self, caller: Caller, request: pb.InspectTaskRequest) -> Effects:
        task = self.find(request.task_id)
        status = pb.TaskStatus(id=task.id, name=task.config.name, state=pb.RUNNING if task.running else pb.EXITED)
        stamp(status.started_at, task.started_at)
        stamp(status.completed_at, task.ended_at)
        if task.outcome:
            status.result.CopyFrom(task.outcome.result)
        return [caller.reply(pb.InspectTaskResponse(task=status))]

    def stats(self, caller: Caller, request: pb.TaskStatsRequest) -> Effects:
        cores = self.topology.cores if self.topology else ()
        mhz = sum(core.speed for core in cores) / max(len(cores), 1)
        return self.usage.open(caller, self.find(request.task_id).id, self.interval_of(request), mhz)

    def signal(self, caller: Caller, request: pb.SignalTaskRequest) -> Effects:
        order = system.Signal(self.find_running(request.task_id).id, signal_number(request.signal))
        return [Send(SYSTEM, order), caller.reply(pb.SignalTaskResponse())]

    def execute(self, caller: Caller, request: pb.ExecTaskRequest) -> Effects:
        return self.execs.run(caller, self.find_running(request.task_id), request)

    def execute_streaming(self, caller: Caller, request: pb.ExecTaskStreamingRequest) -> Effects:
        return self.execs.stream(caller, self.find_running(request.setup.task_id), request.setup)


def _answer(callers: list[Caller], body: Message) -> Effects:
    """Each is answered once, so the list is emptied."""
    replies = [caller.reply(body) for caller in callers]
    callers.clear()
    return replies
