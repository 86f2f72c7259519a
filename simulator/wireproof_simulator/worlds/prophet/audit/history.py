"""Judges what clients were told. It knows their requests and what lies on the disks, and nothing of raft's rules."""

from bisect import bisect_left

from wireproof_simulator.kernel.world import Invariant
from wireproof_simulator.worlds.prophet.clients.requests import Request
from wireproof_simulator.worlds.prophet.raft.keys import contains
from wireproof_simulator.worlds.prophet.raft.shard import subject
from wireproof_simulator.worlds.prophet.store.cluster import Cluster

WRITES_KEPT = Invariant(
    "no-acknowledged-write-lost", "Every write that a client was told is done stays in its key.", loses_data=True
)
READS_FRESH = Invariant("no-stale-read", "A read finds every write that was done, or read, before it began.")

PROMISES = (WRITES_KEPT, READS_FRESH)


class History:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._promised: dict[bytes, int] = {}
        """For each key, the writes that were acknowledged or read."""
        self._promised_at: dict[tuple[bytes, int], float] = {}
        self._owed: dict[Request, int] = {}
        self._reads_judged = 0

    def unjudged(self) -> dict[str, str]:
        reasons = {} if self._promised else {WRITES_KEPT.name: "no client wrote"}
        return reasons | ({} if self._reads_judged else {READS_FRESH.name: "no client read a key that was written"})

    def began(self, request: Request) -> None:
        if not request.write and (owed := self._promised.get(request.key)):
            self._owed[request] = owed

    def ended(self, request: Request) -> None:
        owed, key = self._owed.pop(request, 0), request.key
        if request.value is None:
            return
        self._reads_judged += bool(owed)
        if missing := owed & ~request.value:
            problem = f"{request.store} answered a read of key {key.hex()} without {self._name(key, missing)}"
            if self._is_anywhere(key, missing):
                self._fail(READS_FRESH, request.shard, problem)
            self._fail(WRITES_KEPT, request.shard, f"{problem}, and no store has it")
        known = self._promised.get(key, 0)
        if new := (request.write | request.value) & ~known:
            self._promised[key] = known | new
            self._promised_at[key, new.bit_length()] = self._cluster.simulation.now

    def check_disks(self) -> None:
        """For the writes that no read has asked for. A replica that is behind owes nothing yet."""
        promised, ordered = self._promised, sorted(self._promised)
        for group in self._cluster.groups.values() if ordered else ():
            start, end = group.latest.span
            own = ordered[bisect_left(ordered, start) : bisect_left(ordered, end) if end else None]
            for replica in group.replicas.values() if own and group.is_running else ():
                for key in own if replica.shard and replica.commit == group.index else ():
                    if missing := promised[key] & ~replica.data.get(key, 0):
                        problem = f"{replica.store} is up to date, and holds key {key.hex()}"
                        self._fail(WRITES_KEPT, group.id, f"{problem} without {self._name(key, missing)}")

    def _is_anywhere(self, key: bytes, writes: int) -> bool:
        groups = (group for group in self._cluster.groups.values() if group.is_running)
        replicas = (each for group in groups if contains(group.latest.span, key) for each in group.replicas.values())
        return any(replica.data.get(key, 0) & writes == writes for replica in replicas)

    def _name(self, key: bytes, writes: int) -> str:
        number = writes.bit_length()
        time = self._promised_at.get((key, number))
        return f"its write {number}" + (f", of which a client was told at {time:.3f}s" if time else "")

    def _fail(self, invariant: Invariant, shard_id: int, message: str) -> None:
        self._cluster.simulation.violate(invariant.name, subject(shard_id), message)
