"""The plugin loader as a sans-IO core: three launches, and then the plugin's fingerprints.

Processes are started and ended by messages to the launcher, a peer that the driver or a simulation
plays. It answers a Launch with the first line that the process Printed, and says when it has Exited.
A driver's address is durable, since its process outlives a host that is killed, and is then dialled again.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any, TypeVar

from wireproof_protos.nomad import methods
from wireproof_protos.nomad.audit import REJECTED, Finding, Rule, audit
from wireproof_protos.nomad.config import Body, ConfigError, encode_config
from wireproof_protos.nomad.devices import attribute_faults, missing_names
from wireproof_protos.nomad.handshake import EXIT_SECONDS, HOST_ENVIRONMENT, START_SECONDS, Handshake, Part
from wireproof_protos.nomad.hcl.values import Undecided
from wireproof_protos.nomad.schema import Node, read_schema
from wireproof_protos.nomad.topology import Topology, nomad_config
from wireproof_protos.nomad.versions import negotiate, parse_version
from wireproof_protos.pb import nomad_base as pb
from wireproof_protos.pb import nomad_device
from wireproof_protos.pb.nomad_hclspec import Spec
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Call, Cancel, Failure, Reply
from wireproof_reference.core import (
    Close,
    Effect,
    Event,
    Peer,
    Persist,
    Received,
    Send,
    SetTimer,
    Started,
    TimerFired,
    Write,
)

LAUNCHER: Peer = "launcher"
_TIMER = "patience"
_DRIVERS = "driver_addresses"

Result = TypeVar("Result")
Script = Generator[None, Event, Result]
"""A procedure that yields to wait for the next event."""


class Fate(StrEnum):
    """What becomes of an agent with this plugin."""

    OK = "ok"
    ABORT = "abort"
    CRASH = "crash"
    HANG = "hang"
    SKIP = "skip"
    DEAD = "dead"
    UNDECIDED = "undecided"
    """The config rests on an expression that only a real agent evaluates."""


@dataclass(frozen=True, slots=True)
class Launch:
    environment: Mapping[str, str | None]
    """Added to the launcher's own; None removes a variable."""


@dataclass(frozen=True, slots=True)
class Kill:
    """Ends the running process. There is never more than one."""


@dataclass(frozen=True, slots=True)
class Printed:
    line: str


@dataclass(frozen=True, slots=True)
class Exited:
    status: int


@dataclass(frozen=True, slots=True)
class Stop:
    """From any peer: the agent is going down."""


class _Settled(Exception):
    def __init__(self, fate: Fate, reason: str) -> None:
        super().__init__(reason)
        self.fate = fate


