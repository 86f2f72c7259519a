"""A whole client agent as one sans-IO core: a loader for the driver, one for a device plugin, and the task runner."""

from collections.abc import Iterator, Sequence

from wireproof_protos.pb.nomad_driver import FingerprintResponse
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.core import Effect, Event, Peer, Received, Send, SetTimer, Started, TimerFired
from wireproof_reference.nomad.host.core import LAUNCHER, Fate, HostCore, Stop
from wireproof_reference.nomad.host.runner import DEVICES, DRIVER, DriverChanged, TaskRunner

_RUNNER = "runner"


def launcher_of(role: str) -> Peer:
    """Each plugin has a launcher of its own. A role is DRIVER or DEVICES."""
    return f"{LAUNCHER} of {role}"


class AgentCore:
    def __init__(self, runner: TaskRunner, driver: HostCore, devices: HostCore | None = None) -> None:
        self.runner = runner
        self.loaders = {DRIVER: driver, **({DEVICES: devices} if devices else {})}
        self.ready = False
        """It runs tasks: its driver is healthy, and no device plugin has kept it from starting."""
        self._roles = {launcher_of(role): role for role in self.loaders}

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        match event:
            case Received(_, Reply() | Failure() as answer) if answer.id < 0:
                return list(self._run(event, now))
            case Received(peer, _) if peer in self._roles:
                return [*self._load(self._roles[peer], event, now), *self._review(now)]
            case TimerFired((str(role), key)) if role in self.loaders:
                return [*self._load(role, TimerFired(key), now), *self._review(now)]
            case TimerFired((_, key)):
                return list(self._run(TimerFired(key), now))
            case Started() | Received(_, Stop()):
                loading = [effect for role in self.loaders for effect in self._load(role, event, now)]
                return [*self._run(event, now), *loading, *self._review(now)]
        return list(self._run(event, now))

    def _load(self, role: str, event: Event, now: float) -> Iterator[Effect]:
        for effect in self.loaders[role].handle(event, now):
            if isinstance(effect, SetTimer):
                yield SetTimer((role, effect.key), effect.seconds)
            elif isinstance(effect, Send) and effect.peer == LAUNCHER:
                yield Send(launcher_of(role), effect.message)
            else:
                if isinstance(effect, Send):
                    self._roles[effect.peer] = role
                yield effect

    def _review(self, now: float) -> Iterator[Effect]:
        driver = self.loaders[DRIVER]
        healthy = getattr(driver.fingerprint, "health", None) == FingerprintResponse.HEALTHY
        settled = all(loader.fate in (Fate.OK, Fate.SKIP, Fate.DEAD) for loader in self.loaders.values())
        # Health decides only whether tasks are placed. Those that run are not given up for it.
        if (ready := bool(driver.serving_at and (self.ready or (healthy and settled)))) != self.ready:
            self.ready = ready
            yield from self._run(Received(DRIVER, DriverChanged(ready)), now)

    def _run(self, event: Event, now: float) -> Iterator[Effect]:
        for effect in self.runner.handle(event, now):
            if isinstance(effect, SetTimer):
                yield SetTimer((_RUNNER, effect.key), effect.seconds)
            elif not isinstance(effect, Send) or effect.peer not in (DRIVER, DEVICES):
                yield effect
            elif (loader := self.loaders.get(effect.peer)) and loader.serving_at:
                yield Send(loader.serving_at, effect.message)
            elif isinstance(effect.message, Call):
                missing = Failure(effect.message.id, "NOT_FOUND", "no such plugin is loaded")
                yield from self._run(Received(effect.peer, missing), now)
