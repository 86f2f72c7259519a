"""What the server knows of a run, of its current round, and of the phase that awaits uploads."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from wireproof_protos.coala.models import Model
from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.server.aggregation import Aggregator
from wireproof_reference.coala.unary import Caller


@dataclass(frozen=True, slots=True)
class Member:
    client_id: str
    address: str
    index: int


@dataclass(eq=False)
class Phase:
    """Training or testing on some clients.

    An operation does not tell a client its roster id, and real clients upload under the name of their
    data. So uploads cannot be matched to members: the phase counts distinct names.
    """

    operation: pb.OperationType.ValueType
    clients: list[Member]
    began: float
    unsent: deque[Member] = field(default_factory=deque)
    sending: int = 0
    distribute_time: float = 0.0
    """Until the last operation was answered."""
    uploads: dict[str, int] = field(default_factory=dict)
    """The data size of each upload that counts, by the name that it came under."""
    dropped: list[str] = field(default_factory=list)
    """For each client that did not take its operation, why not."""

    @property
    def training(self) -> bool:
        return self.operation == pb.OP_TYPE_TRAIN

    @property
    def outstanding(self) -> int:
        return len(self.clients) - len(self.dropped) - len(self.uploads)


@dataclass(eq=False)
class Round:
    id: int
    began: float
    training: Phase | None = None
    testing: Phase | None = None
    aggregator: Aggregator | None = None
    results: list[tuple[Mapping[str, float], int]] = field(default_factory=list)
    """The metrics and data size of each client's test."""
    test_metrics: dict[str, float] = field(default_factory=dict)
    client_metrics: dict[str, pb.ClientMetric] = field(default_factory=dict)
    train_time: float = 0.0
    test_time: float = 0.0
    problems: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Run:
    task_id: str
    caller: Caller
    roster: list[Member]
    model: Model
    round: Round
    phase: Phase | None = None
    stopping: bool = False
    empty_rounds: int = 0
    contacted: dict[str, None] = field(default_factory=dict)
