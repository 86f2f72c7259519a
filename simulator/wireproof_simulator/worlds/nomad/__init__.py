"""Machines with NUMA topologies, and the scheduler that gives their cores to tasks."""

from pathlib import Path

from wireproof_simulator.scenario.registry import WorldKind
from wireproof_simulator.worlds.nomad.defects import DEFECTS, REFERENCES
from wireproof_simulator.worlds.nomad.section import Nomad, resolve
from wireproof_simulator.worlds.nomad.world import NomadWorld

WORLD = WorldKind(
    Nomad,
    NomadWorld,
    resolve,
    rank=10,
    services=["nomad"],
    counters=["tasks_placed"],
    loads=["tasks.count"],
    defects=DEFECTS,
    references=REFERENCES,
    scenarios=Path(__file__).with_name("scenarios"),
)
