"""What a hostile or broken server can cost a run, in memory and in time."""

import gc

from wireproof_conformance.engine import Failed, Inconclusive
from wireproof_protos.prophet.intake import MAX_HELD_BYTES, Allowance

SLOW_SECONDS = 1.0
"""A working server answers well within this."""

SLOW_TIMEOUTS = 30
"""A run makes thousands of calls. It ends when the slow ones add up to this many times the timeout."""


class CheckAllowance(Allowance):
    """Shared by all connections, and renewed for each check and each generated sequence."""

    server_is_used = False

    def renew(self) -> None:
        if self.spent > MAX_HELD_BYTES // 8:
            gc.collect()  # It goes by the number of objects, and does not see how large messages are.
        super().renew()

    def refusal(self, what: str) -> Exception:
        if self.server_is_used:
            return Inconclusive(f"The server sent {what}. It is in use, so that may be its own traffic.")
        return Failed("What the server sent", expected="replies, and the events of the suite's requests", received=what)


class Delays:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._total = 0.0

    def add(self, seconds: float) -> None:
        if seconds > SLOW_SECONDS:
            self._total += seconds

    def require_time_left(self) -> None:
        if self._total > (limit := SLOW_TIMEOUTS * self._timeout):
            raise Inconclusive(
                f"The server is too slow to go on: calls of over {SLOW_SECONDS:g} s have taken {limit:g} s in all.",
                option=f"--timeout {2 * self._timeout:g}",
            )
