"""What the three suites share: a target that stops working, and laying a failure at the right requirement's door."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import ClassVar

from wireproof_conformance.coala.calls import Caller, Reply
from wireproof_conformance.coala.detection import detect
from wireproof_conformance.coala.listener import Handler, Listener
from wireproof_conformance.coala.options import CoalaOptions
from wireproof_conformance.engine import Failed, NotRun, Run, Session, TargetLost
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.engine.grpc_client import Connection
from wireproof_conformance.engine.targets import CommandTarget
from wireproof_protos.address import Address
from wireproof_protos.coala.dialects import DIALECTS, Dialect
from wireproof_protos.errors import InputError


class CoalaSession(Session):
    role: ClassVar[str]
    ability: ClassVar[str] = "works"
    """What `still_works` tries, in words."""
    most_reply_bytes: ClassVar[int] = 64 * 1024
    """A larger reply ends its call with RESOURCE_EXHAUSTED."""
    caller: Caller

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert isinstance(run.options, CoalaOptions)
        self.resources = ExitStack()
        self.restartable = isinstance(run.target, CommandTarget)
        self.dialects = [DIALECTS[run.options.dialect]] if run.options.dialect else list(DIALECTS.values())
        self.doubted_since = ""
        """The check that may have left the target in a state that would fail the next."""
        self.lost: NotRun | None = None
        """Set once a target that is not ours to restart has stopped working."""

    @property
    def dialect(self) -> Dialect:
        return self.caller.dialect

    @abstractmethod
    def do_ordinary_work(self) -> list[Reply]:
        """Have the target do what it does every day. Returns its answers to the calls that had their effect."""

    @abstractmethod
    def send_undecodable(self) -> Reply:
        """A well-formed request with a payload that is not."""

    @abstractmethod
    def expect_to_serve_after_undecodable(self) -> None:
        """Fails the running check unless ordinary work, which succeeded before such a request, does so after it."""

    def recover(self) -> None:
        """Undo what an earlier check did to the target. Raises NotRun if that cannot be done."""

    @abstractmethod
    def still_works(self) -> bool:
        """Whether it does more than answer."""

    def doubt(self) -> None:
        self.doubted_since = self.doubted_since or self.run.requirement_id

    def in_doubt_since(self) -> str | None:
        return None if self.lost else self.doubted_since or None

    def revive(self) -> None:
        if not self.lost:
            super().revive()
            culprit, self.doubted_since = self.doubted_since, ""
            if not culprit or self.restartable or self.still_works():
                return
            self._give_up(culprit)
        raise InputError(f"{self.lost} Restart it before it is used again.")

    def greet(self) -> None:
        if hasattr(self, "caller"):
            self.caller.connection.close()
        connection = Connection(self.run.target.address)
        try:
            dialect = detect(self.run, connection, self.role, self.dialects)
        finally:
            connection.close()
        self.dialects = [dialect]
        self.caller = Caller(self.run, dialect, self.most_reply_bytes)
        self.run.facts["dialect"] = dialect.name

    def close(self) -> None:
        self.resources.close()
        if hasattr(self, "caller"):
            self.caller.connection.close()

    def listen(
        self, name: str, service: str, handler: Handler, most_bytes: int, address: Address, flag: str, until: ExitStack
    ) -> Address:
        listener = Listener(name, service, lambda: self.dialects, handler, self.run.transcript, most_bytes)
        until.callback(listener.close)
        return listener.listen(address, flag)

    def fill_in(self, placeholder: str, value: object) -> None:
        """Replace a placeholder of this suite's own in --exec."""
        if isinstance(self.run.target, CommandTarget):
            self.run.target.placeholders[placeholder] = value

    def restart(self) -> None:
        try:
            self.revive()
        except InputError:
            # The engine tries once more, and otherwise gives the reason for every later check.
            self.run.lost_during = self.run.requirement_id
            raise

    def lost_since(self, culprit: str) -> NotRun:
        """For a target that answers but no longer works. The engine then fails to revive it, and so fails the gate."""
        self.run.lost_during = culprit
        return self._give_up(culprit)

    def judging(self, requirement_id: str) -> AbstractContextManager[None]:
        """What fails in the block is that requirement's failure."""
        return _on_failure(lambda failure: self.run.blame(requirement_id, failure))

    def trying(self, otherwise: Outcome) -> AbstractContextManager[None]:
        """For a step that no requirement asks of the target: what fails in the block is no failure."""
        return _on_failure(lambda failure: otherwise)

    def _give_up(self, culprit: str) -> NotRun:
        reason = f"The {self.role} no longer {self.ability} since {culprit}, and is not wireproof's to restart."
        self.lost = NotRun(reason, blocked_by=culprit)
        return self.lost


@contextmanager
def _on_failure(instead: Callable[[Failed], Outcome]) -> Iterator[None]:
    try:
        yield
    except TargetLost:
        raise
    except Failed as failure:
        raise instead(failure) from None
