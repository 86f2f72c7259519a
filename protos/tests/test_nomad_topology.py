"""The NUMA model. The figures of the worked machine, and both messages, are from Nomad 1.11.3."""

import json
from dataclasses import replace

import pytest

from interop.nomad.mock_machine import TWO_NODE_VM, write_machine
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.sysfs import read_machine
from wireproof_protos.nomad.topology import Core, Grade, Topology, format_ids, nomad_config, parse_ids
from wireproof_protos.nomad.topology_file import load_topology, topology_data, topology_yaml

WORKED = Topology(
    (0, 1),
    ((10, 21), (21, 10)),
    (
        *(Core(id_, id_ // 2, id_ // 2, base_speed=2000, max_speed=3500) for id_ in range(4)),
        Core(4, 0, 0, Grade.EFFICIENCY, base_speed=1500, max_speed=3500),
        Core(5, 1, 1, Grade.EFFICIENCY, max_speed=3500),
    ),
)
CPU = "sys/devices/system/cpu"


@pytest.mark.parametrize(
    ("settings", "total", "usable", "schedulable", "cores"),
    [
        ({"reserved_cores": {0}}, 13000, 11000, 13000, "1-5"),
        ({"reserved_cores": {0}, "reserved_cpu": 500}, 13000, 10500, 12500, "1-5"),
        ({"cpu_total_compute": 9000, "reserved_cpu": 500, "reservable_cores": {1, 2, 3}}, 9000, 9000, 8500, "1-3"),
        ({"cpu_total_compute": 3000, "reserved_cpu": 500}, 3000, 3000, 2500, "0-5"),
        ({"reserved_cpu": 99999}, 13000, 0, 0, "0-5"),
    ],
)
def test_compute_of_the_worked_machine(settings, total, usable, schedulable, cores):
    machine = WORKED.configured(**settings)

    assert (machine.total_compute, machine.usable_compute, machine.schedulable_compute) == (total, usable, schedulable)
    assert format_ids(core.id for core in machine.usable_cores) == cores


@pytest.mark.parametrize(
    ("machine", "captured"),
    [
        (Topology.fallback(2, 2596), "0a1908b07110b06d1a110a010012001a0330a4141a05180130a414"),
        (
            WORKED.configured(reserved_cores={0}, reserved_cpu=500),
            "0a6208b07110b06d1a5a0a0200011208080212040a15150a1a08280130d00f38ac1b1a08180130d00f38ac1b1a0c080110011802"
            "30d00f38ac1b1a0c08011001180330d00f38ac1b1a0a1804200130dc0b38ac1b1a0b080110011805200138ac1b28f403",
        ),
    ],
    ids=["fallback", "worked"],
)
def test_the_message_is_that_of_the_real_agent(machine, captured):
    message = nomad_config(machine)

    assert message.SerializeToString().hex() == captured
    assert Topology.from_message(message.driver.Topology) == machine


def test_distances_go_by_position_and_not_by_id():
    machine = Topology((0, 2), ((10, 21), (22, 10)), ())

    assert (machine.distance(0, 2), machine.distance(2, 0), machine.distance(2, 2)) == (21, 22, 10)
    assert PRESETS["cloud-vm"].distance(0, 0) == 10


def test_a_table_of_the_wrong_length_is_refused():
    message = WORKED.to_message()
    del message.distances.values[3]

    with pytest.raises(ValueError, match="needs 4 values, not 3"):
        Topology.from_message(message)


def test_presets():
    two, chiplet = PRESETS["two-socket"], PRESETS["chiplet"]

    assert format_ids(core.id for core in two.cores_of(1)) == "16-31,48-63"
    assert [chiplet.distance(0, node) for node in (0, 3, 4)] == [10, 12, 32]
    assert (len(chiplet.nodes), chiplet.sockets) == (8, (0, 1))
    assert {core.grade for core in PRESETS["hybrid"].cores} == set(Grade)


@pytest.mark.parametrize("machine", [WORKED, *PRESETS.values()], ids=["worked", *PRESETS])
def test_a_machine_is_read_from_sysfs_and_survives_both_file_formats(machine, tmp_path):
    assert read_machine(write_machine(machine, tmp_path)) == machine

    machine = machine.configured(reserved_cores={1}, reserved_cpu=100, cpu_total_compute=7000)
    (tmp_path / "m.yaml").write_text(topology_yaml(machine))
    (tmp_path / "m.json").write_text(json.dumps(topology_data(machine)))
    assert load_topology("m.yaml", tmp_path) == load_topology("m.json", tmp_path) == machine


def test_the_quirks_of_real_machines(tmp_path):
    cpu = write_machine(WORKED, tmp_path) / CPU
    (cpu / "online").write_text("0-1,3-5\n")
    (cpu / "cpu0/cpufreq/scaling_driver").write_text("acpi-cpufreq\n")
    (cpu / "cpu0/acpi_cppc").mkdir()
    (cpu / "cpu0/acpi_cppc/nominal_freq").write_text("2450\n")
    (cpu / "cpu1/topology/thread_siblings_list").unlink()
    (cpu / "cpu3/topology/physical_package_id").write_text("-1\n")

    zero, one, _, three, *rest = WORKED.cores
    expected = (replace(zero, base_speed=2450), replace(one, grade=Grade.EFFICIENCY), replace(three, socket=0), *rest)
    assert read_machine(tmp_path).cores == expected


def test_a_virtual_machine_without_cpufreq_keeps_its_nodes(tmp_path):
    assert read_machine(write_machine(TWO_NODE_VM, tmp_path)) == TWO_NODE_VM


def test_a_folder_that_is_no_sysfs(tmp_path):
    with pytest.raises(InputError, match="not a Linux machine's sysfs"):
        read_machine(tmp_path)


@pytest.mark.parametrize("text", ["3-1", "a", "1-", "-1", "0-99999999999", "1 2"])
def test_what_is_no_id_list(text):
    with pytest.raises(ValueError, match="not a list of ids"):
        parse_ids(text)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("cores: [{ids: 0-3}]", "m.yaml:2: cores: no core has a speed"),
        ("cores: [{ids: 0-3, node: 1, base_speed: 1}]", "node 1 is not listed"),
        ("cores: [{ids: 0-3, base_speed: 1}, {ids: [3, 4]}]", "an earlier line has 3"),
        ("cores: [{ids: 3-1}]", "not a list of ids"),
        ("cores: [{ids: 0, base_sped: 1}]", "Did you mean base_speed"),
        ("cores: [{ids: 0, base_speed: 2.4}]", "base_speed"),
        ("nodes: [1, 0]\ncores: [{ids: 0}]", "ascending"),
        ("nodes: [0, 1]\ndistances: [[10, 21]]\ncores: [{ids: 0}]", "m.yaml:3: distances: give 2 rows of 2"),
    ],
)
def test_a_mistake_in_a_file_is_named(content, words, tmp_path):
    (tmp_path / "m.yaml").write_text(f"schema: wireproof.topology/1\n{content}\n")

    with pytest.raises(InputError) as raised:
        load_topology("m.yaml", tmp_path)

    assert words in str(raised.value)


def test_a_later_format_and_an_unknown_name_are_refused(tmp_path):
    (tmp_path / "m.yaml").write_text("schema: wireproof.topology/2\ncores: [{ids: 0, base_speed: 1}]")

    with pytest.raises(InputError, match=r"wireproof\.topology/1"):
        load_topology("m.yaml", tmp_path)
    with pytest.raises(InputError, match="Did you mean two-socket"):
        load_topology("two_socket", tmp_path)
