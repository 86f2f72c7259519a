"""Scenarios, inventories and snapshots as users write them."""

import json
import math
import re
from pathlib import Path

import pytest
import yaml

from wireproof_protos.errors import InputError
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.topology_file import topology_yaml
from wireproof_simulator import units
from wireproof_simulator.faults.kind import Fault
from wireproof_simulator.faults.kinds import ClockSkew, Crash, Loss, Pause, Slow, fault_kinds
from wireproof_simulator.operations.kinds import OPERATION_KINDS
from wireproof_simulator.scenario.entries import Selector
from wireproof_simulator.scenario.fault_entries import Timing
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.scenario.model import Scenario
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.simulate import simulate

SCENARIO = """\
duration: 10m
machines: {count: 12, zones: 3, racks_per_zone: 2}
prophet:
  shards: 50
  replicas: 3
faults:
  - {at: 1m, crash: {rack: 2}, for: 30s}
"""
INVENTORY = """\
name,zone,rack,disk,used,hardware
a,east,r1,1.5TiB,50%,two-socket
b,west,r1,500GB,20GiB,
c,west,r2,,,
"""
TIB = 2**40
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text=SCENARIO, *assignments):
        (tmp_path / "s.yaml").write_text(text)
        return load_scenario("s.yaml", assignments)

    return load


@pytest.fixture
def inventory(tmp_path, load):
    def inventory(text, faults="[]", encoding="utf-8"):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        return load(f"duration: 1m\nmachines: {{inventory: m.csv}}\nprophet: {{}}\nfaults: {faults}")

    return inventory


def refusal(action, *arguments):
    with pytest.raises(InputError) as refused:
        action(*arguments)
    return str(refused.value)


