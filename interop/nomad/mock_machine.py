"""Writes the files of /sys and /proc that a machine with a given topology would have."""

from pathlib import Path

from wireproof_protos.nomad.topology import Core, Grade, Topology, format_ids

MOUNTED = ("sys/devices/system", "proc/cpuinfo")
TWO_NODE_VM = Topology(
    (0, 1), ((10, 20), (20, 10)), tuple(Core(id_, id_ % 2, id_ % 2, guess_speed=2500) for id_ in range(4))
)


def write_machine(topology: Topology, root: Path) -> Path:
    """One with no distances gets no cpufreq, as a virtual machine has none."""
    everything = format_ids(core.id for core in topology.cores)
    files: dict[str, object] = {"node/online": format_ids(topology.nodes)}
    files |= {f"cpu/{name}": everything for name in ("online", "possible", "present")}
    for node in topology.nodes:
        files[f"node/node{node}/distance"] = " ".join(str(topology.distance(node, other)) for other in topology.nodes)
        files[f"node/node{node}/cpulist"] = format_ids(core.id for core in topology.cores_of(node))
    threaded = [core.id for core in topology.cores if core.grade is Grade.PERFORMANCE]
    half = len(threaded) // 2
    sibling = dict(zip(threaded, threaded[half:] + threaded[:half], strict=True))
    for core in topology.cores:
        cpu = f"cpu/cpu{core.id}"
        files[f"{cpu}/topology/physical_package_id"] = core.socket
        files[f"{cpu}/topology/thread_siblings_list"] = format_ids({core.id, sibling.get(core.id, core.id)})
        if topology.distances:
            speeds = {"cpuinfo_max_freq": core.max_speed, "base_frequency": core.base_speed}
            files |= {f"{cpu}/cpufreq/{name}": speed * 1000 for name, speed in speeds.items() if speed}
    texts = {f"sys/devices/system/{name}": f"{content}\n" for name, content in files.items()}
    texts["proc/cpuinfo"] = "".join(f"processor\t: {c.id}\ncpu MHz\t\t: {c.speed}.000\n\n" for c in topology.cores)
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
