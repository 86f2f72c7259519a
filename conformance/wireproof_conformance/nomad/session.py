"""The state of one run against a plugin."""

import contextlib
from typing import Any

from wireproof_conformance.engine import Failed, Inconclusive, NotRun, Run, Session, Unsupported, once
from wireproof_conformance.engine.grpc_client import GREETING_BYTES, what_answers
from wireproof_conformance.nomad.configuring import Configuring
from wireproof_conformance.nomad.consequences import NO_TASKS
from wireproof_conformance.nomad.description import TASK_SCHEMA_ROOT, Description, read_offered
from wireproof_conformance.nomad.inputs import ConfigFile, TaskFile
from wireproof_conformance.nomad.instances import Instances
from wireproof_conformance.nomad.options import PluginOptions
from wireproof_conformance.nomad.plugin import Answer, Hung, Plugin
from wireproof_conformance.nomad.tasks.bench import Bench
from wireproof_conformance.nomad.tasks.block import TaskBlock
from wireproof_conformance.nomad.tasks.link import DriverLink
from wireproof_conformance.nomad.topologies import PLAIN
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.audit import audit
from wireproof_protos.nomad.config import ConfigError, decode_config
from wireproof_protos.nomad.hcl.values import Undecided
from wireproof_protos.nomad.methods import DEVICE_FINGERPRINT, FINGERPRINT_SECONDS, PLUGIN_INFO, TASK_CONFIG_SCHEMA
from wireproof_protos.nomad.schema import Node
from wireproof_protos.nomad.topology_file import load_topology
from wireproof_protos.pb import nomad_base as pb
from wireproof_protos.pb.nomad_device import DeviceGroup


class PluginSession(Session):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert isinstance(run.options, PluginOptions)
        self._config_file = ConfigFile(run.options.config, run) if run.options.config else None
        self._task_file = TaskFile(run.options.task, run) if run.options.task else None
        self.topology = load_topology(run.options.topology) if run.options.topology else None
        self.evidence: dict[object, Any] = {}
        """What several checks of a device plugin judge."""
        self.instances = Instances(run)
        self.description = Description(self.instances)
        self.configuring = Configuring(self.instances, self.description)
        self.bench = Bench(
            DriverLink(self.instances, self.configuring, self.serving), self.topology or PLAIN, lambda: self.task_block
        )

    def open(self) -> None:
        if not self.instances.launchable:
            super().open()
        # What a started plugin does wrong is remembered for the checks. Only the user's mistakes end the run here.
        with contextlib.suppress(Failed, Inconclusive, NotRun, Undecided):
            if self.instances.launchable:
                self.instances.require_handshake()
            if self._config_file:
                self._take_config(self._config_file)
            if self._task_file:
                if self.description.plugin_type != pb.DRIVER:
                    raise InputError("--task: the plugin is a device plugin, which runs no tasks.")
                _ = self.task_block

    def _take_config(self, file: ConfigFile) -> None:
        block = file.block(lambda: self.description.info.name)
        self.configuring.given = block.data or {}
        schema = self.description.sound_schema
        if schema is None:
            if block.data is not None:
                raise block.error(
                    (), "the plugin has no schema, so the agent refuses any config block. Leave out --config."
                )
            return
        try:
            decode_config(schema, block.data or {})
        except ConfigError as error:
            raise block.error(error.keys, error.problem) from None

    def greet(self) -> None:
        plugin = self.instances.replace()
        knock = plugin.connection.knock(self.run.timeout, most_memory=GREETING_BYTES)
        if knock.code in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            raise InputError(f"{plugin.address} {what_answers(plugin.address)}. A Nomad plugin serves plaintext gRPC.")

    def revive(self) -> None:
        """A plugin of our own is launched again when a check next needs it."""
        if not self.instances.launchable:
            super().revive()
            if not (answer := self.instances.current.call(PLUGIN_INFO)).ok:
                raise InputError(f"PluginInfo got {answer.text}.")

    def close(self) -> None:
        try:
            self.bench.close()
        finally:
            self.instances.close()

    def serving(self) -> Plugin:
        """A plugin as on the agent's service launch."""
        request = self.configuring.service_request
        if self.topology and self.configuring.attempt(own := self.configuring.on(self.topology)).ok:
            request = own
        return self.configuring.configured(request)

    def require_type(self, wanted: int) -> None:
        if self.description.plugin_type != wanted:
            raise Unsupported(
                "The plugin is a device plugin." if wanted == pb.DRIVER else "The plugin is a task driver."
            )

    @once
    def device_groups(self) -> list[DeviceGroup]:
        """Those of the first fingerprint."""
        self.require_type(pb.DEVICE)
        stream = self.serving().open(DEVICE_FINGERPRINT)
        stream.await_message(self.run.deadline(FINGERPRINT_SECONDS))
        if not stream.messages:
            raise Inconclusive("No fingerprint came.")
        if not stream.messages[0].device_group:
            raise Unsupported("The plugin lists no device on this machine.")
        return list(stream.messages[0].device_group)

    @once
    def task_schema(self) -> Node:
        self.require_type(pb.DRIVER)
        try:
            answer = self.instances.current.call(TASK_CONFIG_SCHEMA)
            if not _has_spec(answer):
                # The agent asks only a configured driver.
                answer = self.serving().call(TASK_CONFIG_SCHEMA)
        except Hung as hung:
            hung.consequence = NO_TASKS
            raise self.run.blame("NOM-DRV-003", hung) from None
        if not _has_spec(answer):
            received = "a response with no spec" if answer.ok else answer.text
            raise self.run.blame("NOM-DRV-003", Failed("TaskConfigSchema", expected="a spec", received=received))
        return read_offered(answer.message.spec, TASK_SCHEMA_ROOT)

    @once
    def task_block(self) -> TaskBlock:
        self.description.require_sound(audit(self.task_schema))
        given = self._task_file.block(self.description.info.name) if self._task_file else None
        return TaskBlock(self.run, self.task_schema, given)


def _has_spec(answer: Answer) -> bool:
    return answer.ok and answer.message.HasField("spec")