def test_machines_are_dealt_to_racks_and_racks_to_zones(load):
    setup = load()

    assert [(site.rack, site.zone) for site in setup.sites] == 2 * [(0, 0), (1, 1), (2, 2), (3, 0), (4, 1), (5, 2)]
    assert setup.faults == [Fault(60, Crash(), "rack", (2,), 30)]
    prophet = setup.sections["prophet"]
    assert (prophet.stores, prophet.max_down_time, prophet.store_limit) == (12, 1800, 15)
    assert (setup.scenario.name, setup.scenario.settle, setup.sites[0].disk) == ("s", 900, 2 * TIB)


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (units.seconds, "0.5 MS", 0.0005),
        (units.seconds, "1h 30m", 5400),
        (units.seconds, "2 Hours", 7200),
        (units.seconds, 0, 0),
        (units.size, "64 mib", 64 * 2**20),
        (units.size, "1.5TB", 1.5e12),
        (units.rate, "10 GBit/s", 1.25e9),
        (units.rate, "4MiB / s", 4 * 2**20),
        *((units.rate, f"8 {bits}", 1e6) for bits in ("Mb/s", "Mbps", "mbps", "Mbit/s", "mbit/s")),
        *((units.rate, f"8{bytes_}", 8e6) for bytes_ in ("MB/s", "MBps", "MB/S")),
        (units.rate, "1e3 Gb/s", 125e9),
        (units.rate, "4mib/s", 4 * 2**20),
    ],
)
def test_units_take_any_case_and_spacing(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize("unit", ["mb/s", "gb / s", "MBPS", "Mib/s"])
def test_a_rate_that_could_be_bits_or_bytes_is_refused(load, unit):
    assert "could mean bits or bytes" in refusal(load, SCENARIO, f"network.bandwidth=100 {unit}")


def test_quotes_around_a_number_change_nothing(load):
    quoted = SCENARIO.replace("12", '"12"').replace(
        "replicas: 3", "replicas: '3'\n  store_limit: '15.0'\n  merge: 'false'"
    )

    assert load(quoted) == load()
    assert "should be a valid integer" in refusal(load, SCENARIO.replace("12", "true"))


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ("slow: {machine: [1, 2]}, by: 50ms", Fault(0, Slow(by="0.05s"), "machine", (1, 2))),
        ("slow: {zone: zone-1, by: 10x}", Fault(0, Slow(by=10), "zone", (1,))),
        ("clock_skew: {service: prophet}, by: -2m", Fault(0, ClockSkew(by="-120s"), "service", ("prophet",))),
        ("loss: {rack: 0}, rate: 25%, for: 1s", Fault(0, Loss(rate=0.25), "rack", (0,), 1)),
        ("pause: {machine: 0}", Fault(0, Pause(), "machine", (0,), math.inf)),
    ],
)
def test_faults(load, entry, fault):
    assert load(SCENARIO, f"faults=[{{at: 0s, {entry}}}]").faults == [fault]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("shards:", "shrads:", "s.yaml:4: prophet.shrads: unknown key. Did you mean shards?"),
        ("10m", "10MiB", "s.yaml:1: duration: '10MiB' is not a time."),
        ("10m", "10", "s.yaml:1: duration: '10' has no unit"),
        ("10m", "99d", "s.yaml:1: duration: longer than the limit of 30 days"),
        ("rack: 2", "rack: 6", "s.yaml:7: faults[0].crash.rack: there is no rack 6. They are numbered from 0 to 5."),
        ("rack: 2", "rack: -1", "s.yaml:7: faults[0].crash.rack: there is no rack -1."),
        ("rack: 2", "rack: 2, zone: 1", "s.yaml:7: faults[0].crash: give exactly one of machine, rack"),
        ("rack: 2", "service: profet", "there is no service profet. Did you mean prophet?"),
        ("crash", "crush", "s.yaml:7: faults[0].crush: unknown key. Did you mean crash?"),
        ("crash", "loss", "s.yaml:7: faults[0]: loss needs `rate`"),
        ("crash: {rack: 2}", "clock_skew: {rack: 2}, by: 2x", "s.yaml:7: faults[0].by: '2x' is not a time."),
        ("crash: {rack: 2}", "slow: {rack: 2}, by: -1s", "s.yaml:7: faults[0].by: '-1s' is negative."),
        ("at: 1m, ", "", "s.yaml:7: faults[0].at: this key is required."),
        ("for: 30s", "by: 30s", "`by` goes with slow, clock_skew, slow_disk, not with crash"),
        ("replicas: 3", "replicas: 13", "s.yaml:5: prophet.replicas: 13 replicas need as many stores"),
        ("replicas: 3", "stores: 13", "s.yaml:5: prophet.stores: 13 stores need as many machines"),
        ("replicas: 3", "location_labels: [zones]", "you may mean zone"),
        ("replicas: 3", "zones: [0, 3]", "s.yaml:5: prophet.zones[1]: there is no zone 3."),
        ("replicas: 3", "writes: {rate: 1PiB/s}", "s.yaml:5: prophet.writes.rate: splits would make about"),
        ("replicas: 3", "shard_size: 1TiB", "s.yaml:4: prophet.shards: their replicas take 150 TiB"),
        ("replicas: 3", "join: [{at: 1h, stores: 1}]", "prophet.join[0].at: this must be before"),
        ("shards: 50", "shards: 1000000000", "s.yaml:4: prophet.shards: 1,000,000,000 is more than the limit"),
        ("count: 12", "count: 1000000000", "s.yaml:2: machines.count: 1,000,000,000 is more than the limit"),
        ("count: 12, ", "", "s.yaml:2: machines: give `count` or `inventory`"),
        ("count: 12", "inventory: m.csv", "s.yaml:2: machines.zones: this comes from the inventory."),
        ("faults:", "chaos: {faults_per_hour: 1e9}\nfaults:", "s.yaml:6: chaos.faults_per_hour: that makes more"),
        ("faults:", "schema: wireproof.scenario/2\nfaults:", "s.yaml:6: schema: should be 'wireproof.scenario/1'"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, old, new, message):
    assert message in refusal(load, SCENARIO.replace(old, new))


def test_set_changes_adds_and_removes(load):
    setup = load(SCENARIO, "prophet.shards=7", "prophet.writes.rate=1 KiB/s", "faults[0].at=2m", "faults.0.for=")

    assert (setup.sections["prophet"].shards, setup.sections["prophet"].writes.rate) == (7, 1024)
    assert setup.faults == [Fault(120, Crash(), "rack", (2,))]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("prophet.shards", "--set prophet.shards: expected key.path=value"),
        ("profet.shards=1", "--set profet.shards: unknown key. Did you mean prophet?"),
        ("prophet.shards=many", "--set prophet.shards: should be a valid integer"),
        ("faults.3.at=1m", "--set faults.3.at: there is no entry 3."),
        ("duration.x=1", "--set duration.x: there is no mapping"),
        ("machines={count: 4}", "s.yaml:7: faults[0].crash.rack: there is no rack 2."),
    ],
)
def test_set_is_blamed_for_its_own_values_only(load, assignment, message):
    assert refusal(load, SCENARIO, assignment).startswith(message)


