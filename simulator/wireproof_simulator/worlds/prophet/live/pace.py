"""Holds simulated time to the wall clock."""

import time

from wireproof_protos.errors import InputError

MAX_LAG = 10.0
"""Stores report every 10 s, and Prophet gives up on one after 20 s. Any later, and it would judge our delay."""


class Pace:
    def __init__(self) -> None:
        self.worst_lag = 0.0
        self._origin: float | None = None

    def wait_until(self, simulated: float, heartbeats: int) -> None:
        """Raises InputError if that time is long past. `heartbeats` is how many have been sent so far."""
        if self._origin is None:
            self._origin = time.monotonic() - simulated
        lag = time.monotonic() - self._origin - simulated
        self.worst_lag = max(self.worst_lag, lag)
        if lag > MAX_LAG:
            raise InputError(
                f"the simulator cannot keep up with real time: it was {lag:.0f} s behind after {simulated:,.1f} s and "
                f"{heartbeats:,} heartbeats, so the run would say nothing about the server. "
                "Lower prophet.shards or the load, or use a less busy machine."
            )
        time.sleep(max(0.0, -lag))
