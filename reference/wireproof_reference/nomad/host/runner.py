"""The task runner as a sans-IO core: it takes each task through its life, and finds it again after a restart.

A task's life is a script that starts from the task's durable record. When the driver's process or the host's own ends,
the scripts are dropped, and they start again from those records. So both kinds of recovery are one.
"""

import json
from collections.abc import Generator, Hashable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar

from google.protobuf.message import Message

from wireproof_protos.nomad import methods
from wireproof_protos.nomad.config import ConfigError, encode_config
from wireproof_protos.nomad.errors import is_recoverable
from wireproof_protos.nomad.hcl.values import Invalid, Undecided
from wireproof_protos.nomad.schema import Node, read_schema
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.pb import nomad_driver as pb
from wireproof_protos.pb.nomad_device import ContainerReservation, ReserveRequest
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Call, Cancel, Failure, Reply
from wireproof_reference.core import Effect, Event, Peer, Persist, Received, Send, SetTimer, Started, TimerFired, Write
from wireproof_reference.nomad.host.tasks import Layout, TaskBuilder, TaskSpec, interpolated, lowest_free_cores

DRIVER: Peer = "driver"
DEVICES: Peer = "devices"
DISK: Peer = "disk"
SERVER: Peer = "server"

LONGEST_KILL_TIMEOUT = 30.0
STOP_RETRY_SECONDS = (5.0, 20.0, 80.0, 120.0)
DEATH_SECONDS = 3.0
"""A broken call is believed only if the plugin is still there after this long."""
_SPECS, _PROGRESS, _HANDLES, _RESERVATIONS = _TABLES = ("task_specs", "task_progress", "task_handles", "task_devices")

Result = TypeVar("Result")
Script = Generator[Hashable, Any, Result]
"""Yields the id of a call or the key of a timer, and gets the answer."""


class State(StrEnum):
    RUNNING = "running"
    RECOVERED = "recovered"
    RESTARTING = "restarting"
    COMPLETE = "complete"
    STOPPED = "stopped"
    FAILED = "failed"


FINAL = (State.COMPLETE, State.STOPPED, State.FAILED)


@dataclass(frozen=True, slots=True)
class Run:
    """For a task that it has already, this changes nothing."""

    spec: TaskSpec


@dataclass(frozen=True, slots=True)
class Halt:
    key: str


@dataclass(frozen=True, slots=True)
class Notify:
    key: str
    signal: str


@dataclass(frozen=True, slots=True)
class DriverChanged:
    """A process of the driver is configured and healthy, or it is gone."""

    ready: bool


@dataclass(frozen=True, slots=True)
class Prepare:
    """To the disk: make the directories, and have a reader wait at each log FIFO. Answered by a Reply or a Failure."""

    id: int
    layout: Layout


@dataclass(frozen=True, slots=True)
class Changed:
    """To the server."""

    key: str
    state: State
    detail: str = ""


@dataclass(eq=False, slots=True)
class _Task:
    spec: TaskSpec
    starts: int = 0
    """Those that have been answered. The next has this number in its id, also when it has to be sent again."""
    halted: bool = False
    problem: str | None = None
    """Set from its exit until it is destroyed, so that no restart in between runs it again. Empty for a success."""
    handle: pb.TaskHandle | None = None
    devices: ContainerReservation | None = None
    running_as: str = ""
    """Its id, while the present process of the driver has it."""


