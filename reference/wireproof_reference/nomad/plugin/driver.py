"""The same plugin as a task driver that the agent lists as healthy. It runs no tasks."""

from collections.abc import Sequence

from google.protobuf.message import Message

from wireproof_protos.nomad.methods import DRIVER_FINGERPRINT, TASK_CONFIG_SCHEMA, TASK_EVENTS
from wireproof_protos.nomad.specs import attr, object_
from wireproof_protos.pb import nomad_base, nomad_driver
from wireproof_protos.pb.nomad_hclspec import Spec
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Call, Reply
from wireproof_reference.core import Effect, Peer, Send
from wireproof_reference.nomad.plugin.core import BASE_METHODS, PluginCore


class DriverCore(PluginCore):
    methods: tuple[Method, ...] = (*BASE_METHODS, TASK_CONFIG_SCHEMA, DRIVER_FINGERPRINT, TASK_EVENTS)

    def serve(self, peer: Peer, call: Call) -> Sequence[Effect]:
        if call.method == TASK_CONFIG_SCHEMA:
            return [Send(peer, Reply(call.id, nomad_driver.TaskConfigSchemaResponse(spec=self.task_schema())))]
        return super().serve(peer, call)

    def info(self) -> nomad_base.PluginInfoResponse:
        info = super().info()
        info.type = nomad_base.DRIVER
        return info

    def task_schema(self) -> Spec | None:
        return object_(command=attr("string", required=True), args=attr("list(string)"))

    def fingerprint(self) -> Message:
        return nomad_driver.FingerprintResponse(health=nomad_driver.FingerprintResponse.HEALTHY)
