"""What happened in each round, as seen from outside the server."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Effort(NamedTuple):
    """The seconds between a client's getting a model and its sending one."""

    training: float = 0.0
    """What its cores would need if they shared a NUMA node."""
    remote_memory: float = 0.0
    lagging: float = 0.0
    """As a straggler, or by holding its upload back."""


@dataclass(eq=False)
class RoundRecord:
    task_id: str
    round_id: int
    """As on the wire, where each start of the server counts from 0."""
    began: float
    selected: int = 0
    counted: int = 0
    refused: int = 0
    """Uploads that came during it, whichever round they were made for."""
    problem: str = ""
    """What to tell the user if no upload counted."""
    samples: int = 0
    last_upload: float = 0.0
    slowest: str = ""
    """The client whose upload would have come last if no task's cores spanned NUMA nodes."""
    slowest_effort: Effort = field(default_factory=Effort)
    slowest_upload: float = 0.0
    """When it would have come."""
    ended: float = 0.0
    accuracy: float | None = None
    loss: float | None = None

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    @property
    def numa_seconds(self) -> float:
        """How much sooner it would have ended without NUMA distances: not at all, if it went on waiting anyway."""
        return self.ended - self.slowest_upload if self.counted and self.ended == self.last_upload else 0.0

    def count(self, client: str, samples: int, effort: Effort, now: float) -> None:
        self.counted += 1
        self.samples += samples
        self.last_upload = now
        if (whole := sum(effort)) > now - self.began:  # In buffered rounds, it began in an earlier one.
            effort = Effort(*(part * (now - self.began) / whole for part in effort))
        if now - effort.remote_memory >= self.slowest_upload:
            self.slowest, self.slowest_effort, self.slowest_upload = client, effort, now - effort.remote_memory

    def parts(self) -> tuple[float, ...]:
        """Its time as training, NUMA distances, lagging, transfers and waiting."""
        training, _, lagging = self.slowest_effort
        until_upload = self.slowest_upload - self.began if self.counted else 0.0
        transfers = max(0.0, until_upload - training - lagging)
        return (
            training,
            self.numa_seconds,
            lagging,
            transfers,
            max(0.0, self.seconds - until_upload - self.numa_seconds),
        )