class TaskRunner:
    """Its calls have negative ids, so that they can share a connection with the loader's."""

    def __init__(self, topology: Topology, builder: TaskBuilder, *, stats: bool = False) -> None:
        self.usage: dict[str, pb.TaskStats] = {}
        """The latest of each running task, with `stats`."""
        self._topology = topology
        self._builder = builder
        self._stats = stats
        self._tasks: dict[str, _Task] = {}
        self._waiting: dict[Hashable, Script[None]] = {}
        self._watched: dict[int, str] = {}
        self._effects: list[Effect] = []
        self._ready = False
        self._described: tuple[Node, pb.CapabilitiesResponse] | None = None
        self._calls = 0

    @property
    def keys(self) -> Sequence[str]:
        """Of the tasks that have yet to end for good."""
        return list(self._tasks)

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        match event:
            case Received(_, Reply() | Failure() as answer):
                self._take_answer(answer)
            case Received(_, Run(spec)) if spec.key not in self._tasks:
                self._admit(spec)
            case Received(_, Halt(key)) if key in self._tasks:
                self._halt(self._tasks[key])
            case Received(_, Notify(key, signal)) if key in self._tasks and self._tasks[key].running_as:
                self._send(
                    DRIVER,
                    methods.SIGNAL_TASK,
                    pb.SignalTaskRequest(task_id=self._tasks[key].running_as, signal=signal),
                )
            case Received(_, DriverChanged(ready)):
                self._change_driver(ready)
            case TimerFired(key):
                self._resume(self._waiting.pop(key, None))
            case Started(durable):
                self._load(*(durable.get(table, {}) for table in _TABLES))
        effects, self._effects = self._effects, []
        return effects

    def _load(self, specs: Any, progress: Any, handles: Any, reservations: Any) -> None:
        for key, spec in specs.items():
            task = self._tasks[key.decode()] = _Task(TaskSpec(*json.loads(spec)), *json.loads(progress.get(key, b"[]")))
            task.handle = pb.TaskHandle.FromString(handles[key]) if key in handles else None
            if task.handle is not None:
                # The agent loses it too, so no driver may count on it.
                task.handle.config.ClearField("msgpack_driver_config")
            task.devices = ContainerReservation.FromString(reservations[key]) if key in reservations else None

    def _admit(self, spec: TaskSpec) -> None:
        if spec.cores and not spec.core_ids:
            held = {core for task in self._tasks.values() for core in task.spec.core_ids}
            if (chosen := lowest_free_cores(self._topology, held, spec.cores)) is None:
                self._tell(spec, State.FAILED, f"fewer than {spec.cores} cores are free")
                return
            spec = replace(spec, core_ids=chosen)
        task = self._tasks[spec.key] = _Task(spec)
        fields = json.dumps([getattr(spec, name) for name in spec.__match_args__])
        self._effects.append(Persist([Write(_SPECS, spec.key.encode(), fields.encode())]))
        if self._ready:
            self._resume(self._life(task))

    def _halt(self, task: _Task) -> None:
        if not task.halted:
            task.halted = True
            self._save(task)
            self._resume(self._stop(task) if task.running_as else self._waiting.pop(task.spec.key, None))

    def _change_driver(self, ready: bool) -> None:
        self._ready, self._described = ready, None
        self._waiting.clear()
        self._watched.clear()
        for task in list(self._tasks.values()):
            task.running_as = ""
            self._resume(self._life(task) if ready else None)

    def _life(self, task: _Task) -> Script[None]:
        state, detail = yield from self._attempt(task)
        while state is State.RESTARTING and task.starts <= task.spec.restarts and not task.halted:
            self._tell(task.spec, state, detail)
            yield from self._sleep(task.spec.restart_delay, task.spec.key)
            state, detail = yield from self._attempt(task)
        del self._tasks[task.spec.key]
        self._effects.append(Persist([Write(table, task.spec.key.encode(), None) for table in _TABLES]))
        self._tell(task.spec, State.STOPPED if task.halted else state if state in FINAL else State.FAILED, detail)

    def _attempt(self, task: _Task) -> Script[tuple[State, str]]:
        """One run of the task. RESTARTING is a failure to which the restart policy applies."""
        if problem := (yield from self._describe()):
            return State.FAILED, problem
        if task.handle is not None:
            yield from self._recover(task, task.handle)
        if task.handle is None:
            if task.halted:
                return State.STOPPED, ""
            if failure := (yield from self._start(task)):
                return failure
        if task.running_as:
            yield from self._await_exit(task)
        yield from self._destroy(task)
        problem, task.problem = task.problem or "", None
        self._save(task)
        return (State.RESTARTING if problem else State.COMPLETE), problem

    def _await_exit(self, task: _Task) -> Script[None]:
        if task.halted:
            self._resume(self._stop(task))
        stream = self._watch(task) if self._stats else None
        answer = yield from self._call(DRIVER, methods.WAIT_TASK, pb.WaitTaskRequest(task_id=task.running_as))
        task.running_as, task.problem = "", _problem_of(answer)
        self._save(task)
        if stream:
            self.usage.pop(self._watched.pop(stream), None)
            self._effects.append(Send(DRIVER, Cancel(stream)))

    def _describe(self) -> Script[str]:
        if self._described is None:
            schema = yield from self._call(DRIVER, methods.TASK_CONFIG_SCHEMA, pb.TaskConfigSchemaRequest())
            able = yield from self._call(DRIVER, methods.CAPABILITIES, pb.CapabilitiesRequest())
            if isinstance(schema, Failure):
                return f"TaskConfigSchema failed: {_text(schema)}"
            if isinstance(able, Failure):
                return f"Capabilities failed: {_text(able)}"
            self._described = self._described or (read_schema(schema.body.spec), able.body)
        return ""

    def _recover(self, task: _Task, handle: pb.TaskHandle) -> Script[None]:
        answer = yield from self._call(DRIVER, methods.RECOVER_TASK, pb.RecoverTaskRequest(handle=handle))
        if task.problem is not None:
            return
        if isinstance(answer, Failure):
            yield from self._destroy(task)
        else:
            task.running_as = task.spec.id_of(task.starts - 1)
            self._tell(task.spec, State.RECOVERED)

    def _start(self, task: _Task) -> Script[tuple[State, str] | None]:
        spec = task.spec
        if spec.devices and task.devices is None:
            answer = yield from self._call(DEVICES, methods.RESERVE, ReserveRequest(device_ids=spec.devices))
            if isinstance(answer, Failure):
                return State.FAILED, f"its devices could not be reserved: {_text(answer)}"
            task.devices = answer.body.container_res
            reserved = Write(_RESERVATIONS, spec.key.encode(), answer.body.container_res.SerializeToString())
            self._effects.append(Persist([reserved]))
        assert self._described is not None
        schema, able = self._described
        config = self._builder.build(spec, task.starts, able, task.devices)
        try:
            config.msgpack_driver_config = encode_config(schema, interpolated(spec.config, config.env))
        except (ConfigError, Invalid, Undecided) as error:
            return State.FAILED, f"its config does not fit the driver's schema: {error}"
        self._calls -= 1
        self._effects.append(Send(DISK, Prepare(self._calls, self._builder.layout(spec))))
        if isinstance(answer := (yield self._calls), Failure):
            return State.FAILED, f"its directories could not be made: {answer.detail}"
        answer = yield from self._call(DRIVER, methods.START_TASK, pb.StartTaskRequest(task=config))
        task.starts += 1
        task.handle = None if isinstance(answer, Failure) else answer.body.handle
        self._save(task)
        if isinstance(answer, Failure):
            return (State.RESTARTING if is_recoverable(answer.status_details) else State.FAILED), _text(answer)
        task.running_as = config.id
        self._tell(spec, State.RUNNING)
        return None

    def _stop(self, task: _Task) -> Script[None]:
        request = pb.StopTaskRequest(task_id=task.running_as, signal=task.spec.kill_signal)
        request.timeout.FromMilliseconds(round(1000 * min(task.spec.kill_timeout, LONGEST_KILL_TIMEOUT)))
        pauses = iter(STOP_RETRY_SECONDS)
        while task.running_as and isinstance((yield from self._call(DRIVER, methods.STOP_TASK, request)), Failure):
            if (pause := next(pauses, None)) is None:
                return
            yield from self._sleep(pause, request.task_id)

    def _destroy(self, task: _Task) -> Script[None]:
        request = pb.DestroyTaskRequest(task_id=task.spec.id_of(task.starts - 1), force=True)
        yield from self._call(DRIVER, methods.DESTROY_TASK, request)
        task.handle = None

    def _watch(self, task: _Task) -> int:
        request = pb.TaskStatsRequest(task_id=task.running_as)
        request.collection_interval.FromSeconds(round(methods.STATS_SECONDS))
        self._watched[stream := self._send(DRIVER, methods.TASK_STATS, request)] = task.spec.key
        return stream

    def _take_answer(self, answer: Reply | Failure) -> None:
        if answer.id not in self._watched:
            self._resume(self._waiting.pop(answer.id, None), answer)
        elif isinstance(answer, Reply) and answer.body is not None:
            self.usage[self._watched[answer.id]] = answer.body.stats

    def _resume(self, script: Script[None] | None, answer: object = None) -> None:
        if script is not None:
            try:
                self._waiting[script.send(answer)] = script
            except StopIteration:
                return

    def _call(self, peer: Peer, method: Method, body: Message) -> Script[Reply | Failure]:
        answer: Reply | Failure = yield (call_id := self._send(peer, method, body))
        if isinstance(answer, Failure) and answer.code in ("UNAVAILABLE", "CANCELLED"):
            yield from self._sleep(DEATH_SECONDS, call_id)
        return answer

    def _send(self, peer: Peer, method: Method, body: Message) -> int:
        self._calls -= 1
        self._effects.append(Send(peer, Call(self._calls, method, body)))
        return self._calls

    def _sleep(self, seconds: float, key: Hashable) -> Script[None]:
        self._effects.append(SetTimer(key, seconds))
        yield key

    def _save(self, task: _Task) -> None:
        key, handle = task.spec.key.encode(), None if task.handle is None else task.handle.SerializeToString()
        progress = json.dumps([task.starts, task.halted, task.problem]).encode()
        self._effects.append(Persist([Write(_PROGRESS, key, progress), Write(_HANDLES, key, handle)]))

    def _tell(self, spec: TaskSpec, state: State, detail: str = "") -> None:
        self._effects.append(Send(SERVER, Changed(spec.key, state, detail)))


def _text(failure: Failure) -> str:
    return failure.detail or failure.code


def _problem_of(waited: Reply | Failure) -> str:
    if isinstance(waited, Failure):
        return _text(waited)
    result: pb.ExitResult = waited.body.result
    ending = f"signal {result.signal}" if result.signal else f"exit code {result.exit_code}" if result.exit_code else ""
    return str(waited.body.err or ending)
