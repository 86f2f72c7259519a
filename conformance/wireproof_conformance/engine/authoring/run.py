"""All that a suite is handed for one run."""

import random
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from wireproof_conformance.engine.authoring.outcomes import Failed, NotRun, Outcome, blocked_by
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.process.memory import MemoryAllowance
from wireproof_conformance.engine.targets import AddressTarget, CommandTarget, NoTarget
from wireproof_conformance.engine.targets.shared import SharedTargets
from wireproof_conformance.engine.transcript import Redactor, Transcript
from wireproof_reports.timeline import Timeline


@dataclass
class Run:
    options: CheckOptions
    target: AddressTarget | CommandTarget | NoTarget
    scratch: Path
    """A private folder that goes when the run ends."""
    transcript: Transcript
    timeout: float
    """The deadline of an ordinary call."""
    shared: SharedTargets = field(default_factory=SharedTargets)
    redactor: Redactor = field(default_factory=Redactor)
    memory: MemoryAllowance = field(default_factory=MemoryAllowance)
    facts: dict[str, str] = field(default_factory=dict)
    """What was learnt about the target, shown beside the verdict."""
    notes: list[str] = field(default_factory=list)
    timelines: list[Timeline] = field(default_factory=list)
    requirement_id: str = ""
    """The running check's."""
    remark: str = ""
    """A check may set this to say more about its pass."""
    charges: dict[str, Failed] = field(default_factory=dict)
    counterexamples: dict[str, JsonValue] = field(default_factory=dict)
    """Of known failures, by requirement. They are tried before anything is generated."""
    revived: set[str] = field(default_factory=set)
    """The requirements whose stored counterexample was tried."""
    lost_during: str | None = None
    """The requirement that lost the target, until the engine has tried to revive it."""

    @property
    def command(self) -> CommandTarget:
        """The target, for a check that launches it."""
        if not isinstance(self.target, CommandTarget):
            raise NotRun("This check has to start the target itself.", option="--exec")
        return self.target

    @property
    def disposable(self) -> bool:
        return self.options.disposable or isinstance(self.target, CommandTarget)

    def deadline(self, allowed: float) -> float:
        """How long to wait where the requirement allows this long: all of it, unless --timeout is less."""
        return min(allowed, self.options.timeout or allowed)

    def random(self, purpose: str = "") -> random.Random:
        """A source that depends on the seed and the running check, so --only repeats the same values."""
        return random.Random(f"{self.options.seed}/{purpose or self.requirement_id}")

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def blame(self, requirement_id: str, failure: Failed) -> Outcome:
        """What to raise for a breach of that requirement. If it is not the running check's, it blocks that check."""
        if requirement_id == self.requirement_id:
            return failure
        self.charge(requirement_id, failure)
        return blocked_by(requirement_id)

    def charge(self, requirement_id: str, failure: Failed) -> None:
        """Fail another requirement, and let the running check go on."""
        if failure.exchange is None:
            failure.exchange = self.transcript.exchange()
        failure.seen_during = self.requirement_id
        self.charges.setdefault(requirement_id, failure)
