"""A machine runs once in a run. Its model names the requirement behind each thing that it expects."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hypothesis.stateful import RuleBasedStateMachine

from wireproof_conformance.engine import Failed, NotRun, TargetLost, run_machine
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.session import ProphetSession

SEQUENCES, STEPS = 12, 16


@dataclass(frozen=True)
class Finding:
    finished: bool
    requirement_id: str = ""
    failure: Failed | None = None


Exploration = Callable[[ProphetSession], Finding]


class Machine(RuleBasedStateMachine):
    def __init__(self, session: ProphetSession, breaches: dict[Failed, str]) -> None:
        super().__init__()
        session.link.allowance.renew()
        self.box = Sandbox(session)
        self._breaches = breaches

    def teardown(self) -> None:
        self.box.close()

    @contextlib.contextmanager
    def under(self, requirement_id: str) -> Iterator[None]:
        """A failure in the block is one of this requirement."""
        try:
            with self.box.session.acting_for(requirement_id):
                yield
        except Failed as failure:
            self._breaches.setdefault(failure, requirement_id)
            raise


def explore(session: ProphetSession, machine: type[Machine]) -> Finding:
    breaches: dict[Failed, str] = {}
    try:
        run_machine(
            session.seeded(machine.__name__), lambda: machine(session, breaches), examples=SEQUENCES, steps=STEPS
        )
    except Failed as failure:
        if isinstance(failure, TargetLost) or failure not in breaches:
            raise
        return Finding(False, breaches[failure], failure)
    except NotRun:
        return Finding(False)
    return Finding(True)


def consult(box: Sandbox, exploration: Exploration) -> None:
    """The end of a check whose own example has passed: fails it if a generated sequence broke its requirement."""
    finding = box.session.shared(exploration)
    if finding.failure and finding.requirement_id == box.run.requirement_id:
        raise finding.failure
    if finding.finished:
        box.run.remark = f"The requirement also held in {SEQUENCES} generated sequences."
