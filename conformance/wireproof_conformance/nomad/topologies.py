"""Topologies that real hosts send, as fixed examples and as Hypothesis strategies."""

from dataclasses import replace

from hypothesis import strategies as st

from wireproof_protos.nomad.topology import LOCAL_DISTANCE, Core, Grade, Topology

PLAIN = Topology((0,), ((LOCAL_DISTANCE,),), tuple(Core(id_, base_speed=2400, max_speed=3400) for id_ in range(4)))
"""One node, with nothing that a plugin could stumble over."""

AWKWARD = Topology(
    (0, 2, 3),
    ((10, 21, 17), (21, 10, 28), (17, 28, 10)),
    (
        Core(0, 0, 0, base_speed=2000, max_speed=3500, disabled=True),
        Core(1, 0, 0, base_speed=2000, max_speed=3500),
        Core(2, 2, 1, base_speed=2000, max_speed=3500),
        Core(3, 2, 1, Grade.EFFICIENCY, max_speed=3500),
        Core(4, 0, 0, Grade.EFFICIENCY, guess_speed=1800),
        Core(5, 2, 1, Grade.EFFICIENCY),
    ),
    total_override=9000,
    withheld=500,
)
"""All at once: a gap in the node ids, a node with only memory, both grades, every source of speed, and overrides."""

WITHOUT_NODES = Topology((), (), (Core(0, guess_speed=1000),))
"""From an agent whose cpu fingerprinter is off."""

_SPEEDS = st.integers(8, 60).map(lambda hundreds: 100 * hundreds)


def with_offline_cpu(topology: Topology) -> Topology:
    """Nomad leaves a blank entry for an offline CPU, and a blank entry has the id 0."""
    return replace(topology, cores=(*topology.cores, Core(0, grade=Grade.EFFICIENCY)))


def overdrawn(topology: Topology) -> Topology:
    return replace(topology, withheld=topology.total_compute + 1000)


def fallbacks() -> st.SearchStrategy[Topology]:
    return st.builds(Topology.fallback, st.integers(1, 64), _SPEEDS)


@st.composite
def machines(draw: st.DrawFn) -> Topology:
    """As read from sysfs, with any client settings."""
    nodes = tuple(sorted(draw(st.sets(st.integers(0, 15) | st.integers(250, 255), min_size=1, max_size=8))))
    per_socket = draw(st.integers(1, 4))
    socket = {node: position // per_socket for position, node in enumerate(nodes)}
    near, far = draw(st.integers(11, 19)), draw(st.integers(20, 254))
    distances = tuple(
        tuple(LOCAL_DISTANCE if one == other else near if socket[one] == socket[other] else far for other in nodes)
        for one in nodes
    )
    speeds = st.just(0) | _SPEEDS
    kinds = [Core(0, grade=draw(st.sampled_from(Grade)), base_speed=draw(speeds), max_speed=draw(_SPEEDS))]
    kinds += draw(st.lists(st.builds(Core, st.just(0), grade=st.sampled_from(Grade), max_speed=speeds), max_size=1))
    # Any node but the first may have memory and no cores.
    homes = [node for node in nodes for _ in range(draw(st.integers(node == nodes[0], 8)))] * draw(st.integers(1, 2))
    guess = draw(speeds)
    cores = tuple(
        replace(kinds[id_ * len(kinds) // len(homes)], id=id_, node=node, socket=socket[node], guess_speed=guess)
        for id_, node in enumerate(homes)
    )
    topology = Topology(nodes, distances, cores).configured(
        cpu_total_compute=draw(st.just(0) | st.integers(1000, 500_000)),
        reserved_cores=draw(st.sets(st.integers(0, len(cores) - 1), max_size=len(cores) - 1)),
    )
    enabled = sum(core.speed for core in topology.usable_cores)
    return topology.configured(reserved_cpu=draw(st.integers(0, min(enabled, topology.total_compute) // 2)))


def topologies() -> st.SearchStrategy[Topology]:
    """All that a healthy Linux host sends."""
    return machines() | fallbacks()
