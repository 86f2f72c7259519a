"""Mistakes that show when the agent or the driver is restarted."""

import os
from dataclasses import replace
from typing import Any

from google.protobuf.message import Message

from wireproof_protos.pb import nomad_driver as pb
from wireproof_reference.core import Send
from wireproof_reference.nomad.plugin import system
from wireproof_reference.nomad.plugin.callers import Caller, Refused
from wireproof_reference.nomad.plugin.defects.registry import core_defect, processes_defect
from wireproof_reference.nomad.plugin.defects.task_starting import Relaying
from wireproof_reference.nomad.plugin.driver import DriverCore, Effects
from wireproof_reference.nomad.plugin.processes import Processes
from wireproof_reference.nomad.plugin.system import SYSTEM, Command
from wireproof_reference.nomad.plugin.task import Task


@processes_defect("ends-tasks-as-it-exits", "NOM-TASK-027")
class _TidiesUp(Processes):
    """A driver that tidies up its processes when it is shut down."""

    async def close(self, *, end_tasks: bool) -> None:
        await super().close(end_tasks=True)


@processes_defect("logs-pass-through-the-driver", "NOM-TASK-027")
class _OwnsLogs(Relaying):
    """A driver whose own process copies a task's output to its logs."""


@core_defect("recovery-forgets-the-environment", "NOM-TASK-028")
class _ForgetsEnvironment(DriverCore):
    """A driver that recovers a task without its environment, and so loses it, as nomad-pledge-driver did."""

    def recover(self, caller: Caller, request: pb.RecoverTaskRequest) -> Effects:
        return [
            replace(effect, message=replace(effect.message, folder="/nonexistent"))
            if isinstance(effect, Send) and isinstance(effect.message, system.Adopt)
            else effect
            for effect in super().recover(caller, request)
        ]


@core_defect("recovery-reads-the-task-config", "NOM-TASK-028")
class _ReadsConfig(DriverCore):
    """A driver that decodes the job's config block again to recover a task, although an agent does not store it."""

    def restored(self, config: pb.TaskConfig, state: dict[str, Any]) -> Command:
        return self.command_of(config)


@core_defect("recovers-by-task-id", "NOM-TASK-029")
class _RecoversByTaskId(DriverCore):
    """A driver that looks for a task which it may have already under the request's `task_id`, which is empty."""

    def recover(self, caller: Caller, request: pb.RecoverTaskRequest) -> Effects:
        if request.task_id not in self.tasks and request.handle.config.id in self.tasks:
            raise Refused("ALREADY_EXISTS", "a task with this id is registered already")
        return super().recover(caller, request)


@core_defect("recovery-starts-what-is-gone", "NOM-TASK-030")
class RecoveryStarts(DriverCore):
    """A driver that starts a task anew when it finds nothing of it to recover."""

    def state_of(self, task: Task) -> dict[str, Any]:
        return super().state_of(task) | {"argv": task.command.argv}

    def restored(self, config: pb.TaskConfig, state: dict[str, Any]) -> Command:
        return replace(super().restored(config, state), argv=state["argv"])

    def not_spawned(self, task: Task, why: system.NotSpawned) -> Effects:
        if not task.recoveries or why.reason.startswith("cannot start"):
            return super().not_spawned(task, why)
        self.tasks[task.id], task.trace = task, b""
        return [Send(SYSTEM, system.Spawn(task.id, task.folder, task.command, os.devnull, os.devnull))]


@core_defect("shutdown-stops-tasks", "NOM-TASK-039")
class _ShutdownStops(DriverCore):
    """A driver that takes its Shutdown call for the end of the machine."""

    def wind_down(self, caller: Caller, request: Message) -> Effects:
        kills = [effect for task in self.tasks.values() for effect in self.escalate(task)]
        return [*kills, *super().wind_down(caller, request)]
