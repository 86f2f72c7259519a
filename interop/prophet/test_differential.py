"""The same generated requests go to the real server and to the reference, which must answer alike.

Each server numbers things from its own counter, so ids that a server chose are compared by their order of
first appearance. The sequences keep clear of what kills the real server, and of the differences that are on
purpose (docs/prophet-reference.md).
"""

import contextlib
import random
import re
import subprocess
import sys
import time
from collections import Counter

import pytest
from google.protobuf import json_format

from interop.prophet.installs import MATRIXCUBE
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import ADAPTERS
from wireproof_protos.prophet.bitmaps import decode_ids, encode_ids
from wireproof_protos.prophet.calls import MEMBERS, ShardReport, Snapshot, name_of, request
from wireproof_protos.prophet.client import Client
from wireproof_protos.prophet.events import ALL_EVENTS, EventType

SEQUENCES, STEPS, PATIENCE = 12, 150, 60
OURS = 1 << 33
"""The ids that the test chooses start here, far above the servers' counters."""
STORES = [OURS + number for number in range(3)]
ERRORS = re.compile(
    "container is tombstone|invalid put container|duplicated container address|invalid cont(ai|ia)ner ID \\d+"
    "|container \\d+ not found|invalid request resource|resource is stale|resource not found|invalid resource epoch"
    "|endKey|(multiple leader replicas|needs at least one leader or voter) for range {\\w*, \\w*}"
    "|missing job processor for type \\d+"
)
"""The part of an error that comes before a dump of Go values. Any other error is compared whole."""


