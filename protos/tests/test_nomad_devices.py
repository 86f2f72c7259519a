import pytest

from wireproof_protos.nomad.devices import attribute_faults, missing_names
from wireproof_protos.pb.nomad_device import DetectedDevice, DeviceGroup
from wireproof_protos.pb.nomad_structs import Attribute


@pytest.mark.parametrize(
    ("attribute", "faults"),
    [
        (Attribute(int_val=0, unit="MiB"), []),
        (Attribute(float_val=1.5, unit="kB/s"), []),
        (Attribute(bool_val=False), []),
        (Attribute(), ["no value in the attribute x"]),
        (Attribute(int_val=1, unit="bytes"), ["the unit bytes on the attribute x"]),
        (Attribute(string_val="a", unit="MiB"), ["a unit on the attribute x, which is not a number"]),
    ],
)
def test_attributes(attribute, faults):
    assert list(attribute_faults(DeviceGroup(attributes={"x": attribute}))) == faults


def test_names():
    group = DeviceGroup(vendor="v", device_name="n", devices=[DetectedDevice(ID="a"), DetectedDevice()])

    assert list(missing_names(group)) == ["no device_type", "no ID on device 1"]
