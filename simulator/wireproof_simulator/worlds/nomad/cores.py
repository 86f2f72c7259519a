"""Which of a machine's free cores a task gets, and how fast it runs on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wireproof_protos.nomad.topology import LOCAL_DISTANCE, Core, Topology
from wireproof_simulator.scenario.policies import Policy

NOMINAL_MHZ = 2400


@dataclass(frozen=True, slots=True)
class Grant:
    cores: tuple[int, ...]
    mhz: int
    """What the machine is charged."""
    nodes: int = 1
    clock: float = 1.0
    locality: float = 1.0

    @property
    def speed(self) -> float:
        return self.clock * self.locality


class Offer(NamedTuple):
    """What one machine would give a task."""

    machine: str
    zone: str
    rack: str
    tasks: int
    """That it has already."""
    fill: float
    """The share of its compute that would then be taken."""
    grant: Grant


class Placement:
    """As in Nomad's community edition, a task gets the lowest free ids."""

    def choose(self, topology: Topology, free: Sequence[Core], count: int) -> Sequence[Core]:
        """From a machine's free cores, which come in the order of their ids."""
        return free[:count]

    def is_good(self, grant: Grant) -> bool:
        """The scheduler looks further until it has a few good offers."""
        return True

    def score(self, offer: Offer) -> float:
        """It counts before how full the machine is."""
        return 0


class NumaAware(Placement):
    """Our own policy."""

    def choose(self, topology: Topology, free: Sequence[Core], count: int) -> Sequence[Core]:
        """Each node in turn is tried as the task's home, with the nearest nodes for what it lacks.
        The closest set wins, then the fastest, then the one whose home has the least room to spare."""
        by_node: dict[int, list[Core]] = {}
        for core in sorted(free, key=lambda core: -core.speed):
            by_node.setdefault(core.node, []).append(core)

        def around(home: int) -> list[Core]:
            nodes = sorted(by_node, key=lambda n: (n != home, topology.distance(home, n), -len(by_node[n])))
            return [core for node in nodes for core in by_node[node]][:count]

        def rank(cores: list[Core]) -> tuple[float, int, int]:
            return mean_distance(topology, cores), -sum(core.speed for core in cores), len(by_node[cores[0].node])

        return min(map(around, by_node), key=rank)

    def is_good(self, grant: Grant) -> bool:
        return grant.nodes == 1

    def score(self, offer: Offer) -> float:
        return offer.grant.locality


PLACEMENT = Policy(
    "nomad.placement",
    {"lowest-core-ids": Placement(), "numa-aware": NumaAware()},
    "topology, free, count",
    ("choose", "score"),
)


def mean_distance(topology: Topology, cores: Sequence[Core]) -> float:
    """From a core to the task's memory, which is spread over nodes as its cores are."""
    shares = Counter(core.node for core in cores).items()
    total = sum(m * n * max(topology.distance(a, b), LOCAL_DISTANCE) for a, m in shares for b, n in shares)
    return total / len(cores) ** 2


def grant_of(topology: Topology, cores: Sequence[Core], memory_bound: float) -> Grant:
    mhz = sum(core.speed for core in cores)
    return Grant(
        tuple(sorted(core.id for core in cores)),
        mhz,
        nodes=len({core.node for core in cores}),
        clock=max(mhz / len(cores), 1) / NOMINAL_MHZ,
        locality=1 / (1 + memory_bound * (mean_distance(topology, cores) / LOCAL_DISTANCE - 1)),
    )
