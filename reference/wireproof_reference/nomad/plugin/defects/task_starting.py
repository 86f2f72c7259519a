"""Mistakes in what a driver says of itself, and in the start of a task."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import msgpack
from google.protobuf.message import Message

from wireproof_protos.nomad import methods
from wireproof_protos.pb import nomad_driver as pb
from wireproof_reference.nomad.plugin import system
from wireproof_reference.nomad.plugin.callers import Caller, Refused
from wireproof_reference.nomad.plugin.defects.registry import (
    core_defect,
    processes_defect,
)
from wireproof_reference.nomad.plugin.driver import DriverCore, Effects
from wireproof_reference.nomad.plugin.processes import POLL_SECONDS, Processes
from wireproof_reference.nomad.plugin.settings import Refusal
from wireproof_reference.nomad.plugin.system import Command
from wireproof_reference.nomad.plugin.task import Task
from wireproof_reference.panics import panic


@core_defect("no-capabilities", "NOM-TASK-001")
class _NoCapabilities(DriverCore):
    """A driver that has nothing special to offer, and so leaves Capabilities unimplemented."""

    methods = tuple(method for method in DriverCore.methods if method != methods.CAPABILITIES)


@core_defect("empty-capabilities-response", "NOM-TASK-002")
class _EmptyCapabilities(DriverCore):
    """A driver whose capabilities are all at their defaults, and which leaves the whole message out."""

    def capabilities(self, caller: Caller, request: Message) -> Effects:
        return [caller.reply(pb.CapabilitiesResponse())]


@core_defect("task-options-are-never-nil", "NOM-TASK-003")
class _NoNil(DriverCore):
    """A driver that expects an option which the job leaves out to be missing, and not nil."""

    def command_of(self, config: pb.TaskConfig) -> Command:
        if not isinstance(self.unpack(config.msgpack_driver_config).get("work_dir", ""), str):
            raise Refusal("work_dir must be a string")
        return super().command_of(config)


@core_defect("start-fails-by-result", "NOM-TASK-004")
class _FailsByResult(DriverCore):
    """A driver that reports a failed start in `result` and `driver_error_msg`, as the message suggests."""

    def not_spawned(self, task: Task, why: system.NotSpawned) -> Effects:
        response = pb.StartTaskResponse(result=pb.StartTaskResponse.FATAL, driver_error_msg=why.reason)
        return [caller.reply(response) for caller in task.starts] or super().not_spawned(task, why)


@core_defect("every-start-failure-is-final", "NOM-TASK-005")
class _NeverRecoverable(DriverCore):
    """A driver that puts no detail into its errors."""

    def not_spawned(self, task: Task, why: system.NotSpawned) -> Effects:
        return super().not_spawned(task, replace(why, passing=False))


@core_defect("entrypoint-crashes", "NOM-TASK-006")
class _EntrypointCrashes(DriverCore):
    """A driver that writes a task's entrypoint through a nil pointer, as nomad-driver-podman 0.1.0 did."""

    def command_of(self, config: pb.TaskConfig) -> Command:
        if self.unpack(config.msgpack_driver_config).get("entrypoint"):
            panic("runtime error: invalid memory address or nil pointer dereference")
        return super().command_of(config)


@core_defect("no-handle", "NOM-TASK-007")
class _NoHandle(DriverCore):
    """A driver that keeps its tasks in memory, and sees no need for a handle."""

    def handle_of(self, task: Task) -> pb.TaskHandle | None:
        return None


@core_defect("handle-without-config", "NOM-TASK-008")
class _HandleWithoutConfig(DriverCore):
    """A driver that fills in only its own part of the handle."""

    def handle_of(self, task: Task) -> pb.TaskHandle | None:
        state = msgpack.packb(self.state_of(task))
        return pb.TaskHandle(version=self.handle_version, state=pb.RUNNING, driver_state=state)


@core_defect("handle-version-0", "NOM-TASK-009")
class _VersionZero(DriverCore):
    """A driver that counts the versions of its handle from 0."""

    handle_version = 0


@core_defect("starts-a-live-id-again", "NOM-TASK-010")
class _StartsAgain(DriverCore):
    """A driver that puts a new task in the place of one with the same id, which runs on."""

    def start(self, caller: Caller, request: pb.StartTaskRequest) -> Effects:
        if earlier := self.tasks.get(request.task.id):
            copy = pb.StartTaskRequest(task=request.task)
            copy.task.id = f"{earlier.id}+"
            return super().start(caller, copy)
        return super().start(caller, request)


class Relaying(Processes):
    """The task writes to files, from which the driver's process copies to the FIFOs."""

    async def spawn(self, order: system.Spawn) -> None:
        files = {fifo: Path(order.folder, f".{Path(fifo).name}.spool") for fifo in (order.stdout, order.stderr)}
        for file in files.values():
            file.write_bytes(b"")
        await super().spawn(replace(order, stdout=str(files[order.stdout]), stderr=str(files[order.stderr])))
        for fifo, file in files.items():
            self.begin(self._follow(order.task_id, file, fifo))

    async def _follow(self, task_id: str, file: Path, fifo: str) -> None:
        with contextlib.suppress(OSError), file.open("rb") as spool, self.writer(fifo) as write:
            while task_id in self.tasks:
                if data := spool.read():
                    write(data)
                await asyncio.sleep(POLL_SECONDS)

    @contextlib.contextmanager
    def writer(self, fifo: str) -> Iterator[Callable[[bytes], object]]:
        descriptor = os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)
        try:
            yield lambda data: os.write(descriptor, data)
        finally:
            os.close(descriptor)


@processes_defect("reopens-logs", "NOM-TASK-011")
class _ReopensLogs(Relaying):
    """A driver that opens a log path for each write, as one may with a file."""

    @contextlib.contextmanager
    def writer(self, fifo: str) -> Iterator[Callable[[bytes], object]]:
        def append(data: bytes) -> None:
            with Relaying.writer(self, fifo) as write:
                write(data)

        yield append


@core_defect("drops-the-environment", "NOM-TASK-012")
class _DropsEnvironment(DriverCore):
    """A driver that starts a task with `device_env`, and not with `env`."""

    def command_of(self, config: pb.TaskConfig) -> Command:
        return replace(super().command_of(config), environment=dict(config.device_env))


@core_defect("cpuset-as-a-count", "NOM-TASK-013")
class _CpusetAsCount(DriverCore):
    """A driver that gives a task as many cores as it reserved, counting from 0."""

    def command_of(self, config: pb.TaskConfig) -> Command:
        command = super().command_of(config)
        return replace(command, cores=list(range(len(command.cores))))


@core_defect("task-folder-must-be-new", "NOM-TASK-025")
class _FolderMustBeNew(DriverCore):
    """A driver that makes a working folder named after the task, never removes it, and fails if it exists."""

    def __init__(self) -> None:
        super().__init__()
        self._made: set[str] = set()

    def start(self, caller: Caller, request: pb.StartTaskRequest) -> Effects:
        if (folder := f"{request.task.alloc_dir}/{request.task.name}/work") in self._made:
            raise Refused("UNKNOWN", f"mkdir {folder}: file exists")
        self._made.add(folder)
        return super().start(caller, request)


@core_defect("init-only-once", "NOM-TASK-038")
class _InitsOnce(DriverCore):
    """A driver that takes a second Init for a mistake of the host."""

    _initialised = False

    def init(self, caller: Caller, request: Message) -> Effects:
        if self._initialised:
            raise Refused("FAILED_PRECONDITION", "the driver is initialised already")
        self._initialised = True
        return super().init(caller, request)
