"""Hands checks a plugin to talk to: the one at an address, or a process that is launched when it is needed."""

import contextlib
from collections.abc import Iterator

from wireproof_conformance.engine import Failed, NotRun, Run, once
from wireproof_conformance.engine.authoring.outcomes import blocked_by
from wireproof_conformance.engine.targets import CommandTarget
from wireproof_conformance.nomad.consequences import ABORT, HANG
from wireproof_conformance.nomad.launcher import Launch, Launcher
from wireproof_conformance.nomad.plugin import Hung, Plugin

RELAUNCHES, CALLS_COMPLETE = "NOM-LIFE-001", "NOM-LIFE-003"


class Instances:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.launchable = isinstance(run.target, CommandTarget)
        self.launcher = Launcher(run)
        self._plugin: Plugin | None = None

    @once
    def first_launch(self) -> Launch:
        launch = self.launcher.launch()
        self._plugin = launch.plugin
        return launch

    @property
    def current(self) -> Plugin:
        """In whatever state earlier checks left it."""
        if self.launchable:
            self.require_handshake()
        plugin = self._plugin
        if plugin and plugin.process and plugin.process.exit_status is not None and not plugin.given_up:
            ending = f"{plugin.process.ending}.{plugin.process.last_words()}"
            self.run.note(f"Between two calls, just before {self.run.requirement_id}, the plugin {ending}")
        # The agent never cancels a stream and then goes on, so a handler may well hold its worker for good.
        spent = plugin and self.launchable and any(method.server_streams for method, _ in plugin.calls)
        return plugin if plugin and plugin.usable and not spent else self.replace()

    def fresh(self) -> Plugin:
        """One that has had no call. At an address there is only the one."""
        plugin = self.current
        return self.replace() if self.launchable and plugin.calls else plugin

    def replace(self) -> Plugin:
        if not self.launchable:
            if self._plugin:
                self._plugin.disconnect()
            self._plugin = Plugin(self.run, self.run.target.address)
            return self._plugin
        self.require_handshake()
        if RELAUNCHES in self.run.charges:
            raise blocked_by(RELAUNCHES)
        launch = self.launcher.launch()
        if launch.plugin is None:
            fault = next(iter(launch.failures.values()))
            subject = f"{fault.subject}, on a later launch"
            failure = Failed(subject, expected=fault.expected, received=fault.received, consequence=ABORT)
            raise self.run.blame(RELAUNCHES, failure)
        self._plugin = launch.plugin
        return launch.plugin

    def require_handshake(self) -> None:
        for requirement_id, failure in self.first_launch.failures.items():
            raise self.run.blame(requirement_id, failure)

    def require_disposable(self) -> None:
        if not self.run.disposable:
            raise NotRun("This check has to configure the plugin.", option="--disposable")

    @contextlib.contextmanager
    def completing(self) -> Iterator[None]:
        """For calls that the agent makes as it starts, where no end to one is the same fault in any check."""
        try:
            yield
        except Hung as hung:
            hung.consequence = HANG
            raise self.run.blame(CALLS_COMPLETE, hung) from None

    def close(self) -> None:
        self.launcher.close()
        if self._plugin:
            self._plugin.disconnect()