def test_a_rule_names_labels_as_stores_carry_them(load):
    rules = "prophet.rules=[{id: a, count: 1, role: Learner, constraints: [{key: zone, values: [%s]}]}]"

    [rule] = load(SCENARIO, rules % "2").sections["prophet"].rules

    assert (rule.role, rule.constraints[0].values) == ("learner", ["zone-2"])
    assert "there is no zone 9" in refusal(load, SCENARIO, rules % "9")


def test_an_unknown_built_in_gets_a_suggestion(load):
    assert "Did you mean zone-outage?" in refusal(load_scenario, "zone-outtage")


def test_an_inventory_gives_uneven_machines(inventory):
    setup = inventory(INVENTORY, "[{at: 1s, crash: {rack: [west/r1, r2]}}, {at: 1s, pause: {machine: c}}]")

    assert [(site.name, site.zone, site.rack, site.disk, site.used, site.hardware) for site in setup.sites] == [
        ("a", 0, 0, 1.5 * TIB, 0.75 * TIB, "two-socket"),
        ("b", 1, 1, 500e9, 20 * 2**30, "cloud-vm"),
        ("c", 1, 2, 2 * TIB, None, "cloud-vm"),
    ]
    assert [fault.targets for fault in setup.faults] == [(1, 2), (2,)]
    assert "Name the zone too, as in east/r1" in refusal(inventory, INVENTORY, "[{at: 1s, crash: {rack: r1}}]")


def test_a_number_means_the_name_where_racks_are_named_by_numbers(inventory):
    text = "name,zone,rack\na,z,1\nb,z,2\nc,z,3\n"

    assert inventory(text, "[{at: 1s, crash: {rack: 1}}]").faults[0].targets == (0,)
    assert simulate(inventory(text, "[{at: 1s, crash: {rack: 2}, for: 1s}]")).faults[0].text == "crash rack 2"
    assert "no rack is named 0" in refusal(inventory, text, "[{at: 1s, crash: {rack: 0}}]")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (INVENTORY.replace("\n", "\r\n"), "utf-8-sig"),
        (INVENTORY.replace(",", "\t"), "utf-16"),
        (f"```csv\n{INVENTORY}```\n", "utf-8"),
        ("sep=;\n" + INVENTORY.replace(",", ";").replace("1.5", "1,5 "), "utf-8"),
        ("Our cluster,,\n,,\n" + INVENTORY.replace("name,zone", " Name , ZONE") + ",,,,,\n", "utf-8"),
        (INVENTORY.replace("disk", "Disk (TiB)").replace("1.5TiB", "1.5").replace("ware", "ware,owner"), "utf-8"),
        (INVENTORY.replace("disk,used", "Disk size (GB),Used space").replace("500GB", "500"), "utf-8"),
        (INVENTORY.replace("disk,used", "disk_size_gb,Disk usage [%]").replace("50%", "50"), "utf-8"),
        (INVENTORY.replace("name,zone,rack,disk", "Hostname,AZ,Rack #,Capacity"), "utf-8"),
        (INVENTORY.replace("used", "Free space").replace("20GiB", f"{500 * 10**9 - 20 * 2**30}B"), "utf-8"),
        (INVENTORY.replace("c,west", "# Bought later\nName,Zone,Rack\nc,west"), "utf-8"),
        (INVENTORY.replace("ware", "ware,notes").replace("socket", 'socket,"Old.\nAsk Ann, Bo, or Cy"'), "utf-8"),
    ],
)
def test_an_inventory_as_spreadsheets_save_it(inventory, text, encoding):
    assert inventory(text, encoding=encoding).sites == inventory(INVENTORY).sites


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("disk", "disc", "m.csv:1: unknown column 'disc'. Did you mean disk?"),
        ("500GB", "500", "m.csv:3: disk: '500' has no unit"),
        ("500GB", '"1,500GB"', "m.csv:3: disk: the comma in '1,500GB' could mark thousands or decimals."),
        ("50%", "150%", "m.csv:2: used: 150% is more than the disk holds."),
        ("1.5", "1,5", "m.csv:2: more cells than the header has."),
        ("c,west", "a,west", "m.csv:4: name: a is listed twice."),
        ("c,west", "c,West.", "m.csv:4: zone: 'West.' is nearly 'west' above."),
        ("west,r2", "west,R1", "m.csv:4: rack: 'R1' is nearly 'r1' above."),
        ("c,west", "c\x1b,west", "m.csv:4: name: 'c\\x1b' holds a control character."),
        ("b,west", '"b,west', "m.csv:3: a quote is not closed"),
        ("r2,,,", 'r2,,,"', "m.csv:4: a quote is not closed"),
        ("b,west", "#b,west", "m.csv:3: '#b' could begin a comment or a machine."),
        ("disk", "NVMe", "m.csv:1: the column 'NVMe' may be what we call disk."),
        ("used", "Filled to", "m.csv:1: the column 'Filled to' may be what we call used."),
        ("disk,used", "Capacity,Size", "m.csv:1: the column disk is given twice, as 'Capacity' and 'Size'."),
        ("c,west", "c,", "m.csv:4: zone: this cell is empty."),
    ],
)
def test_a_mistake_in_an_inventory_is_named_with_its_place(inventory, old, new, message):
    assert refusal(inventory, INVENTORY.replace(old, new)).startswith(message)


