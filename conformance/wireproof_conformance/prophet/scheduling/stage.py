"""A sandbox whose stores and shards stay alive while its scene waits."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wireproof_conformance.engine import Failed, Inconclusive, NotRun
from wireproof_conformance.engine.transcript import Transcript
from wireproof_conformance.prophet.link import NeedsAnEmptyServer
from wireproof_conformance.prophet.peer import Peer
from wireproof_conformance.prophet.sandbox import Sandbox, foreign_shards
from wireproof_conformance.prophet.scheduling.cast import Cast, PlayedShard, PlayedStore
from wireproof_conformance.prophet.session import ProphetSession
from wireproof_conformance.prophet.values import roomy, rule_names
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.calls import ShardReport
from wireproof_protos.prophet.group_keys import encode_group_key

REPAIRED_GROUP = 0
"""The only one that the real server repairs by default."""

QUIET_SECONDS = 2.0


@dataclass(frozen=True)
class Wait:
    """Yielded by a scene, which goes on when the condition holds or the time is up."""

    seconds: float
    until: Callable[[], object] = lambda: False


Script = Iterator[Wait]


class Stage(Sandbox):
    def __init__(self, session: ProphetSession, cast: Cast) -> None:
        super().__init__(session, Transcript())
        self.cast = cast
        self.shards: list[PlayedShard] = []

    def close(self) -> None:
        self.cast.dismiss(self.peers, self.shards)
        super().close()

    def play_store(self, store_id: int, **stats: Any) -> int:
        """From now on it is registered and sends heartbeats."""
        played = PlayedStore(self.registered(store_id), roomy(store_id, **stats), beat_at=time.monotonic())
        self.peer.store_heartbeat(played.stats)
        self.cast.stores[store_id] = played
        return store_id

    def registered(self, store_id: int, label: str = "") -> Peer:
        peer = self.connect(f"store {store_id}{label}")
        peer.register(store_id)
        self.cast.listen_on(peer)
        return peer

    def fenced_stores(self, count: int, fence: str = "") -> list[int]:
        return [self.play_store(self.fenced_store(fence).id) for _ in range(count)]

    def confine(self, count: int) -> None:
        """Like `fence`, but by hiding the default rule: the real balancers never move a shard that has `ruleGroups`."""
        group = next((rule.groupID for rule in self.default_rules()), "prophet")
        rule = self.put_rule(
            groupID=group, id=self.tag, index=1, override=True, count=count, labelConstraints=self.behind()
        )
        if rule_names(self.peer.applied_rules(self.running_shard("y", "z").shard.id)) != rule_names([rule]):
            raise Inconclusive("A rule with override did not become the only one of its range.")

    def shard_report(self, stores: Sequence[int], balanced_with: str = "", **fields: Any) -> ShardReport:
        """It touches no other shard, and has a schedule group to itself unless it is `balanced_with` some."""
        if blocking := self.session.shared(_in_the_way):
            raise NeedsAnEmptyServer(f"This check's shards would displace shard {blocking} of group {REPAIRED_GROUP}.")
        place = chr(ord("a") + len(self.shards))
        start, end = fields.pop("start", f"{place}0"), fields.pop("end", f"{place}9")
        report = self.new_report(start, end, stores=stores, group=REPAIRED_GROUP, **fields)
        label = f"{self.tag}-{balanced_with or report.shard.id}"
        return dataclasses.replace(report, group_key=encode_group_key(REPAIRED_GROUP) + b"\0" + label.encode())

    def play(self, report: ShardReport, *, obedient: bool = True, carrier: Peer | None = None) -> PlayedShard:
        shard = PlayedShard([], self.transcript, obedient, carrier)
        self.shards.append(shard)
        self.cast.shards[report.shard.id] = shard
        self.cast.advance(shard, report)
        return shard

    def lone_replica(self, store: int | None = None, **options: Any) -> PlayedShard:
        """A shard that the default rule wants more replicas of."""
        if self.default_replicas() < 2:
            raise NotRun("This check needs a server with a default of at least two replicas.", option="--settings")
        return self.play(self.shard_report([store or self.hosts()[0]]), **options)

    def require(self, condition: Callable[[], object], expected: str, seconds: float | None = None) -> Script:
        """Waits for the scheduler to bring something about, and fails if it does not."""
        seconds = seconds or self.session.patience
        yield Wait(seconds, condition)
        if condition():
            return
        if self.session.used or self.session.restarted:
            reason = (
                f"Waited {seconds:g} s for {expected}. A server that has old shards may be waiting for their "
                "heartbeats, or be busy repairing them."
            )
            raise NeedsAnEmptyServer(reason) if self.session.used else Inconclusive(reason)
        raise Failed(
            "The commands from the scheduler", expected=expected, received=f"no such command within {seconds:g} s"
        )

    def witness(self, condition: Callable[[], object], expected: str, seconds: float | None = None) -> Script:
        """The same for something that is not the requirement, but without which it cannot be judged."""
        try:
            yield from self.require(condition, expected, seconds)
        except Failed as failure:
            raise Inconclusive(f"This check needs {expected}, and there was {failure.received}.") from None

    def scheduler_pass(self, unless: Callable[[], object]) -> Script:
        """The scheduler's chance to do what it should not: it deals with a later shard, and then has more time."""
        later = self.lone_replica()
        yield from self.witness(lambda: later.orders or unless(), "a command for a shard with too few replicas")
        yield Wait(QUIET_SECONDS, unless)


def reported_down(report: ShardReport, place: int, seconds: int) -> ShardReport:
    down = metapb.ReplicaStats(replica=report.shard.replicas[place], downSeconds=seconds)
    return dataclasses.replace(report, down=[down])


def _in_the_way(session: ProphetSession) -> int | None:
    with Sandbox(session, Transcript()) as box:
        return next((shard.id for shard in foreign_shards(box) if shard.group == REPAIRED_GROUP), None)
