"""Mistakes in a task's statistics and events, in signals, and in commands that run beside it."""

import math

from wireproof_protos.pb import nomad_driver as pb
from wireproof_reference.core import Send
from wireproof_reference.nomad.plugin import system
from wireproof_reference.nomad.plugin.callers import Caller
from wireproof_reference.nomad.plugin.defects.registry import core_defect, execs_defect, usage_defect
from wireproof_reference.nomad.plugin.driver import DriverCore, Effects
from wireproof_reference.nomad.plugin.execs import Exec, Execs
from wireproof_reference.nomad.plugin.task import Task
from wireproof_reference.nomad.plugin.usage import Usage, Watch


@usage_defect("stats-without-usage", "NOM-TASK-031")
class _NoUsage(Usage):
    """A driver that has no usage to report in its first sample, and leaves it out."""

    def sample(self, watch: Watch, measured: system.Measured, now: float) -> pb.TaskStats:
        stats = super().sample(watch, measured, now)
        if watch.latest is None:
            stats.ClearField("agg_resource_usage")
        return stats


@usage_defect("stats-divide-by-zero", "NOM-TASK-032")
class _DividesByZero(Usage):
    """A driver that works out a share of the processor as 0 by 0 when a task has used none."""

    def percent(self, used: float, elapsed: float) -> float:
        return super().percent(used, elapsed) if used else math.nan


@usage_defect("stats-once", "NOM-TASK-033")
class _StatsOnce(Usage):
    """A driver that returns from TaskStats after one sample."""

    def report(self, measured: system.Measured, now: float) -> Effects:
        watch = self.watches.get(measured.key)
        return [*super().report(measured, now), *self.close(watch.caller), watch.caller.reply(None)] if watch else []


@core_defect("events-by-task-id", "NOM-TASK-034")
class _EventsByTaskId(DriverCore):
    """A driver that names the task of an event by its id alone."""

    def event_of(self, task: Task) -> pb.DriverTaskEvent:
        event = super().event_of(task)
        event.alloc_id = event.task_name = ""
        return event


@core_defect("unknown-signal-is-sigint", "NOM-TASK-035")
class _FallsBackToInterrupt(DriverCore):
    """A driver that knows signals only in upper case, and sends SIGINT for any other name."""

    def signal(self, caller: Caller, request: pb.SignalTaskRequest) -> Effects:
        name = request.signal if request.signal.isupper() else "SIGINT"
        return super().signal(caller, pb.SignalTaskRequest(task_id=request.task_id, signal=name))


@execs_defect("exec-without-result", "NOM-TASK-036")
class _NoExecResult(Execs):
    """A driver that sets the result of ExecTask only if there is something in it."""

    def finish(self, exec_: Exec, result: pb.ExitResult) -> Send:
        if exec_.response is not None and not result.exit_code:
            return exec_.caller.reply(exec_.response)
        return super().finish(exec_, result)


@execs_defect("streamed-exec-just-ends", "NOM-TASK-037")
class _JustEnds(Execs):
    """A driver that ends the stream of an exec when the command has ended, and says no more."""

    def finish(self, exec_: Exec, result: pb.ExitResult) -> Send:
        return exec_.caller.reply(None) if exec_.response is None else super().finish(exec_, result)
