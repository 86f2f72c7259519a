"""Four plausible machines. They are typical shapes, not measurements of any product."""

from wireproof_protos.nomad.topology import LOCAL_DISTANCE, Core, Grade, Topology


def _server(
    *, nodes_per_socket: int, cores_per_node: int, near: int, far: int, base_speed: int, max_speed: int
) -> Topology:
    """Two sockets with two threads a core. As on Linux, CPU i and CPU i + n/2 are siblings."""
    nodes = tuple(range(2 * nodes_per_socket))

    def distance(one: int, other: int) -> int:
        if one == other:
            return LOCAL_DISTANCE
        return near if one // nodes_per_socket == other // nodes_per_socket else far

    homes = [node for _thread in range(2) for node in nodes for _core in range(cores_per_node)]
    return Topology(
        nodes,
        tuple(tuple(distance(one, other) for other in nodes) for one in nodes),
        tuple(
            Core(id_, node, node // nodes_per_socket, base_speed=base_speed, max_speed=max_speed)
            for id_, node in enumerate(homes)
        ),
    )


PRESETS: dict[str, Topology] = {
    "cloud-vm": Topology.fallback(cores=8, speed=2500),
    "two-socket": _server(nodes_per_socket=1, cores_per_node=16, near=10, far=21, base_speed=2400, max_speed=3400),
    "chiplet": _server(nodes_per_socket=4, cores_per_node=8, near=12, far=32, base_speed=2800, max_speed=3700),
    "hybrid": Topology(
        (0,),
        ((LOCAL_DISTANCE,),),
        (
            *(Core(id_, base_speed=3200, max_speed=5000) for id_ in range(16)),
            *(Core(id_, grade=Grade.EFFICIENCY, base_speed=2400, max_speed=3800) for id_ in range(16, 24)),
        ),
    ),
}
