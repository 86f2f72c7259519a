"""NOM-DEV: a device plugin after its first fingerprint."""

from collections import Counter
from dataclasses import dataclass, replace

from wireproof_conformance.engine import MUST, SHOULD, Failed, Impact, Unsupported, expect, show
from wireproof_conformance.engine.authoring.preparation import prepared
from wireproof_conformance.nomad.consequences import (
    DEAD,
    DEVICE_STATS_LOST,
    DEVICE_STATS_UNUSABLE,
    DEVICES_VANISH,
    FEWER_DEVICES,
    PANIC,
    check,
    wants_config,
)
from wireproof_conformance.nomad.numbers import not_finite
from wireproof_conformance.nomad.plugin import Answer
from wireproof_conformance.nomad.session import PluginSession
from wireproof_conformance.nomad.tasks.consequences import NEVER_STARTS
from wireproof_protos.nomad.devices import attribute_faults, missing_names
from wireproof_protos.nomad.methods import DEVICE_FINGERPRINT, DEVICE_STATS, FINGERPRINT_SECONDS, RESERVE, STATS_SECONDS
from wireproof_protos.pb import nomad_device as pb

WATCH_SECONDS = 4.0
"""The longest wait for a second fingerprint, and for a second sample."""
MOST_RESERVED = 8
_MARKS = {"impact": Impact.STATEFUL, "needs": ("NOM-DEV-002",)}


@dataclass(frozen=True)
class _Watched:
    fingerprints: list[pb.FingerprintResponse]
    samples: list[pb.StatsResponse]
    stats_ending: Answer | None


def _watched(session: PluginSession) -> _Watched:
    def watch() -> _Watched:
        _, plugin = session.device_groups, session.serving()
        fingerprints = plugin.open(DEVICE_FINGERPRINT)
        fingerprints.await_message(session.run.deadline(FINGERPRINT_SECONDS))
        request = pb.StatsRequest()
        request.collection_interval.seconds = round(STATS_SECONDS)
        stats = plugin.open(DEVICE_STATS, request)
        stats.await_message(session.run.timeout)
        for stream in (stats, fingerprints):
            stream.await_message(WATCH_SECONDS if stream.messages else 0, 2)
        if ending := fingerprints.ending:
            if not ending.ok and session.configuring.accepted.invented:
                died = plugin.connection.knock(session.run.timeout).code == "UNAVAILABLE"
                raise wants_config(
                    f"With a made-up config, Fingerprint ended with {ending.text}.", [replace(ending, died=died)]
                )
            subject = "The Fingerprint stream, once Stats was open too"
            failure = Failed(subject, expected="it to stay open", received=ending.text, consequence=DEAD)
            raise session.run.blame("NOM-DEV-001", failure)
        return _Watched(list(fingerprints.messages), list(stats.messages), stats.ending)

    return prepared(session.evidence, DEVICE_STATS, watch)


def _listed(response: pb.FingerprintResponse) -> set[str]:
    groups = response.device_group
    return {
        f"{each.vendor}/{each.device_type}/{each.device_name}/{device.ID}" for each in groups for device in each.devices
    }


@check("NOM-DEV-004", MUST, "Every later fingerprint is valid and lists all devices.", DEVICES_VANISH, **_MARKS)
def test_later_fingerprints(session: PluginSession) -> None:
    if len(responses := _watched(session).fingerprints) < 2:
        raise Unsupported(f"The plugin sent no later fingerprint within {WATCH_SECONDS:g} s.")
    listed, dropped = _listed(responses[0]), set[str]()
    for response in responses[1:]:
        for fault in (
            fault for group in response.device_group for fault in (*missing_names(group), *attribute_faults(group))
        ):
            raise Failed("A later fingerprint", expected="valid groups", received=f"one with {fault}")
        dropped |= listed - _listed(response)
        listed |= _listed(response)
    if dropped:
        # A device may really have gone.
        stream = session.serving().open(DEVICE_FINGERPRINT)
        stream.await_message(session.run.deadline(FINGERPRINT_SECONDS))
        if still_there := sorted(dropped & _listed(stream.messages[0]) if stream.messages else ()):
            received = f"a list without {', '.join(still_there[:5])}, which a new stream still has"
            raise Failed("A later fingerprint", expected="all devices, since it replaces the list", received=received)


