"""The state of one run against a plugin."""

import contextlib

from wireproof_conformance.engine import Failed, Inconclusive, NotRun, Run, Session, Unsupported, once
from wireproof_conformance.engine.grpc_client import GREETING_BYTES, what_answers
from wireproof_conformance.nomad.configuring import Configuring
from wireproof_conformance.nomad.consequences import NO_TASKS
from wireproof_conformance.nomad.description import TASK_SCHEMA_ROOT, Description, read_offered
from wireproof_conformance.nomad.instances import Instances
from wireproof_conformance.nomad.options import PluginOptions
from wireproof_conformance.nomad.plugin import Answer, Hung, Plugin
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.config import ConfigError, decode_config
from wireproof_protos.nomad.hcl.values import Undecided
from wireproof_protos.nomad.methods import DEVICE_FINGERPRINT, FINGERPRINT_SECONDS, PLUGIN_INFO, TASK_CONFIG_SCHEMA
from wireproof_protos.nomad.schema import Node
from wireproof_protos.nomad.topology_file import load_topology
from wireproof_protos.pb import nomad_base as pb
from wireproof_protos.pb.nomad_device import DeviceGroup
from wireproof_protos.plumbing.documents import Document, read_documents

_CONFIG_FORM = "the content of the plugin's config block as one YAML or JSON mapping, such as `log_level: info`"


def _read_config(options: PluginOptions) -> Document | None:
    if options.config is None:
        return None
    if options.config.suffix in (".hcl", ".nomad"):
        raise InputError(f"{options.config}: HCL files are not read. Write {_CONFIG_FORM}.")
    documents = read_documents(options.config)
    if len(documents) != 1 or not isinstance(documents[0].data, dict):
        raise InputError(f"{options.config}: expected {_CONFIG_FORM}. For an empty block, write {{}}.")
    return documents[0]


class PluginSession(Session):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert isinstance(run.options, PluginOptions)
        self._config_file = _read_config(run.options)
        self.topology = load_topology(run.options.topology) if run.options.topology else None
        self.instances = Instances(run)
        self.description = Description(self.instances)
        given = self._config_file.data if self._config_file else None
        self.configuring = Configuring(self.instances, self.description, given)

    def open(self) -> None:
        if not self.instances.launchable:
            super().open()
        # What a started plugin does wrong is remembered for the checks. Only the user's mistakes end the run here.
        with contextlib.suppress(Failed, Inconclusive, NotRun, Undecided):
            if self.instances.launchable:
                self.instances.require_handshake()
            if self._config_file:
                self._vet(self._config_file)

    def _vet(self, file: Document) -> None:
        schema = self.description.sound_schema
        if schema is None:
            raise file.error((), "the plugin has no schema, so the agent refuses any config block. Leave out --config.")
        try:
            decode_config(schema, file.data)
        except ConfigError as error:
            raise file.error(error.keys, error.problem) from None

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
        self.instances.close()

    def serving(self) -> Plugin:
        """A plugin as on the agent's service launch."""
        request = self.configuring.service_request
        if self.topology and self.configuring.attempt(own := self.configuring.on(self.topology)).ok:
            request = own
        return self.configuring.configured(request)

    def require_type(self, wanted: int) -> None:
        if self.description.plugin_type != wanted:
            raise Unsupported("It is a device plugin." if wanted == pb.DRIVER else "It is a task driver.")

    @once
    def device_groups(self) -> list[DeviceGroup]:
        """Those of the first fingerprint."""
        self.require_type(pb.DEVICE)
        stream = self.serving().open(DEVICE_FINGERPRINT)
        stream.await_message(self.run.deadline(FINGERPRINT_SECONDS))
        if not stream.messages:
            raise Inconclusive("No fingerprint came.")
        if not stream.messages[0].device_group:
            raise Unsupported("It lists no device on this machine.")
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


def _has_spec(answer: Answer) -> bool:
    return answer.ok and answer.message.HasField("spec")
