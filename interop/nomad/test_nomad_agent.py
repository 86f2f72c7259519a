"""The real agent with our plugin: what it lists, and what it sends."""

import sys
from pathlib import Path

import msgpack
import pytest

from interop.checking import ROOT
from interop.nomad.agent import RECORDING, REFERENCE, agent_with, prepared_agent
from interop.nomad.jobs import eventually
from interop.nomad.mock_machine import TWO_NODE_VM, write_machine
from protos.tests.test_nomad_hcl import INVALID_TYPES, TYPES, UNQUOTED
from protos.tests.test_nomad_hcl_files import AGENT_BLOCK, JOB
from wireproof_conformance.nomad.made_up import plainest
from wireproof_protos.nomad import specs
from wireproof_protos.nomad.config import encode_config
from wireproof_protos.nomad.hcl.blocks import agent_config, job_config
from wireproof_protos.nomad.hcl.files import read_items
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.schema import read_schema
from wireproof_protos.nomad.specs import attr, literal, object_
from wireproof_protos.nomad.sysfs import read_machine
from wireproof_protos.nomad.topology import Topology, nomad_config
from wireproof_protos.pb.nomad_driver import CapabilitiesResponse, TaskConfig
from wireproof_reference.nomad.host.core import Fate
from wireproof_reference.nomad.host.tasks import TaskBuilder, TaskSpec, interpolated
from wireproof_reference.nomad.plugin.settings import SCHEMA

FROM_FILE = (sys.executable, ROOT / "conformance/tests/nomad_plugins.py", "schema-from-file", *RECORDING, "--schema")


def test_the_agent_lists_our_device_as_healthy_after_three_launches():
    config = {"devices_per_node": 2, "unhealthy": ["node0-1"], "share": 0.1}
    config = plainest(read_schema(SCHEMA), full=True) | config

    with agent_with([*REFERENCE, *RECORDING], config, machine=PRESETS["hybrid"]) as agent:
        assert agent.fate() is Fate.OK
        assert agent.devices() == {"node0-0": True, "node0-1": False}
        launches = {}
        for request in agent.requests():
            launches.setdefault(request["process"], []).append(request["method"])
        sent = agent.set_configs()

    assert [calls[:3] for calls in list(launches.values())[:2]] == [
        ["PluginInfo", "ConfigSchema", "Shutdown"],
        ["SetConfig", "SetConfig", "Shutdown"],
    ]
    assert [request.HasField("nomad_config") for request in sent] == [False, False, True]
    assert {request.msgpack_config for request in sent} == {encode_config(read_schema(SCHEMA), config)}


@pytest.mark.parametrize("name", PRESETS)
def test_our_topology_equals_the_one_that_the_agent_sends(name, tmp_path):
    ours = read_machine(write_machine(PRESETS[name], tmp_path))

    with agent_with([*REFERENCE, *RECORDING], machine=PRESETS[name]) as agent:
        assert agent.fate() is Fate.OK
        sent, published = agent.set_configs()[-1].nomad_config, agent.node()["Attributes"]

    assert sent == nomad_config(ours)
    assert Topology.from_message(sent.driver.Topology) == ours == PRESETS[name]
    assert int(published["cpu.totalcompute"]) == ours.total_compute


def test_an_agent_with_dmidecode_keeps_the_nodes_of_a_virtual_machine_as_we_do(tmp_path):
    with agent_with([*REFERENCE, *RECORDING], machine=TWO_NODE_VM, smbios_speed=2500) as agent:
        assert agent.fate() is Fate.OK
        sent = agent.set_configs()[-1].nomad_config

    assert sent == nomad_config(read_machine(write_machine(TWO_NODE_VM, tmp_path)))


@pytest.mark.parametrize(
    ("client", "settings"),
    [
        ('reserved {\ncores = "0,20"\ncpu = 500\n}', {"reserved_cores": {0, 20}, "reserved_cpu": 500}),
        (
            'cpu_total_compute = 9000\nreservable_cores = "1-3"\nreserved {\ncpu = 500\ncores = "2"\n}',
            {"cpu_total_compute": 9000, "reservable_cores": {1, 2, 3}, "reserved_cpu": 500, "reserved_cores": {2}},
        ),
    ],
    ids=["reserved", "overridden"],
)
def test_client_settings_change_the_topology_as_we_model_it(client, settings):
    ours = PRESETS["hybrid"].configured(**settings)

    with agent_with([*REFERENCE, *RECORDING], machine=PRESETS["hybrid"], client=client) as agent:
        assert agent.fate() is Fate.OK
        sent, published = agent.set_configs()[-1].nomad_config, agent.node()["Attributes"]

    assert sent == nomad_config(ours)
    assert int(published["cpu.totalcompute"]) == ours.total_compute
    assert int(published["cpu.usablecompute"]) == ours.usable_compute


