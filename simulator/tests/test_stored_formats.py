"""Files that a scenario names, as the first release wrote them."""

import json
from pathlib import Path

from wireproof_protos.nomad.topology_file import load_topology
from wireproof_reports.sweep import SweepSummary
from wireproof_reports.sweep_files import render_html
from wireproof_simulator.scenario.load import load_scenario

SAMPLES = Path(__file__).with_name("samples")


def test_a_topology_in_the_first_format():
    machine = load_topology("topology-1.yaml", SAMPLES)

    assert (machine.nodes, machine.distance(0, 2), len(machine.cores)) == ((0, 2), 21, 8)
    assert (machine.total_compute, machine.usable_compute) == (18_000, 15_100)


def test_a_snapshot_in_the_first_format(tmp_path):
    (tmp_path / "s.yaml").write_text(f"duration: 1m\nprophet: {{snapshot: '{SAMPLES / 'snapshot-1.json'}'}}")

    setup = load_scenario(tmp_path / "s.yaml")

    assert [site.zone_name for site in setup.sites] == ["east", "west", "north"]
    assert (setup.sites[0].disk, setup.sites[0].used) == (10**12, 200_000_000)
    assert [each[:2] for each in setup.loaded[str(SAMPLES / "snapshot-1.json")].shards] == [
        (2**20, (1, 0, 2)),
        (32 * 2**20, (0, 1, 2)),
    ]


def test_a_sweep_and_its_saved_failure_in_the_first_format(tmp_path):
    text = (SAMPLES / "sweep-1.json").read_text()

    sweep = SweepSummary.model_validate_json(text)

    assert sweep.model_dump(mode="json", by_alias=True, exclude_unset=True) == json.loads(text)
    assert "Sweep failed" in render_html(sweep)
    failure = sweep.failures[0]
    (tmp_path / "saved.yaml").write_text(failure.scenario)
    assert len(load_scenario(tmp_path / "saved.yaml").faults) == failure.faults > 3
