"""What Prophet had the stores do, by its reason."""

from collections import Counter, defaultdict

from wireproof_reports.simulation import Column, Figure, Table
from wireproof_simulator.kernel.world import figure
from wireproof_simulator.worlds.prophet.store.cluster import Cluster

_COLUMNS = [
    Column(name="reason", label="Reason"),
    Column(name="commands", label="Commands", unit="count"),
    Column(name="leaders", label="Leaders moved", unit="count"),
    Column(name="snapshots", label="Snapshots", unit="count"),
    Column(name="bytes", label="Bytes moved", unit="bytes"),
]


class Moves:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._by_reason: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._balanced_at: float | None = None
        self._longest_balancing = 0.0

    def commanded(self, reason: str, *, moves_leader: bool) -> None:
        tally = self._by_reason[reason]
        tally["commands"] += 1
        tally["leaders"] += moves_leader
        if reason == "balance":
            self._balanced_at = self._cluster.simulation.now
            self._longest_balancing = max(self._longest_balancing, self._balanced_at - self._cluster.disturbed_at)

    def copied(self, reason: str, size: int) -> None:
        tally = self._by_reason[reason or "catching up"]
        tally["snapshots"] += 1
        tally["bytes"] += size

    def figure(self, quiet_for: float) -> Figure:
        """Balancing is over once there has been none for `quiet_for`."""
        cluster, last = self._cluster, self._balanced_at
        value, note, applies = None, "Prophet was still balancing", True
        if "unknown" in self._by_reason:
            note, applies = "an outside Prophet does not say why it moves a replica", False
        elif last is None and not cluster.section.balance:
            note, applies = "`balance` is off", False
        elif last is None or last + quiet_for <= cluster.simulation.now or not cluster.section.balance:
            value, note = self._longest_balancing, "from a change in the cluster to the last move for balance after it"
        return figure("time_to_balance", "Time to balance", value, "seconds", note, applies=applies)

    def tables(self) -> list[Table]:
        ordered = sorted(self._by_reason.items(), key=lambda item: -item[1]["commands"])
        rows: list[list[int | float | str | None]] = [
            [reason, *(tally[column.name] for column in _COLUMNS[1:])] for reason, tally in ordered
        ]
        return [Table(name="reasons", title="Why Prophet moved things", columns=_COLUMNS, rows=rows)] if rows else []
