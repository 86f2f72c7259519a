"""Reads a Linux machine's topology from the files that a Nomad agent reads."""

import re
from dataclasses import replace
from pathlib import Path

from wireproof_protos.errors import InputError
from wireproof_protos.nomad.topology import Core, Grade, Topology, parse_ids

_SYSTEM = "sys/devices/system"
_GUESSED_SPEED = 1000
"""Nomad's figure for a CPU that tells nothing about its speed."""


def read_machine(root: Path = Path("/")) -> Topology:
    """`root` holds sys and proc. Unlike Nomad, this keeps the CPUs that come after an offline one."""
    system = root / _SYSTEM
    online = _ids(system / "cpu/online")
    if not online:
        raise InputError(
            f"{system / 'cpu/online'} is missing or empty, so this is not a Linux machine's sysfs. "
            "Name a preset or a topology file instead."
        )
    nodes = _ids(system / "node/online")
    distances = tuple(tuple(_numbers(system / f"node/node{node}/distance")) for node in nodes)
    homes = {id_: node for node in nodes for id_ in _ids(system / f"node/node{node}/cpulist")}
    cores = tuple(_core(system / f"cpu/cpu{id_}", id_, homes[id_]) for id_ in online if id_ in homes)
    speed = _reported_speed(root, system / f"cpu/cpu{online[0]}")
    if cores and all(len(row) == len(nodes) for row in distances):
        machine = Topology(tuple(nodes), distances, cores)
        if machine.total_compute:
            return machine
        if len(nodes) > 1 or len(machine.sockets) > 1:
            # A virtual machine has no cpufreq. An agent that runs as root asks dmidecode then, and keeps the layout.
            return replace(machine, cores=tuple(replace(core, guess_speed=speed) for core in cores))
    return Topology.fallback(len(online), speed)


def _core(folder: Path, id_: int, node: int) -> Core:
    if _text(folder / "cpufreq/scaling_driver") == "acpi-cpufreq":
        base_speed = _number(folder / "acpi_cppc/nominal_freq")
    else:
        base_speed = _number(folder / "cpufreq/base_frequency") // 1000
    return Core(
        id_,
        node,
        socket=_number(folder / "topology/physical_package_id"),
        grade=Grade.PERFORMANCE if len(_ids(folder / "topology/thread_siblings_list")) > 1 else Grade.EFFICIENCY,
        base_speed=base_speed,
        max_speed=_max_speed(folder),
    )


def _max_speed(folder: Path) -> int:
    return _number(folder / "cpufreq/cpuinfo_max_freq") // 1000


def _reported_speed(root: Path, first_cpu: Path) -> int:
    reported = re.search(r"^(?:cpu MHz|clock)\s*:\s*([0-9]{1,9})", _text(root / "proc/cpuinfo"), re.MULTILINE)
    return _max_speed(first_cpu) or (int(reported[1]) if reported else 0) or _GUESSED_SPEED


def _text(path: Path) -> str:
    """Empty for a file that this kernel or machine lacks."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _ids(path: Path) -> list[int]:
    try:
        return parse_ids(_text(path))
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def _numbers(path: Path) -> list[int]:
    """Kernels write -1 or <unknown> where they do not know, and that reads as nothing."""
    words = _text(path).split()
    return [int(word) for word in words] if all(word.isdecimal() for word in words) else []


def _number(path: Path) -> int:
    return next(iter(_numbers(path)), 0)
