"""What the agent wants of a device group. One fault in one group, and it takes none of the plugin's devices."""

from collections.abc import Iterator

from wireproof_protos.pb.nomad_device import DeviceGroup

_SIZES = ("kB", *(prefix + unit for unit in ("B", "iB") for prefix in "KMGTPE"))
UNITS = (*_SIZES, *(f"{size}/s" for size in _SIZES), "MHz", "GHz", "mW", "W", "kW", "MW", "GW")


def missing_names(group: DeviceGroup) -> Iterator[str]:
    yield from (f"no {field}" for field in ("vendor", "device_type", "device_name") if not getattr(group, field))
    yield from (f"no ID on device {position}" for position, device in enumerate(group.devices) if not device.ID)


def attribute_faults(group: DeviceGroup) -> Iterator[str]:
    for name, attribute in sorted(group.attributes.items()):
        kind = attribute.WhichOneof("value")
        if kind is None:
            yield f"no value in the attribute {name}"
        elif attribute.unit and kind not in ("int_val", "float_val"):
            yield f"a unit on the attribute {name}, which is not a number"
        elif attribute.unit and attribute.unit not in UNITS:
            yield f"the unit {attribute.unit} on the attribute {name}"
