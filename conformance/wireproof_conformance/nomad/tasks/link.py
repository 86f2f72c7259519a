"""The connection to a driver that is ready for tasks, and whose fault it is when a call on it dies or hangs."""

import contextlib
from collections.abc import Callable

from google.protobuf.message import Message

from wireproof_conformance.engine import Failed, NotRun, TargetLost, once
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.engine.grpc_client import PendingCall
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.nomad.configuring import Configuring
from wireproof_conformance.nomad.instances import Instances
from wireproof_conformance.nomad.plugin import Answer, Hung, Plugin, Stream
from wireproof_conformance.nomad.tasks.consequences import DRIVER_DIES, NEVER_STARTS, NEVER_STOPS
from wireproof_protos.nomad import methods
from wireproof_protos.pb import nomad_driver as pb
from wireproof_protos.rpc import Method

CAPABLE, STARTS, SURVIVES, DESTROYS, INITS = (f"NOM-TASK-{number:03}" for number in (1, 3, 6, 22, 38))
HEALTH_SECONDS = 3.0
"""For a driver whose first fingerprint comes before it has found its daemon."""

_HANGS = {
    methods.CAPABILITIES: (CAPABLE, NEVER_STARTS),
    methods.DESTROY_TASK: (DESTROYS, NEVER_STOPS),
}


class DriverLink:
    def __init__(self, instances: Instances, configuring: Configuring, serving: Callable[[], Plugin]) -> None:
        self.run = instances.run
        self.configuring = configuring
        self.launchable = instances.launchable
        self.current: Plugin | None = None
        self.first_init = Answer("UNIMPLEMENTED", "")
        self._instances = instances
        self._serving = serving
        self._fingerprints: Stream | None = None
        self._events: list[Stream] = []

    @property
    def plugin(self) -> Plugin:
        assert self.current is not None, "a check begins with `attach`"
        return self.current

    @property
    def events(self) -> list[pb.DriverTaskEvent]:
        return [event for stream in self._events for event in stream.messages]

    def attach(self) -> None:
        """As the agent leaves it after the service launch. One that still works is kept."""
        if self.current and self.current.usable:
            return
        if self.current and not self.current.given_up:
            self.run.charge(SURVIVES, self._death("The driver, some time after a call", self._last_words()))
        self.current = None
        self.current = self._serving()
        self._open()

    def reattach(self) -> None:
        """As an agent does that was killed: every call is cut off, and the same process gets no SetConfig."""
        self.plugin.reconnect()
        self._open()

    def replace(self, *, gracefully: bool = False) -> None:
        """The process ends, and another takes its place."""
        self._instances.launcher.end_alone(gracefully=gracefully)
        self.attach()

    def _open(self) -> None:
        # Drivers that are written for Nomad 2.0.4 may not work without it. Older agents do not send it.
        try:
            self.first_init = self.plugin.call(methods.DRIVER_INIT)
        except Hung as hung:
            raise self.run.blame(INITS, hung) from None
        if self.first_init.died:
            raise self.run.blame(INITS, self.first_init.failure("Init"))
        self._fingerprints = self.plugin.open(methods.DRIVER_FINGERPRINT)
        self._events.append(self.plugin.open(methods.TASK_EVENTS))
        self._fingerprints.await_message(self.run.deadline(methods.FINGERPRINT_SECONDS))

    @once
    def trouble(self) -> str:
        """Why the agent would give it no task here. Empty if it is healthy."""
        stream = self._fingerprints
        assert stream is not None
        if wait_for(lambda: stream.latest and stream.latest.health == pb.FingerprintResponse.HEALTHY, HEALTH_SECONDS):
            return ""
        if stream.latest is None:
            return "The driver sent no fingerprint."
        health = "undetected" if stream.latest.health == pb.FingerprintResponse.UNDETECTED else "unhealthy"
        return (
            f"The driver is {health} here: "
            f"{stream.latest.health_description.removesuffix('.') or 'it gives no reason':.300}."
        )

    def require_health(self) -> None:
        if self.trouble:
            raise NotRun(f"The agent would give it no task. {self.trouble}", option="--config")

    @once
    def capabilities(self) -> pb.CapabilitiesResponse:
        if not (answer := self.call(methods.CAPABILITIES, pb.CapabilitiesRequest())).ok:
            self.require_health()
            raise self.run.blame(CAPABLE, answer.failure("Capabilities", NEVER_STARTS))
        response: pb.CapabilitiesResponse = answer.message
        return response

    def call(self, method: Method, request: Message, *, usual: bool = True) -> Answer:
        """A request that no agent sends is not `usual`, and a death on it is the running check's own failure."""
        try:
            answer = self.plugin.call(method, request)
        except Hung as hung:
            requirement_id, hung.consequence = _HANGS.get(method, ("", "")) if usual else ("", "")
            raise self.run.blame(requirement_id or self.run.requirement_id, hung) from None
        except TargetLost as lost:
            if usual and self.run.requirement_id != SURVIVES:
                self.run.charge(SURVIVES, self._death(method.name, lost.received))
                self.run.lost_during = SURVIVES
                raise NotRun(f"The driver was lost to {SURVIVES}.", blocked_by=SURVIVES) from None
            raise
        return self._survived(method, answer, usual=usual)

    def outcome(self, method: Method, pending: PendingCall) -> Answer:
        """Of a call that was left open and has ended."""
        return self._survived(method, self.plugin.settle(method, pending.response()))

    def require_life(self) -> None:
        """Before a check blames the driver for silence, or for the end of a stream."""
        self.call(methods.PLUGIN_INFO, methods.PLUGIN_INFO.request())

    def quietly(self, method: Method, request: Message, seconds: float) -> None:
        """For tidying up, when no answer can change a verdict any more."""
        if self.current and self.current.usable:
            self.current.connection.begin(method.path, request.SerializeToString(), seconds).response()

    def revived(self) -> bool:
        """Whether it has a new process, in place of one that died or hung."""
        if self.current is None or self.current.usable:
            return False
        with contextlib.suppress(Outcome):
            self.attach()
            return True
        return False

    def _survived(self, method: Method, answer: Answer, *, usual: bool = True) -> Answer:
        if not answer.died:
            return answer
        latest = [called.name for called, _ in self.plugin.calls if called != methods.PLUGIN_INFO][-1:]
        subject = f"The driver after {latest[0]}" if method == methods.PLUGIN_INFO and latest else method.name
        raise self.run.blame(SURVIVES if usual else self.run.requirement_id, self._death(subject, answer.text))

    def _last_words(self) -> str:
        process = self.plugin.process
        return f"its process {process.ending}.{process.last_words()}".removesuffix(".") if process else "it is gone"

    def _death(self, subject: str, received: str) -> Failed:
        return Failed(
            subject, expected="the driver's process to keep running", received=received, consequence=DRIVER_DIES
        )
