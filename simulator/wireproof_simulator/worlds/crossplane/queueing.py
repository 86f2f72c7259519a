"""A controller's work queue, and the circuit breaker in front of it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.crossplane.api import Composite

FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 30.0

BREAKER_TOKENS = 100
BREAKER_REFILL = 1.0
BREAKER_OPEN_SECONDS = 300.0
BREAKER_TRICKLE_SECONDS = 30.0


class WorkQueue:
    """It holds a composite once at most. One that is added during its reconcile gets one more afterwards."""

    def __init__(
        self, simulation: Simulation, machine: Machine, workers: int, work: Callable[[Composite, float], None]
    ) -> None:
        """`work` is also told how long the composite waited. It must lead to `done`, and not at once."""
        self.waiting: deque[tuple[Composite, float]] = deque()
        self.busy = 0
        self.deepest = 0
        self._simulation = simulation
        self._machine = machine
        self._workers = workers
        self._work = work
        self._dirty: set[Composite] = set()
        self._processing: set[Composite] = set()
        self._due: dict[Composite, float] = {}
        self._backoffs: dict[Composite, float] = {}

    def add(self, composite: Composite) -> None:
        if composite not in self._dirty:
            self._dirty.add(composite)
            if composite not in self._processing:
                self.waiting.append((composite, self._simulation.now))
                self._hand_out()

    def add_after(self, composite: Composite, seconds: float) -> None:
        """Of two such requests the earlier one counts."""
        due = self._simulation.now + seconds
        if composite not in self._due or due < self._due[composite]:
            self._due[composite] = due
            self._machine.at(due, self._add_if_due, composite, due)

    def back_off(self, composite: Composite) -> None:
        seconds = self._backoffs.get(composite, FIRST_BACKOFF)
        self._backoffs[composite] = min(2 * seconds, LONGEST_BACKOFF)
        self.add_after(composite, seconds)

    def reset_backoff(self, composite: Composite) -> None:
        self._backoffs.pop(composite, None)

    def done(self, composite: Composite) -> None:
        self.busy -= 1
        self._processing.discard(composite)
        if composite in self._dirty:
            self.waiting.append((composite, self._simulation.now))
        self._hand_out()

    def _add_if_due(self, composite: Composite, due: float) -> None:
        if self._due.get(composite) == due:
            del self._due[composite]
            self.add(composite)

    def _hand_out(self) -> None:
        while self.waiting and self.busy < self._workers:
            composite, since = self.waiting.popleft()
            self.busy += 1
            self._dirty.discard(composite)
            self._processing.add(composite)
            self._work(composite, self._simulation.now - since)
        self.deepest = max(self.deepest, len(self.waiting))


@dataclass(slots=True)
class Breaker:
    """Limits the watch events of one composite."""

    tokens: float = BREAKER_TOKENS
    filled_at: float = 0.0
    open_until: float = 0.0
    passed_at: float = 0.0

    def is_open(self, now: float) -> bool:
        return now < self.open_until

    def lets_through(self, now: float) -> bool:
        if self.is_open(now):
            if now - self.passed_at < BREAKER_TRICKLE_SECONDS:
                return False
        else:
            self.tokens = min(BREAKER_TOKENS, self.tokens + (now - self.filled_at) * BREAKER_REFILL)
            self.filled_at = now
            if self.tokens < 1:
                self.open_until = now + BREAKER_OPEN_SECONDS
                return False
            self.tokens -= 1
        self.passed_at = now
        return True
