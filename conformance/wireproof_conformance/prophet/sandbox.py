"""A check's own corner of the server: its connections, and ids, a group, a key range and labels that no other has."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

from wireproof_conformance.engine import Failed, Inconclusive, NotRun
from wireproof_conformance.engine.transcript import Transcript
from wireproof_conformance.prophet.link import NeedsAnEmptyServer
from wireproof_conformance.prophet.peer import Peer
from wireproof_conformance.prophet.session import ProphetSession
from wireproof_conformance.prophet.values import (
    MIB,
    changed,
    expect_alike,
    leader_of,
    pairs,
    report_facts,
    roomy,
    shard_facts,
)
from wireproof_conformance.prophet.watch import ShardEvent, Watch
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.adapters import MetadataError
from wireproof_protos.prophet.calls import MAX_LISTED, ShardReport, Snapshot, request
from wireproof_protos.prophet.events import ALL_EVENTS, EventType

KEY_SPACE = b"wireproof/"
"""Every key of the suite starts with this."""

FENCE = "exclusive"
"""A store with this label takes replicas only under a rule that asks for it."""

TOO_MANY_TO_MERGE = 300_000

_SUBSCRIPTIONS = 5


class Sandbox:
    def __init__(self, session: ProphetSession, transcript: Transcript | None = None) -> None:
        self.session = session
        self.run = session.run
        self.link = session.link
        self.settings = session.settings
        self.transcript = transcript or session.run.transcript
        self.peers: list[Peer] = []
        self._markers = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def close(self) -> None:
        for peer in self.peers:
            peer.close()
            peer.forget()

    def connect(self, label: str = "", address: Address | None = None) -> Peer:
        self.peers.append(Peer(self.link, self.transcript, label, address))
        return self.peers[-1]

    @cached_property
    def peer(self) -> Peer:
        return self.connect()

    def has(self, name: str) -> bool:
        """Whether the request may be sent, for a check that can do without it."""
        return name not in self.link.missing

    # Names

    def new_ids(self, count: int) -> list[int]:
        with self.peer.off_the_record():
            replies = self.peer.pipeline([request("AllocID") for _ in range(count)])
        return [self.peer.require_success("AllocID", reply).allocID.id for reply in replies]

    def new_id(self) -> int:
        return self.new_ids(1)[0]

    def unknown_id(self) -> int:
        """One that no counter will reach, had without asking the server."""
        return (1 << 62) + self.run.random().getrandbits(60)

    def new_group(self) -> int:
        """Far from real groups, and with no byte above 127, so that only PRO-FRM-008 depends on binary group keys."""
        number = self.new_id()
        return 0x77 << 40 | sum((number >> 7 * place & 0x7F) << 8 * place for place in range(5))

    @cached_property
    def group(self) -> int:
        return self.new_group()

    @cached_property
    def tag(self) -> str:
        return f"wireproof-{self.new_id()}"

    def key(self, suffix: str) -> bytes:
        """From `key("")` to `key("~")` is the check's range, in every group."""
        return KEY_SPACE + f"{self.tag.removeprefix('wireproof-')}/{suffix}".encode()

    # Stores

    def new_store(self, **fields: Any) -> meta.Store:
        """Not yet put. Its addresses can never be resolved."""
        number = self.new_id()
        host = f"store-{number}.wireproof.invalid"
        return changed(meta.Store(id=number, clientAddr=f"{host}:1", raftAddr=f"{host}:2"), **fields)

    def put_store(self, **fields: Any) -> meta.Store:
        store = self.new_store(**fields)
        self.peer.put_store(store)
        return store

    def idle_stores(self) -> list[int]:
        """They hold the shards of most checks. They never send a heartbeat, so the scheduler has no use for them."""
        return self.session.shared(_put_idle_stores, on_the_server=True)

    def hosts(self) -> list[int]:
        """Healthy stores for the default rule, one more than it needs. Each has just sent a heartbeat."""
        hosts = self.session.shared(_put_hosts, on_the_server=True)
        with self.peer.off_the_record():
            for host in hosts:
                self.peer.store_heartbeat(roomy(host))
        return hosts

    def fenced_store(self, fence: str = "", **fields: Any) -> meta.Store:
        return self.put_store(labels=pairs(**{FENCE: self.tag + fence}), **fields)

    # Shards

    def new_report(
        self, start: str = "a", end: str | None = "m", *, stores: Sequence[int] = (), version: int = 5, **fields: Any
    ) -> ShardReport:
        """Of a new shard, led by its first replica. An `end` of None is unbounded."""
        stores = stores or self.idle_stores()
        shard_id, *replica_ids = self.new_ids(1 + len(stores))
        shard = meta.Shard(
            id=shard_id,
            group=self.group,
            start=self.key(start),
            end=b"" if end is None else self.key(end),
            epoch=metapb.ResourceEpoch(confVer=5, version=version),
            replicas=[metapb.Replica(id=id_, containerID=on) for id_, on in zip(replica_ids, stores, strict=True)],
            unique=f"{self.tag}-{shard_id}",
        )
        return self.report_of(changed(shard, **fields))

    def report_of(self, shard: meta.Shard) -> ShardReport:
        if not shard.replicas:
            raise Failed(f"The replicas of shard {shard.id}", expected="at least one", received="none")
        stats = metapb.ResourceStats(approximateSize=MIB, approximateKeys=TOO_MANY_TO_MERGE)
        return ShardReport(shard, shard.replicas[0], term=5, stats=stats)

    def running_shard(self, start: str = "a", end: str | None = "m", **fields: Any) -> ShardReport:
        report = self.new_report(start, end, **fields)
        self.peer.shard_heartbeat(report)
        return report

    def wanted_shard(self, start: str = "a", end: str = "m", **fields: Any) -> meta.Shard:
        """An entry for CreateResources."""
        shard = meta.Shard(group=self.group, start=self.key(start), end=self.key(end), unique=f"{self.tag}-{start}")
        return changed(shard, **fields)

    def create(self, watch: Watch, wanted: meta.Shard, least_replicas: Iterable[int] = ()) -> ShardEvent:
        self.hosts()
        self.peer.create_shards([wanted], least_replicas)
        return watch.first_of(lambda: watch.creations(wanted.unique), f"a create event with unique {wanted.unique!r}")

    # What the server knows

    def watch(self, mask: int = ALL_EVENTS) -> Watch:
        for _ in range(_SUBSCRIPTIONS):
            watch = Watch(self.connect("watcher"), mask, self.session.event_patience, self._is_ours)
            if not watch.overtaken:
                break
            watch.peer.close()
        return watch

    def init_event(self) -> rpc.InitEventData:
        spent = self.link.allowance.spent
        watch = self.watch(EventType.INIT)
        watch.peer.close()
        # A check can take many snapshots of a large cluster, and keeps none for long.
        self.peers.remove(watch.peer)
        self.link.allowance.spent = spent
        return watch.first.event.initEvent

    def snapshot(self) -> Snapshot:
        event = self.init_event()
        if len(event.leaders) != len(event.resources):
            expected = f"{len(event.resources)}, one for each shard"
            failure = Failed("The leaders in an init event", expected=expected, received=str(len(event.leaders)))
            raise self.link.run.blame("PRO-WAT-003", failure)
        try:
            return Snapshot.of(event, self.link.adapter)
        except MetadataError as error:
            raise Failed("An init event", expected="the stores and shards", received=str(error)) from None

    def expect_known(self, *reports: ShardReport, gone: Iterable[ShardReport] = (), after: str) -> None:
        """An init event shows each shard as in its report, and none of those that are `gone`."""
        known = self.snapshot()
        expected = {report.shard.id: report_facts(report) for report in reports}
        for id_ in (*expected, *(report.shard.id for report in gone)):
            found = shard_facts(known.shards[id_], known.leaders[id_]) if id_ in known.shards else None
            expect_alike(found, expected.get(id_), f"Shard {id_} in an init event after {after}")

    def await_announcement(self, watch: Watch, report: ShardReport) -> None:
        expected = report_facts(report)

        def announced() -> list[dict[str, object]]:
            return [shard_facts(event.shard, event.leader) for event in watch.about(report.shard.id)]

        if not watch.wait(lambda: expected in announced()):
            subject = f"The last resource event for shard {report.shard.id} within {watch.patience:g} s"
            expect_alike(announced()[-1] if announced() else None, expected, subject)

    def drain(self, watch: Watch) -> None:
        """Returns once the watcher has the events of all that came before, as shown by the event of one more shard."""
        self._markers += 1
        with self.peer.off_the_record():
            marker = self.running_shard(f"~{self._markers}", f"~{self._markers}!")
        watch.first_of(lambda: watch.about(marker.shard.id), f"an event for the new shard {marker.shard.id}")
        # A server may order the events of each shard alone.
        watch.wait(lambda: False, 0.05)

    def commands_after(self, report: ShardReport, seconds: float) -> list[rpc.ResourceHeartbeatRsp]:
        """What the leader's store is told about the shard when it sends this heartbeat. Ends at a destroyDirectly."""
        store = self.connect(f"store {leader_of(report).containerID}")
        store.register(leader_of(report).containerID)

        def told() -> list[rpc.ResourceHeartbeatRsp]:
            return [command for command in store.connection.commands if command.resourceID == report.shard.id]

        with contextlib.closing(store):
            # More than once, however long the first takes, since a registration takes effect in its own time.
            for _ in range(math.ceil(seconds / 0.25)):
                store.offer(report)
                with store.minding("ResourceHeartbeat"):
                    if store.connection.wait(lambda: any(command.destroyDirectly for command in told()), 0.25):
                        break
            return told()

    # Rules

    def new_rule(self, **fields: Any) -> rpc.PlacementRule:
        """One voter over the check's range, in a rule group of its own."""
        self.session.shared(_require_room_for_rules)
        rule = rpc.PlacementRule(groupID=self.tag, id="rule", startKey=self.key(""), endKey=self.key("~"), count=1)
        return changed(rule, **fields)

    def put_rule(self, **fields: Any) -> rpc.PlacementRule:
        rule = self.new_rule(**fields)
        self.peer.put_rule(rule)
        return rule

    def fence(self, count: int, fence: str = "") -> list[str]:
        """Returns the `ruleGroups` of a shard that is to have this many voters, on fenced stores only."""
        return [self.put_rule(groupID=self.tag + fence, count=count, labelConstraints=self.behind(fence)).groupID]

    def behind(self, fence: str = "") -> list[rpc.LabelConstraint]:
        return [rpc.LabelConstraint(key=FENCE, op=rpc.In, values=[self.tag + fence])]

    def default_rules(self) -> list[rpc.PlacementRule]:
        """Those of a shard without rules of our own. Empty if the server does not tell."""
        return self.session.shared(_default_rules)

    def default_replicas(self) -> int:
        """How many such a shard is due. It ends the check if the server's rules and the settings disagree."""
        expected, counts = self.settings.replicas, [rule.count for rule in self.default_rules()]
        if len(counts) > 1:
            reason = (
                "The server has placement rules of its own, so wireproof cannot tell which replicas a shard should "
                "have."
            )
            raise NeedsAnEmptyServer(reason) if self.session.used else Inconclusive(reason)
        if counts and counts != [expected]:
            reason = f"The server's default rule asks for {counts[0]} replicas, and the settings say {expected}."
            stated = "replicas" in self.settings.model_fields_set
            raise Inconclusive(reason) if stated else NotRun(reason, option="--settings")
        return expected

    def _is_ours(self, shard: meta.Shard) -> bool:
        return (
            "tag" in vars(self) and shard.start.startswith(self.key("")) and not shard.start.startswith(self.key("~"))
        )


