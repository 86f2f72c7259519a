"""The state of one run."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from wireproof_conformance.engine import NotRun, Run, Session
from wireproof_conformance.engine.authoring.preparation import prepared, running_check
from wireproof_conformance.engine.authoring.requirements import Requirement
from wireproof_conformance.prophet.greeting import greet
from wireproof_conformance.prophet.link import CALL_SECONDS, JudgingAdapter, Link
from wireproof_conformance.prophet.options import ProphetOptions
from wireproof_conformance.prophet.probes import Probes
from wireproof_protos.errors import InputError
from wireproof_protos.prophet.adapters import ADAPTERS
from wireproof_protos.prophet.settings import Settings, load_settings

Value = TypeVar("Value")


class ProphetSession(Session):
    def __init__(self, run: Run, selected: Sequence[Requirement]) -> None:
        super().__init__(run)
        assert isinstance(run.options, ProphetOptions)
        self.options = run.options
        self.selected = selected
        self.settings = load_settings(self.options.settings) if self.options.settings else Settings()
        self.link = Link(run, self.options.never_sent)
        self.used = False
        """Whether the server had stores or shards before the run."""
        self.restarted = False
        self._shared: dict[Callable[..., object], Any] = {}
        self._on_the_server: set[Callable[..., object]] = set()

    @property
    def patience(self) -> float:
        """How long the scheduler may take over one step."""
        return max(6.0, 6 * self.settings.resend_interval, self.options.timeout or 0)

    @property
    def event_patience(self) -> float:
        return max(min(CALL_SECONDS, self.patience), self.options.timeout or 0)

    def open(self) -> None:
        super().open()
        if not self.link.unusable:
            probes = Probes(self, self.link)
            probes.require_our_version()
            self._choose_adapter(probes.adapter())
            self.used = self.link.allowance.server_is_used = probes.found_state
            self.run.facts["state"] = "it had stores or shards already" if self.used else "no stores or shards"

    def greet(self) -> None:
        greet(self.link)

    def revive(self) -> None:
        """A server that keeps nothing has forgotten the suite's stores and ids. Only the restart checks judge that."""
        self.link.issued.clear()
        for prepare in self._on_the_server:
            self._shared.pop(prepare, None)
        self.restart()

    def restart(self) -> None:
        self.restarted = True
        super().revive()

    def close(self) -> None:
        for sentence in self.link.missing_requests(self.selected):
            self.run.note(sentence)
        if len(self.link.missing) > 1:
            self.run.note("A check that builds on several missing requests may count for each of them.")
        if self.link.missing:
            self.run.facts["missing requests"] = ", ".join(self.link.missing)

    def shared(self, prepare: Callable[["ProphetSession"], Value], *, on_the_server: bool = False) -> Value:
        """What stands `on_the_server` is prepared anew after the server was lost."""
        if on_the_server:
            self._on_the_server.add(prepare)
        try:
            return prepared(self._shared, prepare, lambda: prepare(self), again_after_a_loss=False)
        except NotRun as blocked:
            if blocked.blocked_by:
                self.link.count_blocked(blocked.blocked_by)
            raise

    def seeded(self, purpose: str) -> Run:
        """The run, with random values that do not depend on which check asks for them."""
        return dataclasses.replace(self.run, requirement_id=purpose)

    @contextlib.contextmanager
    def acting_for(self, requirement_id: str) -> Iterator[None]:
        """For work done ahead of a check's turn, so that what it meets is put down to that check."""
        running, self.run.requirement_id = self.run.requirement_id, requirement_id
        running_check.set(requirement_id)
        try:
            yield
        finally:
            running_check.set(running)
            self.run.requirement_id = running

    def _choose_adapter(self, detected: str | None) -> None:
        given = self.options.adapter
        if given and detected and given != detected:
            raise InputError(
                f"--adapter {given}: the server's metadata is {detected}, and the wrong encoding can end a real "
                "server. Leave the option out."
            )
        name = given or detected or "protobuf"
        self.link.adapter = JudgingAdapter(ADAPTERS[name])
        self.run.facts["adapter"] = name if given or detected else f"{name} (assumed; see --adapter)"
