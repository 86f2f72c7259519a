"""How long a machine's disk takes."""

from dataclasses import dataclass

from wireproof_simulator.kernel.clock import Clock
from wireproof_simulator.kernel.transfers import Lane


@dataclass(frozen=True)
class DiskSpeed:
    rate: float = 500e6
    """Bytes a second, of reading and writing together."""
    latency: float = 0.0005
    """Seconds to make a small write durable."""


class Drive(Lane):
    def __init__(self, clock: Clock, speed: DiskSpeed) -> None:
        super().__init__(clock, speed.rate)
        self._speed = speed
        self._latency = speed.latency

    def slow_down(self, factor: float) -> None:
        """From now on it is this many times slower than when it is sound."""
        self._latency = self._speed.latency * factor
        self.set_rate(self._speed.rate / factor)

    def sync_seconds(self) -> float:
        """Until a small write that begins now is durable."""
        backlog = self.free_at - self._clock.now
        return backlog + self._latency if backlog > 0 else self._latency
