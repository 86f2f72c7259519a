"""Finds a SetConfig that the plugin takes, and tells a fault of the plugin from its dislike of our values.

A refusal says little by itself. It counts against a plugin when the user vouches for the config, or
when the plugin takes the same values once one thing about the call is other than the agent has it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from wireproof_conformance.engine import Failed, Inconclusive, NotRun, once, show
from wireproof_conformance.nomad.consequences import on_refusal, wants_config
from wireproof_conformance.nomad.description import Description
from wireproof_conformance.nomad.encodings import other_encodings
from wireproof_conformance.nomad.instances import Instances
from wireproof_conformance.nomad.made_up import plainest
from wireproof_conformance.nomad.plugin import Answer, Hung, Plugin
from wireproof_conformance.nomad.topologies import PLAIN
from wireproof_protos.nomad.config import Body, ConfigError, decode_config, pack
from wireproof_protos.nomad.hcl.values import Undecided, Value
from wireproof_protos.nomad.methods import CONFIG_SCHEMA, PLUGIN_INFO, SET_CONFIG
from wireproof_protos.nomad.topology import Topology, nomad_config
from wireproof_protos.nomad.versions import API_VERSION
from wireproof_protos.pb.nomad_base import SetConfigRequest as Request

NOT_MSGPACK = b"\xc1"
"""The one byte that MessagePack never uses."""


def changed(request: Request, **fields: Any) -> Request:
    """A copy with other fields. None clears one."""
    return Request(**{field.name: value for field, value in request.ListFields()} | fields)


def refused(answer: Answer, request: Request, subject: str, although: str = "") -> Failed:
    received = f"{answer.text}, although {although}" if although else answer.text
    return Failed(subject, expected="gRPC status OK", received=received, consequence=on_refusal(request))


@dataclass(frozen=True)
class Config:
    body: Body
    value: Value
    request: Request
    """As the agent first sends it."""
    invented: bool = False
    """It holds values that neither the user nor the schema gave."""


@dataclass(frozen=True)
class _Concession:
    requirement_id: str
    how: str
    request: Request
    introduced: bool = False


class Configuring:
    def __init__(self, instances: Instances, description: Description) -> None:
        self.given: Body | None = None
        """The user's config, once the plugin has been picked from the file."""
        self.answered = False
        """Whether the latest first SetConfig of a process ended, with whatever status."""
        self._instances = instances
        self._description = description
        self._run = instances.run
        self._takes_other_configs = self._takes_other_requests = False

    def build(self, body: Body, *, invented: bool = False) -> Config:
        """Raises ConfigError or Undecided."""
        schema, version = self._description.sound_schema, self._description.api_version
        if schema is None:
            return Config({}, None, Request(plugin_api_version=version, nomad_config=nomad_config(PLAIN)))
        value = decode_config(schema, body)
        return Config(body, value, Request(msgpack_config=pack(value), plugin_api_version=version), invented)

    @once
    def accepted(self) -> Config:
        """A config that a new process takes as its first call."""
        self._instances.require_disposable()
        refusals, answers = [], []
        for config in self._candidates():
            self._run.transcript.start_exchange()
            answer = self._first_call(config, config.request)
            if answer.ok:
                source = "from --config" if self.given is not None else "made up from the schema"
                self._run.facts["config"] = source if config.body else "none"
                return config
            self._explain(config, answer)
            refusals.append(f"{show(config.body):.300} got {answer.text:.300}")
            answers.append(answer)
        raise wants_config(f"The plugin took no config made up from its schema: {'; '.join(refusals)}.", answers)

    def _candidates(self) -> Iterator[Config]:
        schema = self._description.sound_schema
        try:
            if schema is None or self.given is not None:
                yield self.build(self.given or {})
                return
            least = plainest(schema)
            yield self.build(least, invented=bool(least))
        except (ConfigError, Undecided) as why:
            reason = f"No config could be worked out: {str(why).removesuffix('.')}."
            raise (NotRun(reason, option="--config") if self.given is None else Inconclusive(reason)) from None
        try:
            fullest = self.build(plainest(schema, full=True), invented=True)
        except (ConfigError, Undecided):
            return
        if fullest.body != least:
            yield fullest

    def _first_call(self, config: Config, request: Request, *, introduced: bool = False) -> Answer:
        plugin = self._instances.fresh()
        with self._instances.completing():
            for method in (PLUGIN_INFO, CONFIG_SCHEMA) if introduced else ():
                plugin.call(method)
            try:
                self.answered = True
                return plugin.set_config(request)
            except Hung as hung:
                self.answered = False
                if config.invented:
                    raise Inconclusive(f"A made-up config got {hung.received}.", option="--config") from None
                raise

    def _explain(self, config: Config, answer: Answer) -> None:
        """Blames the requirement that a refusal breaks, if it can be shown to break one."""
        subject, exchange = "SetConfig as the agent first sends it", self._run.transcript.exchange()
        has_schema = self._description.schema is not None
        if answer.code == "UNIMPLEMENTED":
            raise self._run.blame("NOM-CFG-001", refused(answer, config.request, subject))
        for concession in self._concessions(config):
            self._run.transcript.start_exchange()
            if self._first_call(config, concession.request, introduced=concession.introduced).ok:
                failure = refused(answer, config.request, subject, f"it takes the same config {concession.how}")
                failure.exchange = [*exchange, *self._run.transcript.exchange()]
                raise self._run.blame(concession.requirement_id, failure)
        if self.given is None and has_schema:
            return
        if not self._instances.launchable:
            raise NotRun(f"SetConfig got {answer.text}, but the plugin may be configured already.", option="--exec")
        failure = refused(answer, config.request, subject)
        failure.exchange = exchange
        raise self._run.blame("NOM-CFG-001" if has_schema else "NOM-CFG-005", failure)

    def _concessions(self, config: Config) -> Iterator[_Concession]:
        request = config.request
        if self._description.schema is None:
            yield _Concession("NOM-CFG-005", "as an empty map", changed(request, msgpack_config=pack({})))
            yield _Concession("NOM-CFG-004", "without nomad_config", changed(request, nomad_config=None))
        if request.plugin_api_version != API_VERSION:
            spelt = changed(request, plugin_api_version=API_VERSION)
            yield _Concession("NOM-CFG-007", f"with the API version spelt {API_VERSION}", spelt)
        if self._description.schema is not None:
            yield _Concession("NOM-CFG-002", "with nomad_config", changed(request, nomad_config=nomad_config(PLAIN)))
        if self._instances.launchable:
            yield _Concession("NOM-CFG-001", "after PluginInfo and ConfigSchema", request, introduced=True)
        for how, packed in other_encodings(config.value):
            yield _Concession("NOM-CFG-006", how, changed(request, msgpack_config=packed))

    def on(self, topology: Topology | None) -> Request:
        """The accepted config, as the service launch sends it on that machine."""
        return changed(self.accepted.request, nomad_config=nomad_config(topology))

    @once
    def service_request(self) -> Request:
        """One with nomad_config that the plugin takes."""
        request = self.on(PLAIN)
        if request == self.accepted.request:
            return request
        answer = self._first_call(self.accepted, request)
        if not answer.ok:
            self._explain_service_refusal(request, answer)
        self._learn(self._instances.current)
        return request

    def _explain_service_refusal(self, request: Request, answer: Answer) -> NoReturn:
        if not self._instances.launchable:
            raise NotRun(f"SetConfig got {answer.text}, but it was not the first.", option="--exec")
        if self.given is None and self.accepted.invented:
            raise wants_config(
                f"With nomad_config, a made-up config got {answer.text}. The plugin may only then act on its values.",
                [answer],
            )
        subject = "SetConfig with nomad_config.driver"
        raise self._run.blame("NOM-CFG-004", refused(answer, request, subject, "it takes the same config without"))

    def configured(self, request: Request) -> Plugin:
        """A plugin that has had this call, which it is known to take, and no other."""
        plugin = self._instances.current
        if plugin.calls != [(SET_CONFIG, request)] or not plugin.accepted:
            plugin = self._instances.fresh()
            if not (answer := plugin.set_config(request)).ok:
                reason = f"A SetConfig that the plugin took before got {answer.text} this time."
                # At an address it is the same process, which need not take another config than its latest.
                raise Inconclusive(reason) if self._instances.launchable else NotRun(reason, option="--exec")
        return plugin

    @once
    def rereads(self) -> bool:
        """Whether a process judges a second config on its merits. If it does, one process can try many."""
        if not self._instances.launchable:
            return True
        plugin = self._instances.current
        plugin = plugin if plugin.accepted else self.configured(self.accepted.request)
        try:
            takes_another = plugin.set_config(self.on(PLAIN.configured(reserved_cpu=100))).ok
            return (
                takes_another and not plugin.set_config(changed(self.accepted.request, msgpack_config=NOT_MSGPACK)).ok
            )
        except Hung:
            return False
        finally:
            self._run.transcript.start_exchange()

    def attempt(self, request: Request, *, confirm: bool = True) -> Answer:
        """How a new process would answer, using an old one where that is as good.

        The agent never sends a process two different requests, so a used one may refuse for that alone.
        Without `confirm`, its refusal is believed once the plugin has been seen to take a change of config.
        """
        plugin = self._instances.current if self.rereads else self._instances.fresh()
        used = bool(plugin.calls)
        answer = plugin.set_config(request)
        self._learn(plugin)
        if answer.ok or not used or (self._takes_other_configs and not confirm):
            return answer
        if self._instances.launchable:
            self._run.transcript.start_exchange()
            return self._instances.fresh().set_config(request)
        if confirm and not self._takes_other_requests:
            raise NotRun(f"SetConfig got {answer.text}, but it was not the first.", option="--exec")
        return answer

    def _learn(self, plugin: Plugin) -> None:
        first, last = plugin.accepted[:1], plugin.accepted[-1:]
        self._takes_other_requests |= first != last
        self._takes_other_configs |= [r.msgpack_config for r in first] != [r.msgpack_config for r in last]
