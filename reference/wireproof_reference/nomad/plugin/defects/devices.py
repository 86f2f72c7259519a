"""Mistakes of a device plugin after its first fingerprint."""

from collections.abc import Sequence

from wireproof_protos.nomad.methods import DEVICE_FINGERPRINT
from wireproof_protos.pb import nomad_device as pb
from wireproof_reference.core import Effect, Send
from wireproof_reference.nomad.plugin.callers import Caller
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.defects.registry import core_defect, group_defect


@core_defect("fingerprints-only-changes", "NOM-DEV-004")
class _SendsChanges(PluginCore):
    """Lists in a later fingerprint only the devices that have changed, which mostly are none."""

    def refresh(self) -> Sequence[Effect]:
        watchers = [Caller(*stream) for stream, method in self.streams.items() if method == DEVICE_FINGERPRINT]
        return [watcher.reply(pb.FingerprintResponse(), more=True) for watcher in watchers]


@group_defect("two-devices-one-id", "NOM-DEV-005")
def _shared_id(group: pb.DeviceGroup) -> None:
    """Lists each device twice under one id, so that two tasks may share it."""
    group.devices.extend(list(group.devices))


@core_defect("reserves-only-once", "NOM-DEV-006")
class _ReservesOnce(PluginCore):
    """Holds a device for the task that reserved it, and waits for a release that never comes."""

    def reserve(self, caller: Caller, ids: Sequence[str]) -> Send:
        if held := [id_ for id_ in ids if self.reservations[id_]]:
            return caller.fail("FAILED_PRECONDITION", f"{held[0]} is in use")
        return super().reserve(caller, ids)


@core_defect("empty-reserve-response", "NOM-DEV-007")
class _EmptyReservation(PluginCore):
    """Has nothing to mount or set for a device, and so leaves the reservation out."""

    def reserve(self, caller: Caller, ids: Sequence[str]) -> Send:
        return caller.reply(pb.ReserveResponse())


@core_defect("stats-by-index", "NOM-DEV-008")
class _StatsByIndex(PluginCore):
    """Keys its statistics by each device's number, and not by its id."""

    def group_stats(self, group: pb.DeviceGroup) -> pb.DeviceGroupStats:
        stats = super().group_stats(group)
        for number, device in enumerate(group.devices):
            stats.instance_stats[str(number)].CopyFrom(stats.instance_stats[device.ID])
            del stats.instance_stats[device.ID]
        return stats


@core_defect("device-stats-undated", "NOM-DEV-009")
class _Undated(PluginCore):
    """Leaves the timestamp out of each device's statistics."""

    def group_stats(self, group: pb.DeviceGroup) -> pb.DeviceGroupStats:
        stats = super().group_stats(group)
        for sample in stats.instance_stats.values():
            sample.ClearField("timestamp")
        return stats
