"""NOM-DEV and NOM-DRV: the streams that the agent keeps open to a configured plugin."""

from dataclasses import replace

from wireproof_conformance.engine import MUST, Failed, Impact, Inconclusive, NotRun, Unsupported
from wireproof_conformance.nomad.consequences import DEAD, DEAD_AND_LATE, SPINS, check, wants_config
from wireproof_conformance.nomad.plugin import Plugin, Stream
from wireproof_conformance.nomad.session import PluginSession
from wireproof_protos.nomad.devices import UNITS, attribute_faults, missing_names
from wireproof_protos.nomad.methods import DEVICE_FINGERPRINT, DRIVER_FINGERPRINT, FINGERPRINT_SECONDS, TASK_EVENTS
from wireproof_protos.pb import nomad_base as pb
from wireproof_protos.pb.nomad_device import DeviceGroup

WATCH_SECONDS = 1.0


def _expect_first_response(session: PluginSession, stream: Stream) -> None:
    seconds = session.run.deadline(FINGERPRINT_SECONDS)
    stream.await_message(seconds)
    if stream.messages or stream.ending:
        return
    if seconds < FINGERPRINT_SECONDS:
        raise Inconclusive(
            f"No fingerprint came in {seconds:g} s, but the agent waits {FINGERPRINT_SECONDS:g} s.",
            option=f"--timeout {FINGERPRINT_SECONDS:g}",
        )
    if session.configuring.accepted.invented:
        raise Inconclusive("With a made-up config, no fingerprint came.", option="--config")
    expected = f"a first response within {seconds:g} s"
    raise Failed("Fingerprint", expected=expected, received="nothing", consequence=DEAD_AND_LATE)


def _expect_open(session: PluginSession, plugin: Plugin, stream: Stream, name: str) -> None:
    # Each answered call shows that the plugin has had its turn on the processor, however busy the machine is.
    for _ in range(4):
        plugin.connection.knock(session.run.timeout)
        if ending := stream.await_ending(WATCH_SECONDS / 4):
            if ending.code not in ("OK", "UNIMPLEMENTED") and session.configuring.accepted.invented:
                died = plugin.connection.knock(session.run.timeout).code == "UNAVAILABLE"
                reason = f"With a made-up config, {name} ended with {ending.text}."
                raise wants_config(reason, [replace(ending, died=died)])
            raise Failed(f"The {name} stream", expected="it to stay open", received=ending.text)
    session.run.remark = f"The stream was watched for {WATCH_SECONDS:g} s."


@check(
    "NOM-DEV-001",
    MUST,
    "A device plugin sends a first Fingerprint response and keeps the stream open.",
    DEAD,
    impact=Impact.STATEFUL,
)
def test_device_fingerprint(session: PluginSession) -> None:
    session.require_type(pb.DEVICE)
    plugin = session.serving()
    stream = plugin.open(DEVICE_FINGERPRINT)
    _expect_first_response(session, stream)
    if not stream.messages and stream.ending and stream.ending.ok:
        reason = (
            "Fingerprint ended with OK before any response, which is how a plugin says that it has nothing to do here."
        )
        raise NotRun(reason, option="--config")
    _expect_open(session, plugin, stream, "Fingerprint")


@check(
    "NOM-DEV-002",
    MUST,
    "Every group has a vendor, a type and a name, and every device an ID.",
    DEAD,
    impact=Impact.STATEFUL,
    needs=("NOM-DEV-001",),
)
def test_device_names(session: PluginSession) -> None:
    for group in session.device_groups:
        for missing in missing_names(group):
            raise Failed(_title(group), expected="a vendor, a type, a name and device IDs", received=missing)


@check(
    "NOM-DEV-003",
    MUST,
    "Every attribute of a group has a value, and has a unit only if it is a number and Nomad knows the unit.",
    DEAD,
    impact=Impact.STATEFUL,
    needs=("NOM-DEV-001",),
)
def test_device_attributes(session: PluginSession) -> None:
    if not any(group.attributes for group in session.device_groups):
        raise Unsupported("The plugin's devices have no attributes.")
    expected = f"attributes with a value and, on a number, at most one of the units {', '.join(UNITS)}"
    for group in session.device_groups:
        for fault in attribute_faults(group):
            raise Failed(_title(group), expected=expected, received=fault)


def _title(group: DeviceGroup) -> str:
    return f"The group {group.vendor}/{group.device_type}/{group.device_name}"


@check(
    "NOM-DRV-001",
    MUST,
    "A driver sends a first Fingerprint response and keeps the stream open.",
    SPINS,
    impact=Impact.STATEFUL,
)
def test_driver_fingerprint(session: PluginSession) -> None:
    session.require_type(pb.DRIVER)
    plugin = session.serving()
    stream = plugin.open(DRIVER_FINGERPRINT)
    _expect_first_response(session, stream)
    _expect_open(session, plugin, stream, "Fingerprint")


@check("NOM-DRV-002", MUST, "A driver keeps its TaskEvents stream open.", SPINS, impact=Impact.STATEFUL)
def test_task_events(session: PluginSession) -> None:
    session.require_type(pb.DRIVER)
    plugin = session.serving()
    _expect_open(session, plugin, plugin.open(TASK_EVENTS), "TaskEvents")