class Sequence:
    """Requests about a few ids and keys of its own, so that they often collide."""

    def __init__(self, number, adapter):
        self.chance, self.adapter, self.base = random.Random(number), adapter, OURS + 1000 * (number + 1)
        self.keys = [bytes([number + 1, key]) for key in range(6)]
        self.shard_ids = [self.base + each for each in range(8)]
        self.store_ids = [self.base + 100 + each for each in range(4)]
        self.may_be_reported, self.last, self.serial = [], {}, 0

    def __iter__(self):
        makers = [self.heartbeat] * 8 + [self.rule, self.store, self.destroying, self.query, self.query, self.query]
        makers += [self.store, self.split, self.create, self.remove, self.group_rule, self.job]
        for self.serial in range(STEPS):
            yield self.pick(makers)()

    def pick(self, values):
        return self.chance.choice(values)

    def shard(self):
        first, last = sorted(self.chance.sample(range(len(self.keys)), 2))
        id_, age = self.pick(self.shard_ids), self.serial // 40
        return meta.Shard(
            id=id_,
            group=self.base + id_ % 2,
            start=self.keys[first],
            end=self.keys[min(last, first + 2)],
            epoch={"version": age + self.pick([1, 2]), "confVer": age + self.pick([1, 1, 2])},
            state=self.pick([metapb.Running] * 5 + [metapb.Destroying]),
            replicas=[{"id": 10 * id_ + k, "containerID": STORES[k]} for k in range(self.pick([0, 1, 2] + [3] * 12))],
            ruleGroups=self.pick([[], [], ["a"], ["prophet", "b"]]),
            unique=str(id_),
        )

    def heartbeat(self):
        shard = self.shard()
        if self.chance.random() < 0.5:
            shard = self.last.get(shard.id, shard)
        self.last[shard.id] = shard
        place = self.pick([0, 0, 0, 0, 1, 1, 2])
        leader = metapb.Replica(id=10 * shard.id + place, containerID=self.pick([STORES[place]] * 20 + [self.base]))
        stats = metapb.ResourceStats(
            approximateSize=self.pick([0, 0, 0, 5 << 20]), readBytes=self.pick([0, 0, 1 << 50])
        )
        # The term follows the leader, since the real server forgets a term that rises alone.
        report = ShardReport(shard, leader, place, stats, pending=shard.replicas[: self.pick([0, 0, 0, 1])])
        return report.heartbeat(self.adapter)

    def store(self):
        id_ = self.pick(self.store_ids)
        if self.chance.random() < 0.4:
            return request("ContainerHeartbeat", stats={"containerID": id_, "usedSize": self.serial, "isBusy": True})
        store = meta.Store(
            id=self.pick([id_] * 9 + [0]),
            clientAddr=f"store {self.pick(self.store_ids)}",
            version=str(self.serial),
            state=self.pick([metapb.UP] * 5 + [metapb.Tombstone]),
            physicallyDestroyed=self.chance.random() < 0.2,
            labels=[{"key": self.pick(["rack", "Rack", "host"]), "value": self.pick(["", "x", "y"])}],
        )
        return request("PutContainer", container=self.adapter.encode_store(store))

    def rule(self):
        first, last = self.pick([(0, 5), (0, 5), (0, 5), (0, 2), (2, 5), (3, 1)])
        constraint = {"key": "Zone", "op": self.pick([0, 1, 2, 3, 9]), "values": [self.pick(["0", "nowhere"])]}
        rule = rpcpb.PlacementRule(
            groupID=self.pick(["a", "a", "b", "prophet", "prophet", ""]),
            id=self.pick([f"{self.base}-{each}" for each in "xxyyz"] + [""]),
            index=self.pick([0, 1, 2]),
            override=self.chance.random() < 0.3,
            startKey=self.keys[first],
            endKey=self.keys[last],
            role=self.pick([0, 1, 1, 2, 3, 9]),
            count=self.pick([0, 1, 1, 1, 1, 2]),
            labelConstraints=self.pick([[], [constraint]]),
        )
        return request("PutPlacementRule", rule=rule)

    def destroying(self):
        id_ = self.pick(self.shard_ids[:3])
        if id_ in self.may_be_reported and self.chance.random() < 0.8:
            return request("ReportDestroyed", id=id_, replicaID=self.pick([1, 2, 3]))
        self.may_be_reported.append(id_)
        return request("CreateDestroying", id=id_, index=self.serial, replicas=[1, 2], removeData=self.pick([0, 1]) > 0)

    def split(self):
        return request("AskBatchSplit", data=self.adapter.encode_shard(self.shard()), count=self.pick([0, 1, 3]))

    def create(self):
        shards = [self.shard() for _ in range(self.pick([1, 1, 1, 5]))]
        for shard in shards:
            del shard.replicas[self.pick([0, 0, 0, 0, 1]) :]
            shard.unique = self.pick([shard.unique, f"{self.base} {self.serial % 5}"])
            shard.ruleGroups[:] = self.pick([["nothing"], shard.ruleGroups])
            if self.chance.random() < 0.5:  # Out of reach of the rules, so that only the default applies.
                shard.start, shard.end = b"\xff" + shard.start, b"\xff" + shard.end
            else:
                shard.ruleGroups[:] = ["nothing"]
        return request("CreateResources", resources=map(self.adapter.encode_shard, shards))

    def remove(self):
        return request("RemoveResources", ids=self.chance.sample(self.shard_ids[3:], self.pick([1, 2, 2, 5])))

    def group_rule(self):
        rule = {"id": 5, "groupID": self.base, "name": self.pick("ab"), "groupByLabel": self.pick("xyz")}
        return request("AddScheduleGroupRule", rule=rule)

    def job(self):
        return request(self.pick(["CreateJob", "RemoveJob", "ExecuteJob"]), job={"type": self.pick([0, 100])})

    def query(self):
        id_ = self.pick(self.shard_ids)
        return self.pick(
            [
                request("AllocID"),
                request("GetContainer", id=self.pick(self.store_ids)),
                request("GetDestroying", id=id_),
                request("GetAppliedRules", resourceID=id_),
                request("GetAppliedRules", resourceID=id_),
                request("CheckResourceState", ids=encode_ids(self.chance.sample(self.shard_ids, 5))),
                request("GetScheduleGroupRule"),
            ]
        )


