"""A placement policy that gives a task the fastest free cores, on the machine where it would run fastest.

wireproof sweep numa --vary nomad.placement=lowest-core-ids,numa-aware,$PWD/examples/simulator/placement.py:Fastest
"""

from wireproof_protos.nomad.topology import Core, Topology
from wireproof_simulator.worlds.nomad.cores import Offer


class Fastest:
    def choose(self, topology: Topology, free: list[Core], count: int) -> list[Core]:
        room = {node: sum(core.node == node for core in free) for node in {core.node for core in free}}
        return sorted(free, key=lambda core: (room[core.node] < count, -core.speed, core.node))[:count]

    def score(self, offer: Offer) -> float:
        return offer.grant.speed
