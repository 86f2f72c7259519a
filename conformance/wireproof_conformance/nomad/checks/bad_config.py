"""NOM-CFG: SetConfig as no agent sends it."""

import contextlib

import msgpack

from wireproof_conformance.engine import MAY, SHOULD, Failed, Impact, Unsupported, show
from wireproof_conformance.nomad.checks.config import schema_of
from wireproof_conformance.nomad.configuring import NOT_MSGPACK, changed
from wireproof_conformance.nomad.consequences import check, tolerated
from wireproof_conformance.nomad.made_up import WORD
from wireproof_conformance.nomad.session import PluginSession
from wireproof_protos.nomad.config import wire_form
from wireproof_protos.nomad.hcl.types import PRIMITIVES
from wireproof_protos.nomad.hcl.values import Undecided

_UNNOTICED = tolerated("A config that was damaged, or decoded by another schema, would go unnoticed.")


def _expect_refusals(session: PluginSession, configs: dict[str, bytes]) -> None:
    request = session.configuring.accepted.request
    plugin = session.instances.current
    # A configured process may pass over a second config, which the agent never varies.
    plugin = session.instances.fresh() if plugin.accepted else plugin
    for what, packed in configs.items():
        session.run.transcript.start_exchange()
        answer = plugin.set_config(changed(request, msgpack_config=packed))
        if answer.ok or answer.died:
            raise Failed(f"SetConfig with {what}", expected="an error status", received=answer.text)


@check(
    "NOM-CFG-008",
    SHOULD,
    "SetConfig with truncated or malformed msgpack gets an error status (any code).",
    _UNNOTICED,
    impact=Impact.STATEFUL,
)
def test_malformed(session: PluginSession) -> None:
    schema_of(session)
    whole = session.configuring.accepted.request.msgpack_config
    configs = {"the byte c1, which is not MessagePack": NOT_MSGPACK, "a map that ends before its entry": b"\x81"}
    _expect_refusals(session, configs | ({"a config that lacks its last byte": whole[:-1]} if whole[:-1] else {}))


@check(
    "NOM-CFG-009",
    SHOULD,
    "SetConfig with a value that cannot be of the declared type gets an error status.",
    _UNNOTICED,
    impact=Impact.STATEFUL,
)
def test_wrong_types(session: PluginSession) -> None:
    schema, sent = schema_of(session), wire_form(session.configuring.accepted.value)
    configs = {}
    for key, node in schema.children.items() if schema.kind == "object" else ():
        with contextlib.suppress(Undecided):
            declared = node.result_type
            if declared.kind != "any" and node.kind != "literal":
                wrong = [{WORD: 1}] if declared.kind in PRIMITIVES else WORD
                configs[f"{show(wrong)} for {key}, a {declared}"] = msgpack.packb({**sent, key: wrong})
    if not configs:
        raise Unsupported("The schema declares no item of a definite type at its root.")
    _expect_refusals(session, configs)


@check(
    "NOM-CFG-010",
    SHOULD,
    "After a refused SetConfig the plugin still serves, and accepts a valid config.",
    tolerated("Nomad never sends a second config after a refusal, but another host may."),
    impact=Impact.STATEFUL,
    needs=("NOM-CFG-008",),
)
def test_recovers(session: PluginSession) -> None:
    schema_of(session)
    request = session.configuring.accepted.request
    plugin = session.instances.current
    plugin = session.instances.fresh() if plugin.accepted else plugin
    if plugin.set_config(changed(request, msgpack_config=NOT_MSGPACK)).ok:
        raise Unsupported("The plugin refuses no config, not even bytes that are not MessagePack.")
    if not (answer := plugin.set_config(request)).ok:
        raise answer.failure("A valid SetConfig after a refused one")


@check(
    "NOM-CFG-011",
    MAY,
    "The plugin answers a config with unknown keys or trailing bytes, and an API version that it never offered. "
    "It may accept or refuse them.",
    impact=Impact.STATEFUL,
)
def test_leniency(session: PluginSession) -> None:
    config = session.configuring.accepted
    request, sent = config.request, wire_form(config.value)
    oddities = {"an API version that it never offered": changed(request, plugin_api_version="v99.0.0")}
    if isinstance(sent, dict):
        oddities["an unknown key"] = changed(request, msgpack_config=msgpack.packb({**sent, f"{WORD}_unknown": 1}))
        oddities["trailing bytes"] = changed(request, msgpack_config=request.msgpack_config + b"\xc0")
    reactions = []
    for what, odd in oddities.items():
        if (answer := session.configuring.attempt(odd, confirm=False)).died:
            raise Failed(f"SetConfig with {what}", expected="any gRPC status", received=answer.text)
        reactions.append(f"{'accepts' if answer.ok else 'refuses'} {what}")
    session.run.remark = f"The plugin {', '.join(reactions)}."
