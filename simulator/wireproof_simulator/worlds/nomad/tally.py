"""How well tasks were placed, by their kind."""

from collections import defaultdict
from dataclasses import dataclass

from wireproof_protos.nomad.topology import format_ids
from wireproof_reports.simulation import Column, Figure, Table
from wireproof_simulator.kernel.world import figure
from wireproof_simulator.worlds.nomad.assignments import Assignment

_COLUMNS = [
    Column(name="kind", label="Kind"),
    Column(name="starts", label="Starts", unit="count"),
    Column(name="split", label="Split over NUMA nodes", unit="share"),
    Column(name="mean_speed", label="Mean speed", unit="ratio"),
    Column(name="least_speed", label="Least speed", unit="ratio"),
    Column(name="slowest", label="The slowest"),
]


@dataclass
class _Kind:
    starts: int = 0
    split: int = 0
    speeds: float = 0.0
    least_speed: float = float("inf")
    slowest: str = ""


class Tally:
    def __init__(self) -> None:
        self._kinds: defaultdict[str, _Kind] = defaultdict(_Kind)

    def add(self, assignment: Assignment) -> None:
        grant = assignment.grant
        if grant.cores:
            kind = self._kinds[assignment.task.kind]
            kind.starts += 1
            kind.split += grant.nodes > 1
            kind.speeds += grant.speed
            if grant.speed < kind.least_speed:
                nodes = f"{grant.nodes} nodes" if grant.nodes > 1 else "one node"
                kind.least_speed = grant.speed
                kind.slowest = f"{assignment.task}: cores {format_ids(grant.cores)} of {assignment.machine}, on {nodes}"

    def figures(self, policy: str) -> list[Figure]:
        kinds = self._kinds.values()
        starts = sum(kind.starts for kind in kinds)
        split = sum(kind.split for kind in kinds) / starts if starts else None
        speed = sum(kind.speeds for kind in kinds) / starts if starts else None
        note = f"placed by {policy}" if starts else "no task held cores"
        return [
            figure("tasks_split", "Tasks split over NUMA nodes", split, "share", note),
            figure("task_speed", "Mean task speed", speed, "ratio", "1 is nominal"),
        ]

    def table(self, policy: str) -> Table:
        return Table(
            name="placement",
            title=f"Cores under {policy}",
            note="A task whose cores lie on several NUMA nodes reaches part of its memory from afar, and runs slower.",
            columns=_COLUMNS,
            rows=[
                [name, kind.starts, kind.split / kind.starts, kind.speeds / kind.starts, kind.least_speed, kind.slowest]
                for name, kind in sorted(self._kinds.items())
            ],
        )