LITERALS = [
    *("null", "-1.5", "1e3", "0.30", "9223372036854775807", "9223372036854775808", "7 % 4 + 1 / 4", '"1" + 2'),
    *(r'"a\u00e9\n${1}$${x}"', r'"e\u0301"', '"${true}"', '[1, "a",]', '{a: 1, "b c" = [2]\n # note\n d-e = {}}'),
    *("1 == true", "!true || 1 < 2", 'true ? "a" : "b"', "[1, 2][1]", "{a = 1}.a", "int(-1.5)", "abs(min(-3, 2))"),
    *('upper(reverse("ab"))', 'strlen("abc")', 'length(concat([1], ["a"]))', r'jsondecode("{\"a\": [1, 0.1]}")'),
]
ANYTHING = object_(v=attr("any"))
ITEMS = {
    "converted": (attr("tuple([string, string, number, bool, bool])"), [5, True, "7", "true", "0"]),
    "numbers": (attr("list(number)"), [-1, 1.5, 0.1, "18446744073709551616", 4294967296, -200, 2.0, 1e-7]),
    "sets": (attr("tuple([set(number), set(string), set(bool)])"), [[10, 2, 2], ["b", "é", "a", "B"], [True, False]]),
    "maps": (attr("list(map(string))"), {"b": 2, "a": "1"}),
    "objects": (attr("list(object({a = string}))"), [{"a": 1, "surplus": 2}]),
    "nested_any": (attr("any"), {"k": {"l": [1, {"m": "x"}]}}),
    "unified": (attr("list(any)"), [1, "y", True]),
    "template": (attr("list(string)"), ['${upper("a")}', "$${x}", "e\u0301", "x" * 40]),
    "unified_blocks": (specs.block_list(ANYTHING), [{"v": 1}, {"v": "a"}]),
    "free_form": (specs.block_attrs("string"), {"k": 1, "j": True}),
    "empty_block": (specs.block(ANYTHING), {}),
    "labelled": (specs.block_map(object_(x=attr("number")), "p", "q"), {"a": {"b": {"x": 1}, "c": {}}}),
}


def test_we_encode_expressions_and_values_as_the_agent_does():
    spec = object_(
        **{key: item for key, (item, _) in ITEMS.items()},
        literals=specs.array(*map(literal, LITERALS)),
    )
    config = {key: value for key, (_, value) in ITEMS.items()}

    with agent_with([*FROM_FILE, "schema"], config, files={"schema": spec.SerializeToString()}) as agent:
        assert agent.fate() is Fate.OK
        sent = agent.set_configs()[0].msgpack_config

    ours = encode_config(read_schema(spec), config)
    assert msgpack.unpackb(ours) == msgpack.unpackb(sent)
    assert ours == sent


IN_FILES = object_(
    **{name: attr("string") for name in ("quoted", "text", "indented")},
    numbers=attr("list(number)"),
    flag=attr("bool"),
    labels=attr("list(map(string))"),
    single=specs.block(object_(v=attr("number"))),
    repeated=specs.block_list(object_(v=attr("number"))),
    pool=specs.block_map(object_(v=attr("number")), "name"),
)


def test_we_read_an_agent_file_as_the_agent_does():
    blocks, files = f'plugin "subject" {{{AGENT_BLOCK}}}', {"schema": IN_FILES.SerializeToString()}

    with prepared_agent({"subject": [*FROM_FILE, "schema"]}, blocks, files=files) as agent:
        agent.start()
        assert agent.fate() is Fate.OK
        sent, path = agent.set_configs()[0].msgpack_config, agent.home / "agent.hcl"
        [config] = read_items(path, version=1)[-1].body
        ours = encode_config(read_schema(IN_FILES), agent_config(path, config).data)

    assert msgpack.unpackb(ours) == msgpack.unpackb(sent)
    assert ours == sent


def test_we_read_a_job_and_prepare_its_task_as_the_agent_does():
    plugin = [*FROM_FILE[:2], "task-schema-from-file", "--schema", "schema"]
    files = {"schema": IN_FILES.SerializeToString(), "job.hcl": JOB.encode()}
    machine = PRESETS["cloud-vm"]

    with agent_with(plugin, files=files, machine=machine) as agent:
        assert agent.fate(driver="wireproof") is Fate.OK
        submitted = agent.command("job", "run", "-detach", str(path := agent.home / "job.hcl"))
        assert eventually(lambda: submitted.returncode or "Driver Failure" in agent.log), submitted
        sent = TaskConfig.FromString((agent.home / "task").read_bytes())
        spec = TaskSpec(sent.alloc_id, {}, job="sample")
        builder = TaskBuilder(machine, str(Path(sent.alloc_dir).parent))
        items = block = read_items(path, version=2)
        directories = {name: Path(name).stat().st_mode & 0o1777 for name in builder.layout(spec).directories}
    while block[-1].name != "config":
        block = block[-1].body
    ours = builder.build(spec, 0, CapabilitiesResponse(capabilities={}))
    config = interpolated(job_config(path, block[-1], items).data, ours.env)
    ours.msgpack_driver_config = encode_config(read_schema(IN_FILES), config)

    assert msgpack.unpackb(ours.msgpack_driver_config) == msgpack.unpackb(sent.msgpack_driver_config)
    assert dict(ours.env).items() <= dict(sent.env).items()
    assert directories == builder.layout(spec).directories
    assert (len(ours.id), ours.id[:-8]) == (len(sent.id), sent.id[:-8])
    for task in (ours, sent):
        for name in ("id", "env", "node_name", "node_id"):
            task.ClearField(name)
        task.resources.linux_resources.ClearField("cpuset_cgroup")
    assert ours == sent


def fate_of(**items):
    with agent_with([*FROM_FILE, "schema"], files={"schema": object_(**items).SerializeToString()}) as agent:
        return agent.fate()


def test_the_agent_takes_the_types_that_we_take():
    assert fate_of(**{f"v{number}": attr(source) for number, source in enumerate(TYPES)}) is Fate.OK


@pytest.mark.parametrize("item", [*map(attr, INVALID_TYPES), *map(literal, UNQUOTED)], ids=[*INVALID_TYPES, *UNQUOTED])
def test_the_agent_aborts_on_the_expressions_that_we_call_invalid(item):
    assert fate_of(v=item) is Fate.ABORT
