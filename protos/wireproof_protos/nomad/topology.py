"""A machine's NUMA layout as Nomad describes it to plugins. Speeds and compute are in MHz."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

from wireproof_protos.pb import nomad_base as pb

LOCAL_DISTANCE = 10
CLIENT_PORTS = (14000, 14512)
LARGEST_CORE_ID = 2**16 - 1


class Grade(StrEnum):
    """On Linux this tells only whether the CPU has a hyperthread sibling."""

    PERFORMANCE = "performance"
    EFFICIENCY = "efficiency"


@dataclass(frozen=True, slots=True)
class Core:
    """One logical CPU."""

    id: int
    node: int = 0
    socket: int = 0
    grade: Grade = Grade.PERFORMANCE
    base_speed: int = 0
    max_speed: int = 0
    guess_speed: int = 0
    disabled: bool = False

    @property
    def speed(self) -> int:
        return self.base_speed or self.max_speed or self.guess_speed


@dataclass(frozen=True)
class Topology:
    nodes: tuple[int, ...]
    """Ids, ascending. They may have gaps."""
    distances: tuple[tuple[int, ...], ...]
    """The SLIT, by position in `nodes`. It is empty on a machine that Nomad could not read."""
    cores: tuple[Core, ...]
    total_override: int = 0
    """The client's cpu_total_compute."""
    withheld: int = 0
    """The client's reserved.cpu."""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.distances) for row in self.distances):
            raise ValueError("the table of distances is not square")

    @classmethod
    def fallback(cls, cores: int, speed: int) -> Self:
        """What Nomad makes of a machine that lacks nodes, distances or speeds, as most virtual ones do."""
        return cls((0,), (), tuple(Core(id_, base_speed=speed) for id_ in range(cores)))

    @cached_property
    def sockets(self) -> tuple[int, ...]:
        return tuple(sorted({core.socket for core in self.cores}))

    @cached_property
    def usable_cores(self) -> tuple[Core, ...]:
        return tuple(core for core in self.cores if not core.disabled)

    @cached_property
    def total_compute(self) -> int:
        return self.total_override or sum(core.speed for core in self.cores)

    @cached_property
    def usable_compute(self) -> int:
        """What the node publishes. Where more is withheld than exists this is 0, while Nomad's wraps around."""
        return self.total_override or max(0, sum(core.speed for core in self.usable_cores) - self.withheld)

    @property
    def schedulable_compute(self) -> int:
        """What the scheduler hands out, which unlike usable compute counts disabled cores."""
        return max(0, self.total_compute - self.withheld)

    def cores_of(self, node: int) -> tuple[Core, ...]:
        return tuple(core for core in self.cores if core.node == node)

    def distance(self, from_node: int, to_node: int) -> int:
        """Between two node ids. Without a table, all memory is local."""
        if not self.distances:
            return LOCAL_DISTANCE
        return self.distances[self.nodes.index(from_node)][self.nodes.index(to_node)]

    def configured(
        self,
        *,
        cpu_total_compute: int = 0,
        reserved_cpu: int = 0,
        reserved_cores: Collection[int] = (),
        reservable_cores: Collection[int] = (),
    ) -> Self:
        """With the client settings of these names. As in Nomad, reservable_cores overrules reserved_cores."""

        def disabled(core: Core) -> bool:
            return core.id not in reservable_cores if reservable_cores else core.id in reserved_cores

        return replace(
            self,
            cores=tuple(replace(core, disabled=core.disabled or disabled(core)) for core in self.cores),
            total_override=cpu_total_compute or self.total_override,
            withheld=reserved_cpu or self.withheld,
        )

    def to_message(self) -> pb.ClientTopology:
        return pb.ClientTopology(
            node_ids=self.nodes,
            distances=pb.ClientTopologySLIT(
                dimension=len(self.distances), values=[value for row in self.distances for value in row]
            ),
            cores=[
                pb.ClientTopologyCore(
                    socket_id=core.socket,
                    node_id=core.node,
                    core_id=core.id,
                    core_grade=pb.Performance if core.grade is Grade.PERFORMANCE else pb.Efficiency,
                    disable=core.disabled,
                    base_speed=core.base_speed,
                    max_speed=core.max_speed,
                    guess_speed=core.guess_speed,
                )
                for core in self.cores
            ],
            override_total_compute=self.total_override,
            override_withold_compute=self.withheld,
        )

    @classmethod
    def from_message(cls, message: pb.ClientTopology) -> Self:
        """Raises ValueError for a SLIT of the wrong length."""
        size, values = message.distances.dimension, tuple(message.distances.values)
        if len(values) != size**2:
            raise ValueError(f"a SLIT of dimension {size} needs {size**2} values, not {len(values)}")
        cores = tuple(
            Core(
                core.core_id,
                core.node_id,
                core.socket_id,
                Grade.PERFORMANCE if core.core_grade == pb.Performance else Grade.EFFICIENCY,
                core.base_speed,
                core.max_speed,
                core.guess_speed,
                core.disable,
            )
            for core in message.cores
        )
        rows = tuple(values[row * size : (row + 1) * size] for row in range(size))
        overrides = message.override_total_compute, message.override_withold_compute
        return cls(tuple(message.node_ids), rows, cores, *overrides)


def nomad_config(topology: Topology | None) -> pb.NomadConfig:
    """What SetConfig carries on the service launch, to drivers and devices alike."""
    lowest, highest = CLIENT_PORTS
    message = topology.to_message() if topology else None
    return pb.NomadConfig(driver=pb.NomadDriverConfig(ClientMinPort=lowest, ClientMaxPort=highest, Topology=message))


def parse_ids(text: str) -> list[int]:
    """A Linux id list such as 0-3,8. Raises ValueError."""
    ids: set[int] = set()
    for part in filter(None, map(str.strip, text.split(","))):
        first, dash, last = part.partition("-")
        bounds = (first, last if dash else first)
        if not all(bound.isdecimal() for bound in bounds) or not int(first) <= int(bounds[1]) <= LARGEST_CORE_ID:
            raise ValueError(f"{text.strip()!r} is not a list of ids up to {LARGEST_CORE_ID}, such as 0-3,8")
        ids.update(range(int(first), int(bounds[1]) + 1))
    return sorted(ids)


def format_ids(ids: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for id_ in sorted(ids):
        if runs and id_ <= runs[-1][1] + 1:
            runs[-1][1] = id_
        else:
            runs.append([id_, id_])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
