"""A Crossplane control plane that runs the reference pipeline and function."""

from pathlib import Path

from wireproof_simulator.scenario.registry import WorldKind
from wireproof_simulator.worlds.crossplane.defects import DEFECTS, REFERENCES
from wireproof_simulator.worlds.crossplane.resolve import resolve
from wireproof_simulator.worlds.crossplane.section import Crossplane
from wireproof_simulator.worlds.crossplane.world import CrossplaneWorld

WORLD = WorldKind(
    Crossplane,
    CrossplaneWorld,
    resolve,
    rank=40,
    services=["crossplane", "function"],
    counters=["reconciles"],
    loads=["composites"],
    defects=DEFECTS,
    references=REFERENCES,
    scenarios=Path(__file__).with_name("scenarios"),
)