def foreign_shards(box: Sandbox) -> list[meta.Shard]:
    """Those of somebody else that reach into the suite's keys."""
    shards = map(box.link.adapter.decode_shard, box.init_event().resources[:MAX_LISTED])
    return [shard for shard in shards if shard.start < KEY_SPACE and (not shard.end or shard.end > KEY_SPACE)]


def _put_idle_stores(session: ProphetSession) -> list[int]:
    with Sandbox(session) as box, box.peer.off_the_record():
        return [box.put_store().id for _ in range(max(3, session.settings.replicas))]


def _put_hosts(session: ProphetSession) -> list[int]:
    with Sandbox(session) as box, box.peer.off_the_record():
        return [box.put_store().id for _ in range(session.settings.replicas + 1)]


def _require_room_for_rules(session: ProphetSession) -> None:
    with Sandbox(session, Transcript()) as box:
        if not session.options.hazards and (shards := foreign_shards(box)):
            raise NotRun(
                f"This check's placement rule would have a boundary inside shard {shards[0].id}, which is not the "
                "suite's. The split that Prophet then orders ends a real store.",
                option="--hazards",
            )


def _default_rules(session: ProphetSession) -> list[rpc.PlacementRule]:
    with Sandbox(session, Transcript()) as box:
        if not (box.has("GetAppliedRules") and box.has("ResourceHeartbeat")):
            return []
        asked = request("GetAppliedRules", resourceID=box.running_shard().shard.id)
        reply = box.peer.attempt(asked, session.run.timeout)
        return list(reply.getAppliedRules.rules) if reply else []
