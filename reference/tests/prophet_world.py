"""A Prophet core on a clock of its own, with stores that obey it at once."""

import heapq
import itertools
from collections import Counter, defaultdict

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.adapters import PROTOBUF
from wireproof_protos.prophet.calls import Calls, ShardReport, Snapshot, name_of, registration, request
from wireproof_protos.prophet.client import Refused
from wireproof_protos.prophet.connection import is_command
from wireproof_protos.prophet.events import ALL_EVENTS, EventType
from wireproof_protos.prophet.settings import Settings
from wireproof_reference.core import Close, Persist, Received, Send, SetTimer, Started, TimerFired
from wireproof_reference.prophet.core import ProphetCore
from wireproof_reference.prophet.server import StateInMemory

START = 1_700_000_000.0
MIB, TIB = 1 << 20, 1 << 40


class Node(Calls):
    adapter = PROTOBUF

    def __init__(self, seed=0, **settings):
        self.settings, self.seed = Settings(**settings), seed
        self.now, self.state = START, StateInMemory()
        self.inboxes, self.closed = defaultdict(list), []
        self.restart()

    def restart(self):
        self.core = ProphetCore(self.settings, seed=self.seed)
        self._queue, self._timers, self._order = [], {}, itertools.count()
        self.deliver(Started(self.state.load()))

    def deliver(self, event):
        effects = self.core.handle(event, self.now)
        for place, effect in enumerate(effects):
            if isinstance(effect, Send):
                self.inboxes[effect.peer].append(effect.message)
            elif isinstance(effect, Persist):
                assert place == 0, "something was told before it was durable"
                self.state.write(effect.writes)
            elif isinstance(effect, Close):
                self.closed.append(effect.peer)
            elif isinstance(effect, SetTimer):
                self._timers[effect.key] = order = next(self._order)
                if effect.seconds is not None:
                    heapq.heappush(self._queue, (self.now + effect.seconds, order, effect.key))
        return effects

    def wait(self, seconds):
        end = self.now + seconds
        while self._queue and self._queue[0][0] <= end:
            self.now, order, key = heapq.heappop(self._queue)
            if self._timers[key] == order:
                self.deliver(TimerFired(key))
        self.now = end

    def call(self, sent, peer="client"):
        self.deliver(Received(peer, sent))
        reply = self.inboxes[peer].pop()
        if reply.error:
            raise Refused(name_of(sent), reply.error)
        return reply

    def snapshot(self):
        reply = self.call(request("CreateWatcher", flag=EventType.INIT), "snapshot")
        return Snapshot.of(reply.event.initEvent, self.adapter)

    def watch(self, mask=ALL_EVENTS):
        """The list to which its responses are added."""
        self.call(request("CreateWatcher", flag=mask), "watcher")
        return self.inboxes["watcher"]


