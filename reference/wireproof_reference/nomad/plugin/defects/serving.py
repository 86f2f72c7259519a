"""Mistakes in calls that never end, streams that do, and the auxiliary services."""

from collections.abc import Sequence

from wireproof_protos.nomad.methods import CONFIG_SCHEMA, HEALTH, SHUTDOWN, STDIO, TASK_EVENTS
from wireproof_protos.pb.nomad_device import DeviceGroup
from wireproof_protos.pb.nomad_structs import Attribute
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Call, Cancel, Reply
from wireproof_reference.core import Effect, Event, Peer, Received, Send
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.defects.registry import core_defect, group_defect
from wireproof_reference.nomad.plugin.driver import DriverCore


@core_defect("schema-call-hangs", "NOM-LIFE-003", slow=True)
class _SchemaHangs(PluginCore):
    """Waits in ConfigSchema for settings that come only later."""

    def serve(self, peer: Peer, call: Call) -> Sequence[Effect]:
        return [] if call.method == CONFIG_SCHEMA and not self.settings else super().serve(peer, call)


@core_defect("shutdown-hangs", "NOM-LIFE-004", slow=True)
class _ShutdownHangs(PluginCore):
    """Waits inside Shutdown for all calls to end, that one included."""

    def shut_down(self, peer: Peer, call: Call) -> Sequence[Effect]:
        return []


@core_defect("no-shutdown", "NOM-LIFE-005")
class _NoShutdown(PluginCore):
    """Leaves the controller service unimplemented."""

    methods = tuple(method for method in PluginCore.methods if method != SHUTDOWN)


@core_defect("forgets-config-on-disconnect", "NOM-LIFE-008")
class _Forgets(PluginCore):
    """Drops its settings when the host's stream goes away."""

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        if isinstance(event, Received) and isinstance(event.message, Cancel):
            self.settings = None
        return super().handle(event, now)


@core_defect("no-health-service", "NOM-LIFE-009")
class _NoHealth(PluginCore):
    """Leaves the health service unimplemented."""

    methods = tuple(method for method in PluginCore.methods if method != HEALTH)


@core_defect("stdio-holds-the-only-worker", "NOM-LIFE-010", slow=True)
class _OneWorker(PluginCore):
    """Serves one call at a time, and the stdio stream is a call that never ends."""

    methods = (*PluginCore.methods, STDIO)

    def serve(self, peer: Peer, call: Call) -> Sequence[Effect]:
        if call.method == STDIO:
            self.streams[peer, call.id] = STDIO
        return [] if STDIO in self.streams.values() else super().serve(peer, call)


class _EndsFingerprint(PluginCore):
    def publish(self, peer: Peer, call_id: int, method: Method) -> Sequence[Effect]:
        sent = super().publish(peer, call_id, method)
        return [*sent, Send(peer, Reply(call_id, None))] if sent else []


@core_defect("fingerprint-ends", "NOM-DEV-001")
class _DeviceFingerprintEnds(_EndsFingerprint):
    """Returns from Fingerprint after the first response."""


@group_defect("no-device-type", "NOM-DEV-002")
def _no_device_type(group: DeviceGroup) -> None:
    """Leaves a group's type unset."""
    group.device_type = ""


@group_defect("unknown-unit", "NOM-DEV-003")
def _unknown_unit(group: DeviceGroup) -> None:
    """Gives a size in bytes, a unit that Nomad lacks."""
    group.attributes["page_size"].CopyFrom(Attribute(int_val=4096, unit="B"))


@core_defect("driver-fingerprint-ends", "NOM-DRV-001")
class _DriverFingerprintEnds(_EndsFingerprint, DriverCore):
    """A driver that returns from Fingerprint after the first response."""


@core_defect("no-task-events", "NOM-DRV-002")
class _NoTaskEvents(DriverCore):
    """A driver that has no events to report, and so leaves TaskEvents unimplemented."""

    methods = tuple(method for method in DriverCore.methods if method != TASK_EVENTS)