class Server:
    """Turns what a server says into plain values."""

    def __init__(self, client):
        self.client, self.adapter, self.names, self.created = client, client.adapter, {}, {}
        for zone, id_ in enumerate(STORES):
            client.put_store(meta.Store(id=id_, clientAddr=str(id_), labels=[{"key": "zone", "value": str(zone)}]))
        self.watcher = client.watch(ALL_EVENTS)

    def answer(self, sent):
        (reply,), name = self.client.pipeline([sent]), name_of(sent)
        kind = 34 if (name, reply.type) == ("RemoveJob", 32) else reply.type
        if error := reply.error.decode(errors="replace"):
            return kind, "error", known[0] if (known := ERRORS.match(error)) else error
        body = getattr(reply, MEMBERS[name])
        match name:
            case "AllocID":
                return kind, self.named(body.id)
            case "AskBatchSplit":
                return kind, [[*map(self.named, (each.newID, *each.newReplicaIDs))] for each in body.splitIDs]
            case "GetContainer":
                return kind, self.store(self.adapter.decode_store(body.data)), plain(body.stats)
            case "CheckResourceState":
                return kind, [list(decode_ids(each, strict=True)) for each in (body.destroyed, body.destroying)]
            case "GetScheduleGroupRule":
                return kind, [{**plain(rule), "id": self.named(rule.id)} for rule in body.rules]
            case "GetDestroying":
                return kind, body.HasField("status"), plain(body)
        return kind, plain(body)

    def answer_when_free(self, sent):
        """The real balancers run on a timer, and can use up the limit of a store for some seconds."""
        deadline = time.monotonic() + 12
        while "no container to add peers" in (answer := self.answer(sent)) and time.monotonic() < deadline:
            time.sleep(0.5)
        return answer

    def events(self, mark):
        """Those since the last call. Store heartbeats mark the end, and keep the stores alive."""
        for id_ in STORES:
            stats = metapb.ContainerStats(containerID=id_, capacity=1 << 40, available=1 << 40, usedSize=mark)
            self.client.store_heartbeat(stats)
        events = []
        while (event := self.watcher.next_event(PATIENCE)).containerStatsEvent != stats:
            if event.resourceEvent.create:
                # These repeat on a timer, and each server places replicas in its own order.
                shard = self.adapter.decode_shard(event.resourceEvent.data)
                replicas = sorted((each.containerID, each.role, each.initialMember) for each in shard.replicas)
                self.created[shard.unique] = {**plain(shard), "id": None, "replicas": replicas}
            elif event.type == EventType.RESOURCE:
                data = plain(self.adapter.decode_shard(event.resourceEvent.data))
                events.append({**plain(event.resourceEvent), "data": data})
            elif event.type == EventType.CONTAINER:
                events.append(self.store(self.adapter.decode_store(event.containerEvent.data)))
            else:
                events.append({**plain(event), "seq": None})
        return events

    def state(self):
        with self.client.watch(EventType.INIT) as watcher:
            known = Snapshot.of(watcher.first.initEvent, self.adapter)
        shards = {id_: (plain(shard), known.leaders[id_]) for id_, shard in known.shards.items()}
        return shards, {id_: self.store(store) for id_, store in known.stores.items()}

    def store(self, store):
        return {**plain(store), "lastHeartbeatTime": store.lastHeartbeatTime > 0}

    def named(self, id_):
        return self.names.setdefault(id_, f"id {len(self.names)}")


def plain(message):
    """Without empty members, which Go always writes."""

    def pruned(value):
        if isinstance(value, dict):
            return {key: kept for key, each in value.items() if (kept := pruned(each)) != {}}
        return [*map(pruned, value)] if isinstance(value, list) else value

    return pruned(json_format.MessageToDict(message))


@contextlib.contextmanager
def serving(adapter, *argv):
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = Address.parse(process.stdout.readline().removeprefix("listening on ").strip())
            with Client(address, adapter=adapter, timeout=PATIENCE) as client:
                server = Server(client)
                with server.watcher:
                    yield server
            assert process.poll() is None
        finally:
            process.kill()


@pytest.mark.parametrize("name", ADAPTERS)
def test_both_servers_answer_alike(name, tmp_path):
    adapter, seen = ADAPTERS[name], Counter()
    go = [MATRIXCUBE.folder / "server", "-adapter", name, "-address", str(free_address()), "-dir", tmp_path]
    reference = [sys.executable, "-m", "wireproof", "serve", "prophet", "--adapter", name, "--address", "127.0.0.1:0"]
    with serving(adapter, *go) as real, serving(adapter, *reference) as ours:
        assert ours.events(0) == real.events(0)
        for number in range(SEQUENCES):
            for step, sent in enumerate(Sequence(number, adapter)):
                where = f"sequence {number}, step {step}: {sent}"
                answer = ours.answer(sent)
                expected = real.answer(sent) if "error" in answer else real.answer_when_free(sent)
                assert answer == expected, where
                assert ours.events(step) == real.events(step), where
                seen[name_of(sent), "error" in expected] += 1
            assert ours.state() == real.state(), f"after sequence {number}"
        while not ours.created.keys() <= real.created.keys() and (step := step + 1) < 10 * STEPS:
            real.events(step)  # It announces new shards from a task of its own.
        assert ours.created == real.created != {}

    print(sum(seen.values()), "requests:", sorted(seen.items()))
    assert {name for name, _ in seen} == MEMBERS.keys() - {"CreateWatcher"}
    for name in ("ResourceHeartbeat", "PutContainer", "AskBatchSplit", "CreateResources", "PutPlacementRule"):
        assert min(seen[name, False], seen[name, True]) >= 10