def test_a_row_may_begin_with_a_rack_that_is_named_by_a_hash(inventory):
    setup = inventory("Rack,Host,Zone,RAM (GB),Size\n#1,a,z,64,2U\n#2,b,z,64,1U\n#2,c,z,64\n")

    assert [site.rack_name for site in setup.sites] == ["#1", "#2", "#2"]
    assert setup.notes == ["m.csv: read the columns rack, name (from 'Host'), zone; ignored 'RAM (GB)', 'Size'."]


def test_a_point_may_mark_thousands_where_commas_separate_nothing(inventory):
    text = INVENTORY.replace("1.5TiB", "2.000GB")

    assert inventory(text).sites[0].disk == 2e9
    assert "m.csv:2: disk: the point in '2.000GB' could mark thousands" in refusal(inventory, text.replace(",", ";"))


def test_used_that_cannot_be_shard_data_needs_a_number_of_shards(inventory):
    assert "Give `shards`" in refusal(inventory, "name,zone,rack,used\na,z,r,1TiB\nb,z,r,1TiB\nc,z,r,0")


def test_a_snapshot_gives_machines_and_placements(load, tmp_path):
    stores = [{"id": id, "labels": {"zone": f"z{id}"}, "capacity": TIB, "used": id} for id in (7, 8, 9)]
    shards = [{"id": 2, "start": "6d", "stores": [9, 7], "size": 5}, {"id": 1, "end": "6d", "stores": [8, 9, 7]}]
    text = "duration: 1m\nmachines: {count: 4}\nprophet: {snapshot: live.json, shard_size: 1KiB}"
    (tmp_path / "live.json").write_text(json.dumps({"stores": stores, "shards": shards}))

    setup = load(text)

    assert setup.loaded["live.json"].shards == [(1024, (1, 2, 0), ()), (5, (2, 0), ())]
    assert [(site.zone_name, site.used) for site in setup.sites] == [("z7", 7), ("z8", 8), ("z9", 9), ("z7", None)]
    assert (setup.sections["prophet"].stores, setup.sections["prophet"].shards) == (3, 2)

    (tmp_path / "live.json").write_text(json.dumps({"stores": stores[1:], "shards": shards}))
    assert refusal(load, text).startswith("live.json: shards[0].stores: a store is unknown")
    (tmp_path / "live.json").write_text("{")
    assert refusal(load, text).startswith("live.json: Invalid JSON")