@check("NOM-DEV-005", MUST, "Device ids are unique within a group.", FEWER_DEVICES, **_MARKS)
def test_unique_ids(session: PluginSession) -> None:
    for group in session.device_groups:
        for id_, count in Counter(device.ID for device in group.devices).items():
            if count > 1:
                raise Failed(
                    f"The devices of {group.device_name}", expected="different ids", received=f"{id_} {count} times"
                )


def _reservations(session: PluginSession) -> list[tuple[list[str], Answer]]:
    def reserve() -> list[tuple[list[str], Answer]]:
        groups = [[device.ID for device in group.devices if device.healthy] for group in session.device_groups]
        groups = [list(dict.fromkeys(ids))[:MOST_RESERVED] for ids in groups[:MOST_RESERVED] if ids]
        if not groups:
            raise Unsupported("The plugin lists no healthy device on this machine.")
        plugin = session.serving()
        plugin.open(DEVICE_FINGERPRINT).await_message(session.run.deadline(FINGERPRINT_SECONDS))
        answers: list[tuple[list[str], Answer]] = []
        for wanted in (each for ids in groups for each in (*([id_] for id_ in ids), ids)):
            answers.append((wanted, answer := plugin.call(RESERVE, pb.ReserveRequest(device_ids=wanted))))
            if not answer.ok:
                break
        return answers

    return prepared(session.evidence, RESERVE, reserve)


@check(
    "NOM-DEV-006",
    MUST,
    "Reserve accepts the ids of healthy devices from the fingerprint, also if they were reserved before.",
    NEVER_STARTS,
    **_MARKS,
)
def test_reserve(session: PluginSession) -> None:
    *earlier, (ids, answer) = _reservations(session)
    if answer.ok:
        return
    again = any(id_ in reserved for reserved, _ in earlier for id_ in ids)
    if not again and answer.code != "UNIMPLEMENTED" and session.configuring.accepted.invented:
        raise wants_config(f"With a made-up config, Reserve got {answer.text}.", [answer])
    raise answer.failure(f"Reserve for {show(ids)}{', which had been reserved before' * again}")


@check(
    "NOM-DEV-007",
    MUST,
    "A successful Reserve has `container_res`, even if empty.",
    PANIC,
    **_MARKS | {"needs": ("NOM-DEV-006",)},
)
def test_reservation(session: PluginSession) -> None:
    if not (responses := [answer.message for _, answer in _reservations(session) if answer.ok]):
        raise Unsupported("No Reserve succeeds.")
    for response in responses:
        expect(response, "The response to Reserve").to(response.HasField("container_res"), "one with `container_res`")


@check(
    "NOM-DEV-008",
    SHOULD,
    "The Stats stream stays open, and uses the fingerprint's vendor, type, name and ids.",
    DEVICE_STATS_LOST,
    **_MARKS,
)
def test_stats_match(session: PluginSession) -> None:
    watched = _watched(session)
    if watched.stats_ending:
        raise Failed("The Stats stream", expected="it to stay open", received=watched.stats_ending.text)
    if not watched.samples:
        raise Unsupported(f"The plugin sent no statistics within {session.run.timeout:g} s.")
    known = set[str]().union(*map(_listed, watched.fingerprints))
    for group in (group for sample in watched.samples for group in sample.groups):
        for name in sorted(f"{group.vendor}/{group.type}/{group.name}/{id_}" for id_ in group.instance_stats):
            if name not in known:
                raise Failed("A device in Stats", expected=f"one of {', '.join(sorted(known)[:5])}", received=name)


@check(
    "NOM-DEV-009",
    MUST,
    "Each device's stats have a timestamp and only finite numbers.",
    DEVICE_STATS_UNUSABLE,
    **_MARKS,
)
def test_stats_are_usable(session: PluginSession) -> None:
    groups = [group for sample in _watched(session).samples for group in sample.groups]
    if not (samples := [pair for group in groups for pair in sorted(group.instance_stats.items())]):
        raise Unsupported("The plugin sends no statistics.")
    for id_, stats in samples:
        expect(stats, f"The statistics of {id_}").to(stats.HasField("timestamp"), "a timestamp among them")
        for place, number in not_finite(stats, id_):
            raise Failed(place, expected="a finite number", received=show(number))
