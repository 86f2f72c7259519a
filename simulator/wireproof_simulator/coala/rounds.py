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
    samples: int = 0
    last_upload: float = 0.0
    last_client: str = ""
    last_effort: Effort = field(default_factory=Effort)
    ended: float = 0.0
    accuracy: float | None = None
    loss: float | None = None

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    def parts(self) -> tuple[float, ...]:
        """Its time, divided as the client whose upload came last saw it: effort, then transfers, then waiting."""
        until_upload = self.last_upload - self.began if self.counted else 0.0
        return *self.last_effort, max(0.0, until_upload - sum(self.last_effort)), self.seconds - until_upload
