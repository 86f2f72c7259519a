"""The ways a check ends other than by passing.

Any other exception, a failed `assert` included, is a fault in the suite. It makes the check
inconclusive and is never blamed on the target.
"""

from collections.abc import Sequence

from pydantic import JsonValue

from wireproof_conformance.engine.transcript import Entry


class Outcome(Exception):
    lasting = True
    """Whether shared preparation that ends in it would end so for every check."""


class Failed(Outcome):
    """The target broke the requirement. Without `exchange`, the check's own transcript is shown."""

    def __init__(
        self,
        subject: str,
        *,
        expected: str,
        received: str,
        exchange: Sequence[Entry] | None = None,
        consequence: str = "",
    ) -> None:
        super().__init__(f"{subject}: expected {expected}; received {received}.")
        self.subject = subject
        self.expected = expected
        self.received = received
        self.exchange = exchange
        self.consequence = consequence
        self.counterexample: JsonValue = None
        self.seen_during = ""
        """The running check's requirement, if the failure is charged to another."""


class TargetLost(Failed):
    """The target died or stopped answering. The engine revives it, or ends the run."""

    def __init__(self, received: str, exchange: Sequence[Entry] | None = None) -> None:
        super().__init__("The target", expected="it to keep answering", received=received, exchange=exchange)


class NotRun(Outcome):
    """The check lacks something: an `option` that the user can add, or the requirement it is `blocked_by`."""

    def __init__(self, reason: str, *, option: str = "", blocked_by: str = "") -> None:
        super().__init__(reason)
        self.option = option
        self.blocked_by = blocked_by


def blocked_by(requirement_id: str) -> NotRun:
    return NotRun(f"It builds on {requirement_id}, which failed.", blocked_by=requirement_id)


class Inconclusive(Outcome):
    """The check ran and could not decide. `option` would let it."""

    def __init__(self, reason: str, *, option: str = "") -> None:
        super().__init__(reason)
        self.option = option


class Unsupported(Outcome):
    """The target lacks an optional feature, or the requirement does not apply to it."""
