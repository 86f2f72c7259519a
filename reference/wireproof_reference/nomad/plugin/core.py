"""The device plugin as a sans-IO core."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgpack
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from wireproof_protos.nomad import methods
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.nomad.versions import API_VERSION
from wireproof_protos.pb import go_plugin, grpc_health, nomad_base, nomad_device, nomad_structs
from wireproof_protos.pb.nomad_hclspec import Spec
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Call, Cancel, Failure, Reply
from wireproof_reference.core import Close, Disconnected, Effect, Event, Peer, Received, Send, SetTimer, TimerFired
from wireproof_reference.nomad.plugin.callers import Caller
from wireproof_reference.nomad.plugin.settings import SCHEMA, Refusal, Settings, read_settings

PROCESS: Peer = "process"
"""The core closes this peer when its process is to exit."""

BASE_METHODS = (methods.PLUGIN_INFO, methods.CONFIG_SCHEMA, methods.SET_CONFIG, methods.SHUTDOWN, methods.HEALTH)
DEVICES_VARIABLE = "WIREPROOF_VISIBLE_DEVICES"
SHORTEST_INTERVAL = 0.05


@dataclass(frozen=True, slots=True)
class _Poll:
    """The timer of a Stats stream."""

    caller: Caller
    interval: float


def stamp(timestamp: Timestamp, now: float) -> None:
    timestamp.FromMicroseconds(round(now * 1e6))


class PluginCore:
    methods: tuple[Method, ...] = (*BASE_METHODS, methods.DEVICE_FINGERPRINT, methods.RESERVE, methods.DEVICE_STATS)

    def __init__(self) -> None:
        self.settings: Settings | None = None
        self.topology: Topology | None = None
        self.streams: dict[tuple[Peer, int], Method] = {}
        self.reservations: Counter[str] = Counter()
        self.now = 0.0

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        self.now = now
        match event:
            case Received(peer, Call() as call):
                return self.serve(peer, call)
            case Received(peer, Cancel(call_id)):
                self.streams.pop((peer, call_id), None)
            case Disconnected(peer):
                self.streams = {key: method for key, method in self.streams.items() if key[0] != peer}
            case TimerFired(_Poll(caller) as poll) if caller in self.streams:
                return [*self.refresh(), *self.report(poll)]
        return ()

    def serve(self, peer: Peer, call: Call) -> Sequence[Effect]:
        if call.method not in self.methods:
            return [Send(peer, Failure(call.id, "UNIMPLEMENTED"))]
        if call.method.server_streams:
            return self.open_stream(peer, call)
        body: Message
        match call.method:
            case methods.SHUTDOWN:
                return self.shut_down(peer, call)
            case methods.SET_CONFIG:
                return self.set_config(peer, call)
            case methods.RESERVE:
                return [self.reserve(Caller(peer, call.id), call.body.device_ids)]
            case methods.PLUGIN_INFO:
                body = self.info()
            case methods.CONFIG_SCHEMA:
                body = nomad_base.ConfigSchemaResponse(spec=self.schema())
            case _ if call.body.service in ("", methods.HEALTH_SERVICE):
                body = grpc_health.HealthCheckResponse(status=grpc_health.HealthCheckResponse.SERVING)
            case _:
                return [Send(peer, Failure(call.id, "NOT_FOUND", "unknown service"))]
        return [Send(peer, Reply(call.id, body))]

    def info(self) -> nomad_base.PluginInfoResponse:
        return nomad_base.PluginInfoResponse(
            type=nomad_base.DEVICE, plugin_api_versions=[API_VERSION], plugin_version="0.1.0", name="wireproof"
        )

    def schema(self) -> Spec | None:
        return SCHEMA

    def set_config(self, peer: Peer, call: Call) -> Sequence[Effect]:
        try:
            self.configure(call.body)
        except Refusal as refusal:
            return [Send(peer, Failure(call.id, "INVALID_ARGUMENT", str(refusal)))]
        return [Send(peer, Reply(call.id, nomad_base.SetConfigResponse())), *self.refresh()]

    def refresh(self) -> Sequence[Effect]:
        return [effect for stream, method in self.streams.items() for effect in self.publish(*stream, method)]

    def configure(self, request: nomad_base.SetConfigRequest) -> None:
        """Raises Refusal, and then nothing has changed."""
        settings = read_settings(self.unpack(request.msgpack_config))
        self.settings, self.topology = settings, self.read_topology(request.nomad_config.driver)

    def unpack(self, config: bytes) -> Any:
        try:
            return msgpack.unpackb(config)
        except (ValueError, TypeError, msgpack.UnpackException) as error:
            raise Refusal(f"the config is not valid MessagePack: {error or type(error).__name__}") from None

    def read_topology(self, driver: nomad_base.NomadDriverConfig) -> Topology | None:
        try:
            return Topology.from_message(driver.Topology) if driver.HasField("Topology") else None
        except ValueError as error:
            raise Refusal(str(error)) from None

    def open_stream(self, peer: Peer, call: Call) -> Sequence[Effect]:
        if self.settings is None:
            return [Send(peer, Failure(call.id, "FAILED_PRECONDITION", "SetConfig has to come first"))]
        self.streams[peer, call.id] = call.method
        if call.method == methods.DEVICE_STATS:
            return self.report(_Poll(Caller(peer, call.id), self.interval_of(call.body)))
        return self.publish(peer, call.id, call.method)

    def publish(self, peer: Peer, call_id: int, method: Method) -> Sequence[Effect]:
        return [Send(peer, Reply(call_id, self.fingerprint(), more=True))] if method.name == "Fingerprint" else []

    def fingerprint(self) -> Message:
        return nomad_device.FingerprintResponse(device_group=self.groups())

    def groups(self) -> list[nomad_device.DeviceGroup]:
        if self.settings is None:
            return []
        settings, topology = self.settings, self.topology
        nodes = topology.nodes if topology and topology.nodes else (0,)
        ids = [f"node{node}-{number}" for node in nodes for number in range(settings.devices_per_node)]
        bus_ids = dict(zip(ids, settings.bus_ids, strict=False))
        attributes = settings.attributes | ({"usable_mhz": float(topology.usable_compute)} if topology else {})
        group = nomad_device.DeviceGroup(
            vendor=settings.vendor,
            device_type="accelerator",
            device_name=settings.model,
            devices=[
                nomad_device.DetectedDevice(
                    ID=id_,
                    healthy=id_ not in settings.unhealthy,
                    hw_locality=nomad_device.DeviceLocality(pci_bus_id=bus_ids[id_]) if id_ in bus_ids else None,
                )
                for id_ in ids
            ],
            attributes={key: _attribute(value) for key, value in attributes.items()},
        )
        return [group] if ids else []

    def reserve(self, caller: Caller, ids: Sequence[str]) -> Send:
        healthy = {device.ID for group in self.groups() for device in group.devices if device.healthy}
        if unknown := sorted(set(ids) - healthy):
            return caller.fail("NOT_FOUND", f"there is no healthy device {unknown[0]}")
        self.reservations.update(ids)
        reservation = nomad_device.ContainerReservation(envs={DEVICES_VARIABLE: ",".join(ids)})
        return caller.reply(nomad_device.ReserveResponse(container_res=reservation))

    def interval_of(self, request: Any) -> float:
        return max(SHORTEST_INTERVAL, request.collection_interval.ToNanoseconds() / 1e9 or methods.STATS_SECONDS)

    def report(self, poll: _Poll) -> Sequence[Effect]:
        response = nomad_device.StatsResponse(groups=map(self.group_stats, self.groups()))
        return [poll.caller.reply(response, more=True), SetTimer(poll, poll.interval)]

    def group_stats(self, group: nomad_device.DeviceGroup) -> nomad_device.DeviceGroupStats:
        stats = nomad_device.DeviceGroupStats(vendor=group.vendor, type=group.device_type, name=group.device_name)
        for device in group.devices:
            sample = stats.instance_stats[device.ID]
            sample.summary.int_numerator_val.value = self.reservations[device.ID]
            sample.summary.desc = "How often it has been reserved"
            sample.stats.attributes["Reservations"].CopyFrom(sample.summary)
            stamp(sample.timestamp, self.now)
        return stats

    def shut_down(self, peer: Peer, call: Call) -> Sequence[Effect]:
        endings = [Send(watcher, Reply(call_id, None)) for watcher, call_id in self.streams]
        self.streams = {}
        return [*endings, Send(peer, Reply(call.id, go_plugin.Empty())), Close(PROCESS)]


def _attribute(value: str | float) -> nomad_structs.Attribute:
    if isinstance(value, str):
        return nomad_structs.Attribute(string_val=value)
    return nomad_structs.Attribute(float_val=value)
