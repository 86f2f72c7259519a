"""Mistakes in waiting for a task, stopping it and destroying it."""

import signal

from wireproof_protos.pb import nomad_driver as pb
from wireproof_reference.nomad.plugin.callers import Caller
from wireproof_reference.nomad.plugin.defects.registry import core_defect
from wireproof_reference.nomad.plugin.driver import DriverCore, Effects
from wireproof_reference.nomad.plugin.task import Task, signal_number


@core_defect("wait-returns-at-once", "NOM-TASK-014")
class _WaitPolls(DriverCore):
    """A driver that takes WaitTask for a poll, and answers with what it knows so far."""

    def wait(self, caller: Caller, request: pb.WaitTaskRequest) -> Effects:
        return [caller.reply(self.find(request.task_id).outcome or pb.WaitTaskResponse(result=pb.ExitResult()))]


@core_defect("exit-code-lost", "NOM-TASK-015")
class _ExitCodeLost(DriverCore):
    """A driver that reports every exit as a success."""

    def outcome_of(self, status: int | None) -> pb.WaitTaskResponse:
        return super().outcome_of(0)


@core_defect("exit-wakes-one-wait", "NOM-TASK-016", slow=True)
class _WakesOne(DriverCore):
    """A driver that sends a task's exit down a channel, where only the latest wait gets it."""

    def ended(self, task: Task, status: int | None) -> Effects:
        del task.waits[:-1]
        return super().ended(task, status)


@core_defect("cancelled-wait-kills", "NOM-TASK-017")
class _CancelKills(DriverCore):
    """A driver that ties the task's process to the context of the WaitTask call."""

    def cancel(self, caller: Caller) -> Effects:
        kills = [effect for task in self.tasks.values() if caller in task.waits for effect in self.escalate(task)]
        return [*kills, *super().cancel(caller)]


@core_defect("stop-needs-a-signal", "NOM-TASK-018")
class _NeedsSignal(DriverCore):
    """A driver that looks up the signal of StopTask even when there is none."""

    def stop_signal(self, name: str) -> int:
        return signal_number(name)


@core_defect("stop-never-kills", "NOM-TASK-019", slow=True)
class _NeverKills(DriverCore):
    """A driver that sends the signal, and leaves it to the agent to kill the task later."""

    def escalate(self, task: Task) -> Effects:
        return []


@core_defect("stop-kills-at-once", "NOM-TASK-020")
class _KillsAtOnce(DriverCore):
    """A driver that stops every task with SIGKILL."""

    def stop_signal(self, name: str) -> int:
        return signal.SIGKILL


@core_defect("stop-fails-after-exit", "NOM-TASK-021")
class _StopNeedsLife(DriverCore):
    """A driver that passes on the error of signalling a process that has gone."""

    def stop(self, caller: Caller, request: pb.StopTaskRequest) -> Effects:
        self.find_running(request.task_id)
        return super().stop(caller, request)


@core_defect("destroy-waits-for-the-exit", "NOM-TASK-022", slow=True)
class _DestroyHangs(DriverCore):
    """A driver that waits in DestroyTask for news of an exit, which WaitTask has taken already."""

    def destroy(self, caller: Caller, request: pb.DestroyTaskRequest) -> Effects:
        return super().destroy(caller, request) if self.find(request.task_id).running else []


@core_defect("destroy-leaves-children", "NOM-TASK-023", slow=True)
class _LeavesChildren(DriverCore):
    """A driver that has nothing to kill once the task's first process has ended."""

    def destroy(self, caller: Caller, request: pb.DestroyTaskRequest) -> Effects:
        if (task := self.find(request.task_id)).running:
            return super().destroy(caller, request)
        task.destroys.append(caller)
        return self.released(self.tasks.pop(task.id))


@core_defect("destroy-always-forces", "NOM-TASK-024")
class _AlwaysForces(DriverCore):
    """A driver that does not look at `force`."""

    def destroy(self, caller: Caller, request: pb.DestroyTaskRequest) -> Effects:
        return super().destroy(caller, pb.DestroyTaskRequest(task_id=request.task_id, force=True))


@core_defect("unknown-task-has-succeeded", "NOM-TASK-026")
class _UnknownSucceeded(DriverCore):
    """A driver that takes a task which it does not have for one that has ended well."""

    def wait(self, caller: Caller, request: pb.WaitTaskRequest) -> Effects:
        return super().wait(caller, request) if request.task_id in self.tasks else [caller.reply(self.outcome_of(0))]


@core_defect("any-exit-wakes-every-wait", "NOM-TASK-040")
class _WakesAll(DriverCore):
    """A driver with one signal for the exits of all its tasks."""

    def ended(self, task: Task, status: int | None) -> Effects:
        for other in self.tasks.values():
            if other is not task:
                task.waits += other.waits
                other.waits.clear()
        return super().ended(task, status)
