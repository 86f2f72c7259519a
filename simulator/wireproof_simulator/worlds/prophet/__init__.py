"""The Prophet world: the reference core, and simulated stores whose shards are raft groups."""

from pathlib import Path

from wireproof_simulator.scenario.registry import WorldKind
from wireproof_simulator.worlds.prophet.changing import CHANGING
from wireproof_simulator.worlds.prophet.defects import DEFECTS, REFERENCES
from wireproof_simulator.worlds.prophet.resolve import resolve, snapshot_sites
from wireproof_simulator.worlds.prophet.section import Prophet
from wireproof_simulator.worlds.prophet.world import ProphetWorld

WORLD = WorldKind(
    Prophet,
    ProphetWorld,
    resolve,
    snapshot_sites,
    rank=20,
    services=["prophet"],
    counters=[
        "heartbeats_delivered",
        "heartbeats_elided",
        "elections",
        "splits",
        "replicas_added",
        "joint_entered",
        "joint_left",
    ],
    loads=["shards"],
    defects=DEFECTS,
    references=REFERENCES,
    changing=CHANGING,
    scenarios=Path(__file__).with_name("scenarios"),
)
