import json

import pytest
from typer.testing import CliRunner

from interop.nomad.mock_machine import write_machine
from wireproof.commands.topology import command
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.topology_file import load_topology


def topology(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.parametrize("name", ["machine.yaml", "machine.json"])
def test_a_machine_is_printed_and_saved(name, tmp_path):
    printed = topology("--root", write_machine(PRESETS["two-socket"], tmp_path), "--out", tmp_path / name)

    assert "2 sockets, 2 NUMA nodes, 64 logical CPUs" in printed
    assert "0-15,32-47" in printed
    assert load_topology(name, tmp_path) == PRESETS["two-socket"]


def test_a_preset_as_json():
    assert json.loads(topology("cloud-vm", "--json"))["cores"] == [
        {"ids": "0-7", "node": 0, "socket": 0, "grade": "performance", "base_speed": 2500}
    ]


def test_a_folder_is_not_overwritten(tmp_path):
    with pytest.raises(InputError, match="names a file"):
        topology("hybrid", "--out", tmp_path)
