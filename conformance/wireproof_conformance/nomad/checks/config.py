"""NOM-CFG: SetConfig as the agent sends it."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from wireproof_conformance.engine import MAY, MUST, Impact, Inconclusive, Unsupported, for_all, show
from wireproof_conformance.nomad.configuring import changed, refused
from wireproof_conformance.nomad.consequences import ABORT, DEAD_AND_LATE, check
from wireproof_conformance.nomad.encodings import other_encodings
from wireproof_conformance.nomad.made_up import bodies, one_change_each
from wireproof_conformance.nomad.plugin import Answer, Hung
from wireproof_conformance.nomad.session import PluginSession
from wireproof_protos.nomad.config import Body, ConfigError
from wireproof_protos.nomad.hcl.values import Undecided
from wireproof_protos.nomad.schema import Node

STATEFUL = Impact.STATEFUL
MOST_SAMPLES = 150
MOST_LAUNCHES = 20
"""For a plugin that needs a new process for each config."""


def schema_of(session: PluginSession) -> Node:
    if (schema := session.description.sound_schema) is None:
        raise Unsupported("The plugin has no config schema.")
    return schema


@check("NOM-CFG-001", MUST, "SetConfig accepts a valid config as the first call on a process.", ABORT, launches=True)
def test_first_call(session: PluginSession) -> None:
    _ = session.configuring.accepted


@check(
    "NOM-CFG-002",
    MUST,
    "If the plugin has a config schema, SetConfig succeeds with `nomad_config` absent.",
    ABORT,
    impact=STATEFUL,
)
def test_without_nomad_config(session: PluginSession) -> None:
    schema_of(session)
    _ = session.configuring.accepted


@check(
    "NOM-CFG-003",
    MUST,
    "If the plugin has a config schema, a second identical SetConfig succeeds.",
    ABORT,
    impact=STATEFUL,
)
def test_second_call(session: PluginSession) -> None:
    schema_of(session)
    request = session.configuring.accepted.request
    plugin = session.instances.current
    if plugin.accepted != [request]:
        plugin = session.configuring.configured(request)
    with session.instances.completing():
        answer = plugin.set_config(request)
    if not answer.ok:
        raise refused(answer, request, "The same SetConfig a second time")


@check(
    "NOM-CFG-004",
    MUST,
    "SetConfig succeeds with `nomad_config.driver` present, whatever the plugin's type.",
    DEAD_AND_LATE,
    impact=STATEFUL,
)
def test_with_nomad_config(session: PluginSession) -> None:
    _ = session.configuring.service_request


@check(
    "NOM-CFG-005",
    MUST,
    "If the plugin has no config schema, SetConfig accepts a zero-length config.",
    DEAD_AND_LATE,
    impact=STATEFUL,
)
def test_zero_length_config(session: PluginSession) -> None:
    if session.description.schema:
        raise Unsupported("The plugin has a config schema.")
    _ = session.configuring.accepted


@check(
    "NOM-CFG-007",
    MUST,
    "SetConfig accepts the negotiated API version, spelled as in the plugin's PluginInfo.",
    ABORT,
    impact=STATEFUL,
)
def test_own_spelling(session: PluginSession) -> None:
    session.run.remark = f"The plugin accepted {session.configuring.accepted.request.plugin_api_version}."


@dataclass
class _Trials:
    """Further configs that the schema allows."""

    session: PluginSession
    taken: int = 0
    declined: int = 0

    def samples(self) -> list[Body]:
        configuring = self.session.configuring
        schema, base = schema_of(self.session), configuring.accepted.body
        changes = one_change_each(schema, base, kept=configuring.given or {}, huge=self.session.run.options.hazards)
        return list(itertools.islice(changes, MOST_SAMPLES if configuring.rereads else MOST_LAUNCHES))

    def send(self, body: Body) -> Answer | None:
        """None if the agent would not send this config."""
        try:
            config = self.session.configuring.build(body)
        except (ConfigError, Undecided):
            return None
        answer = self.session.configuring.attempt(config.request, confirm=False)
        self.taken += answer.ok
        self.declined += not answer.ok
        if answer.died:
            self.session.run.note("The plugin's process ended on a made-up config. That was counted as a refusal.")
        return answer

    def judge(self, body: Body) -> None:
        if (answer := self.send(body)) is None or answer.ok:
            return
        configuring = self.session.configuring
        config = configuring.build(body)
        for how, packed in other_encodings(config.value):
            if configuring.attempt(changed(config.request, msgpack_config=packed), confirm=False).ok:
                self.session.run.transcript.start_exchange()
                if (answer := configuring.attempt(config.request)).ok:
                    return
                subject = f"SetConfig for the config {show(body):.300}"
                failure = refused(answer, config.request, subject, f"it takes the same config {how}")
                failure.consequence += " That happens once an operator writes such a config."
                raise failure


@contextlib.contextmanager
def _making_up() -> Iterator[None]:
    try:
        yield
    except Undecided as why:
        raise Inconclusive(f"No further config could be worked out: {why}.") from None
    except Hung as hung:
        raise Inconclusive(f"A made-up config got {hung.received}.", option="--config") from None


@check(
    "NOM-CFG-006",
    MUST,
    "SetConfig decodes every encoding that Nomad uses, including nil for unset items and numbers sent as strings.",
    ABORT,
    impact=STATEFUL,
)
def test_encodings(session: PluginSession) -> None:
    trials, configuring = _Trials(session), session.configuring
    with _making_up():
        for body in trials.samples():
            trials.judge(body)
        generated = bodies(schema_of(session), configuring.accepted.body, kept=configuring.given or {})
        for_all(session.run, generated, trials.judge, examples=25 if configuring.rereads else 5)
    session.run.remark = (
        f"The plugin accepted {trials.taken} further configs, and refused {trials.declined} for their values."
    )


@check("NOM-CFG-012", MAY, "The plugin refuses a config that fits its schema, for reasons of its own.", impact=STATEFUL)
def test_own_reasons(session: PluginSession) -> None:
    trials = _Trials(session)
    with _making_up():
        for body in trials.samples():
            if (answer := trials.send(body)) and not answer.ok:
                session.run.remark = f"{show(body):.200} got {answer.text:.200}."
                return
    raise Unsupported(f"The plugin accepted all {trials.taken} further configs.")