def test_hardware_is_a_preset_or_a_topology_file_beside_what_names_it(load, tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "box.yaml").write_text(topology_yaml(PRESETS["hybrid"]))
    (tmp_path / "lab" / "m.csv").write_text("name,zone,rack,hardware\na,z,r,box.yaml\nb,z,r, Chiplet\nc,z,r,\n")

    setup = load("duration: 1m\nmachines: {inventory: lab/m.csv, hardware: TWO-SOCKET}\nnomad:")
    dealt = load("duration: 1m\nmachines: {count: 1, hardware: lab/box.yaml}\nnomad:")

    assert [setup.topologies[site.hardware] for site in setup.sites] == [
        PRESETS[name] for name in ("hybrid", "chiplet", "two-socket")
    ]
    assert dealt.topologies[dealt.sites[0].hardware] == PRESETS["hybrid"]
    assert dealt.files == {("machines", "hardware"): "lab/box.yaml"}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ("", "s.yaml:1: there is nothing to simulate. Add a section: nomad, prophet, coala, crossplane."),
        ("nomad: {tasks: {count: 1}}", "s.yaml:3: nomad.tasks: give either `cores`, or `cpu` in MHz."),
        ("nomad: {tasks: {count: 1, cors: 2}}", "s.yaml:3: nomad.tasks.cors: unknown key. Did you mean cores?"),
        (
            "nomad: {tasks: {count: 1, cores: 9}}",
            "nomad.tasks.cores: no machine has 9 usable cores; the largest has 8.",
        ),
        ("nomad: {tasks: [{count: 1, cores: 1}, {count: 1, cpu: 20001}]}", "tasks[1].cpu: no machine has 20,001 MHz"),
        ("nomad: {tasks: {count: 200000, cores: 1, work: 1s}}", "nomad.tasks.work: that makes more than the limit"),
        ("nomad: {reserved_cores: 0-7}", "nomad.reserved_cores: this leaves no machine a usable core."),
        ("nomad: {reserved_cores: first}", "nomad.reserved_cores: 'first' is not a list of ids"),
        ("nomad: {reserved_cpu: 20000}", "nomad.reserved_cpu: this leaves no machine any compute."),
        ("nomad: {placement: numa}", "'numa' is not known. Give lowest-core-ids, numa-aware, or your own code"),
        ("nomad:\ncoala: {cores_per_client: 9}", "s.yaml:4: coala.cores_per_client: no machine has 9 usable cores"),
        ("coala: {clients: 5, clients_per_round: 6}", "coala.clients_per_round: there are only 5 clients."),
        ("coala: {dropouts: 5}", "coala.dropouts: '5' is more than the whole. Write 0.05 or 5%."),
        ("coala: {stragglers: 200%}", "coala.stragglers: '200%' is more than the whole."),
        ("coala: {stragglers: {share: 5%, slowdown: 0.5}}", "coala.stragglers.slowdown: a factor is from 1"),
        ("coala: {data: {samples: 1000000}}", "coala.data: clients x samples x inputs passes the limit"),
        ("coala: {data: {file: x.npz, classes: 3}}", "coala.data.classes: this comes from the file."),
        ("coala: {training: {hidden: [10000, 10000]}}", "coala.training: a round's models, of 100,440,010 parameters"),
        ("coala:\nfaults: [{at: 1s, crash: {service: nomad}}]", "the service nomad needs a `nomad` section."),
    ],
)
def test_a_mistake_in_a_world_is_named_with_its_place(load, sections, message):
    assert message in refusal(load, f"duration: 1m\nmachines: {{count: 2}}\n{sections}")


def test_unknown_hardware_gets_a_suggestion(load, inventory):
    assert "Did you mean two-socket?" in refusal(load, SCENARIO, "machines.hardware=two-sockets")
    assert "m.csv:2: hardware: 'big' is neither" in refusal(inventory, INVENTORY.replace("two-socket", "big"))


def test_settling_leaves_time_for_long_rounds_unless_it_is_given(load):
    text = "duration: 1h\nmachines: {count: 1}\ncoala: {round_timeout: 20m}"

    assert (load(text).scenario.settle, load(text, "settle=1m").scenario.settle) == (3600, 60)


@pytest.mark.parametrize(
    "content",
    [
        SCENARIO.replace("\n", "\r\n").encode("utf-8-sig"),
        SCENARIO.encode("utf-16"),
        f"---\n# A title\n{SCENARIO}---\n".encode(),
        SCENARIO.replace("10m", "10 Minutes").replace("30s", "30 S").encode(),
        json.dumps(yaml.safe_load(SCENARIO), indent="\t").encode(),
    ],
)
def test_a_scenario_as_people_save_it(load, tmp_path, content):
    expected = load()
    (tmp_path / "s.yaml").write_bytes(content)

    assert load_scenario("s.yaml") == expected


def test_the_manual_lists_every_key():
    pages = "".join((DOCS / name).read_text() for name in ("scenarios.md", "reference/scenario-keys.md"))
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", pages))))
    models = [Scenario, Timing, Selector, *fault_kinds().values(), *OPERATION_KINDS.values()]
    models += [each.section for each in world_kinds().values()]
    schemas = [
        each
        for model in models
        for top in [model.model_json_schema()]
        for each in (top, *top.get("$defs", {}).values())
    ]

    keys = {key for each in schemas if each["title"] != "Condition" for key in each.get("properties", ())}

    assert {*keys, *fault_kinds(), *OPERATION_KINDS, *world_kinds()} - words == set()
