"""The driver's TaskStats streams."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from wireproof_protos.pb import nomad_driver as pb
from wireproof_reference.core import Effect, Send, SetTimer
from wireproof_reference.nomad.plugin.callers import Caller
from wireproof_reference.nomad.plugin.core import stamp
from wireproof_reference.nomad.plugin.system import SYSTEM, Measure, Measured

_CPU_FIELDS = (pb.CPUUsage.SYSTEM_MODE, pb.CPUUsage.USER_MODE, pb.CPUUsage.TOTAL_TICKS, pb.CPUUsage.PERCENT)


@dataclass
class Watch:
    caller: Caller
    task_id: str
    interval: float
    core_mhz: float
    latest: tuple[Measured, float] | None = None
    """With its time."""


class Usage:
    def __init__(self) -> None:
        self.watches: dict[Hashable, Watch] = {}

    def open(self, caller: Caller, task_id: str, interval: float, core_mhz: float) -> Sequence[Effect]:
        self.watches[caller] = Watch(caller, task_id, interval, core_mhz)
        return self.due(caller)

    def due(self, key: Hashable) -> Sequence[Effect]:
        return [Send(SYSTEM, Measure(key, self.watches[key].task_id))] if key in self.watches else []

    def report(self, measured: Measured, now: float) -> Sequence[Effect]:
        if (watch := self.watches.get(measured.key)) is None:
            return []
        response = pb.TaskStatsResponse(stats=self.sample(watch, measured, now))
        watch.latest = measured, now
        return [watch.caller.reply(response, more=True), SetTimer(watch.caller, watch.interval)]

    def sample(self, watch: Watch, measured: Measured, now: float) -> pb.TaskStats:
        earlier, then = watch.latest or (measured, now)
        user = self.percent(measured.user_seconds - earlier.user_seconds, now - then)
        kernel = self.percent(measured.system_seconds - earlier.system_seconds, now - then)
        cpu = pb.CPUUsage(user_mode=user, system_mode=kernel, percent=user + kernel, measured_fields=_CPU_FIELDS)
        cpu.total_ticks = cpu.percent / 100 * watch.core_mhz
        memory = pb.MemoryUsage(rss=measured.resident_bytes, measured_fields=[pb.MemoryUsage.RSS])
        stats = pb.TaskStats(id=watch.task_id, agg_resource_usage=pb.TaskResourceUsage(cpu=cpu, memory=memory))
        stamp(stats.timestamp, now)
        return stats

    def percent(self, used: float, elapsed: float) -> float:
        return max(0.0, 100 * used / elapsed) if elapsed else 0.0

    def close(self, caller: Caller) -> Sequence[Effect]:
        return [SetTimer(caller, None)] if self.watches.pop(caller, None) else []

    def end(self, task_id: str) -> Sequence[Effect]:
        callers = [watch.caller for watch in self.watches.values() if watch.task_id == task_id]
        return [effect for caller in callers for effect in (*self.close(caller), caller.reply(None))]