class World(Node):
    def __init__(self, seed=0, *, exact=True, **settings):
        self.stats, self.reports, self.dead, self.log = {}, {}, {}, []
        self.exact, self.obeys, self.delivered = exact, True, 0
        self._ids, self._accepted = itertools.count(1_000_000), {}
        super().__init__(seed, **settings)

    def restart(self):
        super().restart()
        for store in self.stats:
            self.deliver(Received("stores", registration(store)))

    def add_store(self, available=TIB, state=metapb.UP, **labels):
        id_ = len(self.stats) + 1
        pairs = [{"key": key, "value": value} for key, value in labels.items()]
        self.put_store(meta.Store(id=id_, clientAddr=f"store {id_}", labels=pairs, state=state))
        self.stats[id_] = metapb.ContainerStats(containerID=id_, capacity=TIB, available=available)
        self.store_heartbeat(self.stats[id_])
        self.deliver(Received("stores", registration(id_)))
        return id_

    def add_stores(self, count, **labels):
        return [self.add_store(**labels) for _ in range(count)]

    def add_shard(self, stores, mib=64, **fields):
        """Led from the first store. By default it follows the shard before it."""
        number = len(self.reports)
        fields = {"start": number.to_bytes(4, "big"), "end": (number + 1).to_bytes(4, "big"), **fields}
        replicas = [metapb.Replica(id=next(self._ids), containerID=store) for store in stores]
        shard = meta.Shard(id=next(self._ids), replicas=replicas, **{"epoch": {"version": 1, "confVer": 1}, **fields})
        report = ShardReport(shard, replicas[0], stats=metapb.ResourceStats(approximateSize=mib * MIB))
        self.reports[shard.id] = report
        self.shard_heartbeat(report)
        return report

    def kill(self, store):
        self.dead[store] = self.now
        for report in self.reports.values():
            if report.leader.containerID == store:
                alive = [each for each in voters(report) if each.containerID not in self.dead]
                report.leader, report.term = (
                    metapb.Replica(id=alive[0].id, containerID=alive[0].containerID),
                    report.term + 1,
                )

    def run(self, seconds):
        for _ in range(seconds):
            for store, stats in self.stats.items():
                if store not in self.dead:
                    self.store_heartbeat(stats)
            for report in list(self.reports.values()):
                self._beat(report)
            self.wait(1)
            pushed, self.inboxes["stores"] = self.inboxes["stores"], []
            assert all(map(is_command, pushed))
            for response in pushed:
                self._receive(response.resourceHeartbeat)

    def actions(self, report):
        """What the shard was told to do, without repeats."""
        return [
            action for action, _ in itertools.groupby(action for _, id_, action in self.log if id_ == report.shard.id)
        ]

    def replica_counts(self):
        return Counter(store for report in self.reports.values() for store in stores_of(report))

    def _beat(self, report):
        silences = [
            (each, int(self.now - self.dead[each.containerID]))
            for each in report.shard.replicas
            if each.containerID in self.dead
        ]
        report.down = [metapb.ReplicaStats(replica=each, downSeconds=seconds) for each, seconds in silences]
        overdue = [(each.id, seconds >= self.settings.max_down_time) for each, seconds in silences]
        id_, content = report.shard.id, (report.shard.SerializeToString(), report.term, overdue, len(report.pending))
        if self.exact or self._accepted.get(id_) != content or self.core.needs_heartbeat(id_):
            self.shard_heartbeat(report)
            self._accepted[id_] = content
            self.delivered += 1

    def _receive(self, command):
        report = self.reports.get(command.resourceID)
        self.log.append((self.now, command.resourceID, _describe(command)))
        if not (self.obeys and report and command.resourceEpoch == report.shard.epoch):
            return
        if command.HasField("transferLeader"):
            target = command.transferLeader.replica
            assert target.id in [each.id for each in voters(report)]
            report.leader, report.term = target, report.term + 1
        elif command.HasField("configChange"):
            _change(report, command.configChange)
        elif command.HasField("configChangeV2"):
            _change_jointly(report, command.configChangeV2.changes)
        elif command.HasField("merge"):
            target = self.reports[PROTOBUF.decode_shard(command.merge.target).id]
            assert stores_of(target) == stores_of(report)
            merged, source = target.shard, self.reports.pop(report.shard.id).shard
            merged.start, merged.end = min(merged.start, source.start), max(merged.end, source.end)
            merged.epoch.version = max(merged.epoch.version, source.epoch.version) + 1


def voters(report):
    return [each for each in report.shard.replicas if each.role != metapb.Learner]


def stores_of(report):
    return sorted(each.containerID for each in report.shard.replicas)


def _describe(command):
    if command.HasField("configChange"):
        change = command.configChange
        verb = {metapb.AddLearnerNode: "learner", metapb.AddNode: "voter", metapb.RemoveNode: "remove"}
        return f"{verb[change.changeType]} {change.replica.containerID}"
    if command.HasField("transferLeader"):
        return f"lead {command.transferLeader.replica.containerID}"
    if command.HasField("configChangeV2"):
        return "enter" if command.configChangeV2.changes else "leave"
    if command.HasField("splitResource"):
        return f"split {list(command.splitResource.keys)}"
    return "merge" if command.HasField("merge") else "destroy"


def _change(report, change):
    replicas = report.shard.replicas
    assert change.replica.id != report.leader.id
    known = next((each for each in replicas if each.id == change.replica.id), None)
    if change.changeType == metapb.RemoveNode:
        replicas.remove(known)
    elif known:
        known.role = change.replica.role
    else:
        assert change.replica.role == metapb.Learner
        assert change.replica.containerID not in stores_of(report)
        replicas.append(change.replica)
    report.shard.epoch.confVer += 1


def _change_jointly(report, changes):
    by_id = {each.id: each for each in report.shard.replicas}
    for change in changes:
        by_id[change.replica.id].role = (
            metapb.IncomingVoter if change.changeType == metapb.AddNode else metapb.DemotingVoter
        )
    if not changes:
        assert by_id[report.leader.id].role != metapb.DemotingVoter
        for each in by_id.values():
            each.role = {metapb.IncomingVoter: metapb.Voter, metapb.DemotingVoter: metapb.Learner}.get(
                each.role, each.role
            )
    report.shard.epoch.confVer += 1
