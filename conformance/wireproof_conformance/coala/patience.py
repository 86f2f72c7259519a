"""How long to wait for work whose duration the protocol leaves open."""

import time
from collections.abc import Callable
from threading import Condition

from wireproof_conformance.engine import Run

LEAST_SECONDS = 10.0
MARGIN = 10
QUIET = 0.6
"""How long to watch for something that should not come."""


class Patience:
    """All of --timeout if it was given or the step is new. Otherwise many times what that step has taken."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._longest: dict[str, float] = {}
        self.hopeless: set[str] = set()
        """Steps whose hang has been reported, and is not worth waiting for again."""

    def seconds(self, step: str) -> float:
        if step in self.hopeless:
            return QUIET
        if self._run.options.timeout or step not in self._longest:
            return self._run.timeout
        return min(self._run.timeout, max(LEAST_SECONDS, MARGIN * self._longest[step]))

    def wait(self, step: str, changed: Condition, done: Callable[[], object]) -> bool:
        began, limit = time.monotonic(), self.seconds(step)
        with changed:
            while not done():
                if time.monotonic() - began > limit or self._run.target.died():
                    return False
                changed.wait(0.25)
        self._longest[step] = max(self._longest.get(step, 0.0), time.monotonic() - began)
        return True

    def forget(self) -> None:
        """A process that has just started is slow again."""
        self._longest.clear()