class HostCore:
    def __init__(self, topology: Topology, config: Body | None = None, *, call_seconds: float = 30.0) -> None:
        """`config` of None is a plugin block with no config block. A real agent waits for ever on a call."""
        self.fate: Fate | None = None
        self.reason = ""
        self.info: pb.PluginInfoResponse | None = None
        self.fingerprint: Any = None
        """The latest response, while the plugin is OK."""
        self.serving_at: Peer | None = None
        """The address of the process that has sent a fingerprint, for as long as it serves."""
        self.relaunching = False
        """The plugin has crashed, and its fate is open again."""
        self.launches = 0
        self.kills = 0
        self.finished = False
        """No process is left, and none will be started."""
        self._topology = topology
        self._config = config
        self._call_seconds = call_seconds
        self._script = self._run()
        self._effects: list[Effect] = []
        self._plugin: Peer | None = None
        self._alive = self._stopping = self._reattached = False
        self._survivors: Mapping[bytes, bytes] = {}
        self._calls = 0

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        self._alive &= not isinstance(_message(event), Exited)
        self._stopping |= isinstance(_message(event), Stop)
        if isinstance(event, Started):
            self._survivors = dict(event.durable.get(_DRIVERS, {}))
        try:
            next(self._script) if isinstance(event, Started) else self._script.send(event)
        except StopIteration:
            self.finished = True
        effects, self._effects = self._effects, []
        return effects

    def _run(self) -> Script[None]:
        try:
            request, has_schema = yield from self._inspect()
            if has_schema:
                yield from self._launch()
                for _ in range(2):
                    yield from self._need(methods.SET_CONFIG, request)
                yield from self._shut_down()
        except _Settled as settled:
            self._settle(settled.fate, str(settled))
            yield from self._kill()
            return
        service = pb.SetConfigRequest(nomad_config=nomad_config(self._topology))
        service.MergeFrom(request)
        while not self._stopping and (yield from self._serve(service)):
            self.relaunching = True
            self._hang_up()
        try:
            if self._is_driver and self._alive and self.fate is Fate.OK:
                yield from self._call(methods.DRIVER_SHUTDOWN, timeout=methods.DRIVER_SHUTDOWN_SECONDS)
            yield from self._shut_down()
        except _Settled:
            yield from self._kill()

    def _inspect(self) -> Script[tuple[pb.SetConfigRequest, bool]]:
        yield from self._launch()
        self.info = info = yield from self._need(methods.PLUGIN_INFO)
        if info.type not in (pb.DRIVER, pb.DEVICE):
            raise _Settled(Fate.ABORT, f"the plugin type {info.type} is neither driver nor device")
        for text in (info.plugin_version, *(info.plugin_api_versions or [""])):
            if parse_version(text) is None:
                raise _Settled(Fate.ABORT, f"PluginInfo has {text!r} where a version belongs")
        if (version := negotiate(info.plugin_api_versions)) is None:
            yield from self._shut_down()
            raise _Settled(Fate.SKIP, "the plugin has no API version in common with the host")
        schema = yield from self._need(methods.CONFIG_SCHEMA)
        yield from self._shut_down()
        request = pb.SetConfigRequest(msgpack_config=self._encode(schema), plugin_api_version=version)
        return request, schema.HasField("spec")

    def _encode(self, response: pb.ConfigSchemaResponse) -> bytes:
        if not response.HasField("spec"):
            if self._config is not None:
                raise _Settled(Fate.ABORT, "the plugin takes no config, and one is given")
            return b""
        schema, faults = _audited(response.spec.SerializeToString(deterministic=True))
        if faults:
            fault = min(faults, key=lambda finding: REJECTED.index(finding.rule))
            fate = Fate.CRASH if fault.rule is Rule.DEFAULT_CHILDREN else Fate.ABORT
            raise _Settled(fate, f"{fault.node.path} has {fault.problem}")
        try:
            return encode_config(schema, self._config or {})
        except ConfigError as error:
            raise _Settled(Fate.CRASH if error.panics else Fate.ABORT, str(error)) from None
        except Undecided as why:
            raise _Settled(Fate.UNDECIDED, str(why)) from None

    def _serve(self, request: pb.SetConfigRequest) -> Script[bool]:
        """The service launch, until the agent stops. True if a working plugin crashed and is to be replaced."""
        try:
            if not (yield from self._reattach()):
                yield from self._launch()
                yield from self._need(methods.SET_CONFIG, request)
            if self._is_driver:
                yield from self._init()
        except _Settled as settled:
            self._settle(Fate.DEAD, str(settled))
            return False
        stream = self._send(methods.DRIVER_FINGERPRINT if self._is_driver else methods.DEVICE_FINGERPRINT)
        self._effects.append(SetTimer(_TIMER, methods.FINGERPRINT_SECONDS))
        worked = False
        while self._alive and not self._stopping:
            event = yield
            answer = _message(event)
            if isinstance(event, TimerFired):
                self._settle(Fate.DEAD, "no fingerprint came in time")
            elif isinstance(answer, Reply | Failure) and answer.id == stream:
                self._effects.append(SetTimer(_TIMER, None))
                self._take_fingerprint(answer)
                worked |= self.fate is Fate.OK
                # The launcher knows nothing of a process that an earlier host started.
                self._alive &= not (self._reattached and isinstance(answer, Failure))
        self.serving_at = None
        if self._alive and self._plugin:
            self._effects.append(Send(self._plugin, Cancel(stream)))
        elif not self._stopping:
            self._settle(Fate.DEAD, "the plugin exited")
        return worked and not self._stopping

    @property
    def _is_driver(self) -> bool:
        return self.info is not None and self.info.type == pb.DRIVER

    def _reattach(self) -> Script[bool]:
        assert self.info is not None
        address, self._survivors = self._survivors.get(self.info.name.encode()), {}
        if address and self._is_driver:
            self._plugin = address.decode()
            answer = yield from self._call(methods.PLUGIN_INFO)
            self._alive = self._reattached = isinstance(answer, Reply) and answer.body == self.info
            if not self._alive:
                self._hang_up()
        return self._alive

    def _init(self) -> Script[None]:
        assert self.info is not None
        self._effects.append(Persist([Write(_DRIVERS, self.info.name.encode(), str(self._plugin).encode())]))
        answer = yield from self._call(methods.DRIVER_INIT)
        if isinstance(answer, Failure) and answer.code != "UNIMPLEMENTED":
            raise _Settled(Fate.DEAD, f"Init failed: {answer.code} {answer.detail}")

    def _take_fingerprint(self, answer: Reply | Failure) -> None:
        if isinstance(answer, Failure) or not answer.more:
            # A broken connection is the first sign of a crash, which the launcher has yet to report.
            crashed = self.fate is Fate.OK and isinstance(answer, Failure) and answer.code == "UNAVAILABLE"
            self._settle(Fate.DEAD, "the Fingerprint stream ended")
            self.relaunching = crashed
            return
        groups = answer.body.device_group if isinstance(answer.body, nomad_device.FingerprintResponse) else ()
        if faults := [fault for group in groups for fault in (*missing_names(group), *attribute_faults(group))]:
            self._settle(Fate.DEAD, f"a device group has {faults[0]}")
        else:
            self._settle(Fate.OK, "")
            self.fingerprint, self.serving_at = answer.body, self._plugin

    def _settle(self, fate: Fate, reason: str) -> None:
        self.fate, self.reason, self.fingerprint = fate, reason, None
        self.serving_at, self.relaunching = None, False

    def _launch(self) -> Script[None]:
        self.launches += 1
        self._alive, self._reattached = True, False
        self._effects.append(Send(LAUNCHER, Launch(HOST_ENVIRONMENT)))
        printed = yield from self._wait(lambda message: isinstance(message, Printed | Exited), START_SECONDS)
        if not isinstance(printed, Printed):
            raise _Settled(Fate.ABORT, "the plugin printed no handshake")
        handshake = Handshake.parse(printed.line)
        if faults := handshake.faults:
            fate = Fate.CRASH if faults == [Part.CERTIFICATE] and handshake.has_certificate else Fate.ABORT
            raise _Settled(fate, f"the handshake needs {faults[0].value}")
        self._plugin = str(handshake.address)

    def _need(self, method: Method, body: object = None) -> Script[Any]:
        answer = yield from self._call(method, body)
        if isinstance(answer, Failure):
            raise _Settled(Fate.ABORT, f"{method.name} failed: {answer.code} {answer.detail}")
        return answer.body

    def _call(self, method: Method, body: object = None, timeout: float | None = None) -> Script[Reply | Failure]:
        call_id = self._send(method, body, timeout)
        answer: Reply | Failure | None = yield from self._wait(
            lambda message: isinstance(message, Reply | Failure) and message.id == call_id, self._call_seconds
        )
        if answer is None:
            raise _Settled(Fate.HANG, f"{method.name} did not end")
        return answer

    def _send(self, method: Method, body: object = None, timeout: float | None = None) -> int:
        assert self._plugin is not None
        self._calls += 1
        self._effects.append(
            Send(self._plugin, Call(self._calls, method, method.request() if body is None else body, timeout))
        )
        return self._calls

    def _shut_down(self) -> Script[None]:
        if self._alive and self._plugin:
            # Whatever the status: a Go plugin stops its server before it can reply.
            yield from self._call(methods.SHUTDOWN)
            self._hang_up()
        self._alive &= not self._reattached
        if self._alive:
            yield from self._wait(lambda message: isinstance(message, Exited), EXIT_SECONDS)
        yield from self._kill()

    def _kill(self) -> Script[None]:
        self._hang_up()
        if self._alive and not self._reattached:
            self.kills += 1
            self._effects.append(Send(LAUNCHER, Kill()))
            yield from self._wait(lambda message: isinstance(message, Exited), None)

    def _hang_up(self) -> None:
        if self._plugin:
            self._effects.append(Close(self._plugin))
            self._plugin = None

    def _wait(self, wanted: Callable[[object], bool], seconds: float | None) -> Script[Any]:
        """The first wanted message, or None when the time is up."""
        self._effects.append(SetTimer(_TIMER, seconds))
        while not isinstance(event := (yield), TimerFired):
            if wanted(_message(event)):
                self._effects.append(SetTimer(_TIMER, None))
                return _message(event)
        return None


@lru_cache(maxsize=16)
def _audited(spec: bytes) -> tuple[Node, list[Finding]]:
    """Every machine of a simulation has the same plugins."""
    schema = read_schema(Spec.FromString(spec))
    return schema, [finding for finding in audit(schema) if finding.broken and finding.rule in REJECTED]


def _message(event: Event) -> object:
    return event.message if isinstance(event, Received) else None
