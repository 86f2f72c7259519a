"""How long to wait for work whose duration the protocol leaves open."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from threading import Condition

from wireproof_conformance.engine import Run

LEAST_SECONDS = 10.0
MARGIN = 10
QUIET = 0.6
"""How long to watch for something that should not come."""


class Patience:
    """All of --timeout if it was given or the step is new. Otherwise many times what that step took lately."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=3))

    def seconds(self, step: str) -> float:
        if self._run.options.timeout or not self._recent[step]:
            return self._run.timeout
        return min(self._run.timeout, max(LEAST_SECONDS, MARGIN * max(self._recent[step])))

    def wait(self, step: str, changed: Condition, done: Callable[[], object]) -> bool:
        began, limit = time.monotonic(), self.seconds(step)
        with changed:
            while not done():
                if time.monotonic() - began > limit or self._run.target.died():
                    return False
                changed.wait(0.25)
        self._recent[step].append(time.monotonic() - began)
        return True

    def forget(self) -> None:
        """A process that has just started is slow again."""
        self._recent.clear()
