"""Rounds of federated learning, on the reference server, clients and tracker."""

from pathlib import Path

from wireproof_simulator.scenario.registry import WorldKind
from wireproof_simulator.worlds.coala.defects import DEFECTS, REFERENCES
from wireproof_simulator.worlds.coala.section import SERVICES, Coala, resolve
from wireproof_simulator.worlds.coala.world import CoalaWorld

WORLD = WorldKind(
    Coala,
    CoalaWorld,
    resolve,
    rank=30,
    services=SERVICES,
    counters=["fl_rounds"],
    loads=["rounds", "clients"],
    defects=DEFECTS,
    references=REFERENCES,
    scenarios=Path(__file__).with_name("scenarios"),
)
