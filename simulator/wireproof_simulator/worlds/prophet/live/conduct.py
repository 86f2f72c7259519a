"""The one invariant that only an outside server can break."""

from wireproof_reports.simulation import InvariantResult, ViolationResult
from wireproof_simulator.kernel.findings import MAX_VIOLATIONS
from wireproof_simulator.kernel.simulation import Simulation

CALL_SECONDS = 10.0
"""How long the real client waits for a reply."""


class Conduct:
    def __init__(self, simulation: Simulation) -> None:
        self.slowest_reply = 0.0
        self._simulation = simulation
        self._count = 0
        self._first: list[ViolationResult] = []

    def breach(self, subject: str, message: str) -> None:
        """The run goes on, since the stores' own safety is still worth judging."""
        self._count += 1
        if len(self._first) < MAX_VIOLATIONS:
            now = self._simulation.now
            self._first.append(ViolationResult(time=now, subject=subject, message=message, last_events=[]))

    def result(self, *, cut_short: bool) -> InvariantResult:
        return InvariantResult(
            name="prophet-keeps-up",
            text=f"The server answers each call within {CALL_SECONDS:g} s, and all that it sends can be read.",
            kind="safety",
            world="prophet",
            status="failed" if self._count else "not-run" if cut_short else "passed",
            violation_count=self._count,
            violations=self._first,
        )
