"""`wireproof serve prophet` as a process."""

import contextlib
import random
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wireproof
from wireproof_protos.address import Address
from wireproof_protos.dialing import dial
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import JSON, PROTOBUF
from wireproof_protos.prophet.calls import Calls, ShardReport, request
from wireproof_protos.prophet.client import Client, Refused
from wireproof_protos.prophet.connection import Connection, Disconnected
from wireproof_protos.prophet.events import ALL_EVENTS
from wireproof_protos.prophet.framing import MAX_BODY_BYTES, frame
from wireproof_reference.prophet.transport import MAX_UNREAD_BYTES

SERVE = [sys.executable, "-m", "wireproof", "serve", "prophet"]
PATIENCE = 60


@contextlib.contextmanager
def serving(*flags, address="127.0.0.1:0"):
    with subprocess.Popen(
        [*SERVE, "--address", address, *map(str, flags)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, Address.parse(process.stdout.readline().removeprefix("listening on ").strip())
        finally:
            process.kill()


@pytest.fixture(scope="module")
def address():
    with serving() as (_, address), Client(address, timeout=PATIENCE) as client:
        client.put_store(meta.Store(id=1))
        yield address


def report(id_, version=1, **fields):
    shard = meta.Shard(id=id_, group=id_, epoch={"version": version}, replicas=[{"id": 1, "containerID": 1}], **fields)
    return ShardReport(shard, shard.replicas[0])


def read_to_end(connection):
    return sum(len(data) for data in iter(lambda: connection.recv(1 << 20), b""))


@pytest.mark.parametrize(
    "fault",
    [
        bytes(4),
        (MAX_BODY_BYTES + 1).to_bytes(4, "big"),
        frame(b"\xff"),
        frame(rpcpb.Request(type=20).SerializeToString()),
    ],
    ids=["empty", "oversized", "undecodable", "unknown type"],
)
def test_a_faulty_frame_ends_its_connection_after_the_earlier_replies(address, fault):
    with Connection(address, PATIENCE) as connection:
        before = connection.number(request("AllocID"))
        after = connection.number(request("CreateDestroying", id=5, replicas=[1]))

        connection.write(frame(before.SerializeToString()) + fault + frame(after.SerializeToString()))

        assert connection.reply(before.id).allocID.id
        with pytest.raises(Disconnected):
            connection.reply(after.id)
    with Client(address, timeout=PATIENCE) as client:
        assert client.get_destroying(5) is None


def test_replies_still_come_after_a_half_close(address):
    with dial(address, PATIENCE) as connection:
        connection.sendall(frame(request("GetDestroying", id=6).SerializeToString()) * 5000)
        connection.shutdown(socket.SHUT_WR)

        assert read_to_end(connection) == 5000 * len(frame(rpcpb.Response(type=18).SerializeToString()))


def test_a_watcher_that_stops_reading_is_cut_off_and_delays_no_one(address):
    megabytes = 3 * MAX_UNREAD_BYTES >> 20
    with dial(address, PATIENCE) as stuck, Client(address, timeout=PATIENCE) as client:
        stuck.sendall(frame(request("CreateWatcher", flag=ALL_EVENTS).SerializeToString()))
        stuck.recv(1)
        with client.watch() as reader:
            for version in range(megabytes):
                client.shard_heartbeat(report(10, version, data=bytes(1 << 20)))
                assert [reader.next_event(PATIENCE).seq for _ in range(2)] == [2 * version + 1, 2 * version + 2]
        client.remove_shards([10])

        with contextlib.suppress(ConnectionResetError):
            assert read_to_end(stuck) < MAX_UNREAD_BYTES


def test_an_init_event_that_no_client_could_read_is_an_error(address):
    with Client(address, timeout=PATIENCE) as client:
        for id_ in (20, 21):
            client.shard_heartbeat(report(id_, data=bytes(MAX_BODY_BYTES // 2)))

        with pytest.raises(Refused, match="10,485,760"):
            client.snapshot()
        client.remove_shards([20, 21])


def test_it_steps_down_on_a_signal_and_ends_cleanly(tmp_path):
    flags = ["--adapter", "json", "--pid-file", tmp_path / "pid"]
    with serving(*flags, address=f"unix:{tmp_path}/s") as (process, address):
        with Client(address, adapter=JSON, timeout=PATIENCE) as client:
            client.put_store(meta.Store(id=1))
            client.shard_heartbeat(report(3))
            with client.watch() as watcher:
                process.send_signal(signal.SIGUSR1)

                assert list(watcher.next_event(PATIENCE).initEvent.leaders) == [0]
        process.terminate()

        assert (process.wait(PATIENCE), int((tmp_path / "pid").read_text())) == (0, process.pid)


def test_a_mistake_in_the_flags_gets_one_message(address, tmp_path):
    for flags, message in [
        (["--address", str(address)], "cannot listen on"),
        (["--adapter", "xml"], "Choose from protobuf, json"),
        (["--address", "127.0.0.1:0", "--pid-file", str(tmp_path)], "cannot write it"),
    ]:
        done = subprocess.run([*SERVE, *flags], capture_output=True, text=True, timeout=PATIENCE)

        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert message in done.stderr


def test_a_state_folder_of_format_1_still_opens(tmp_path):
    """The sample is never written anew: a new format gets one of its own."""
    shutil.copytree(Path(__file__).parent / "samples/prophet-state-1", state := tmp_path / "state")
    pool = metapb.Job(type=metapb.CreateResourcePool)

    def allocated(purpose):
        command = meta.ShardsPoolCmd(type=meta.AllocShard, alloc={"group": 9, "purpose": purpose})
        return meta.AllocatedShard.FromString(client.execute_job(pool, command.SerializeToString()))

    with serving("--state-dir", state) as (_, address), Client(address, timeout=PATIENCE) as client:
        known = client.snapshot()

        assert client.alloc_id() == 1001
        assert {id_: store.labels[0].value for id_, store in known.stores.items()} == {1: "a", 2: "b", 3: "c"}
        assert known.shards == {100: report(100, version=4).shard}
        assert [rule.id for rule in client.applied_rules(100)] == ["learner", "default"]
        assert [rule.groupByLabel for rule in client.group_rules()] == ["table"]
        assert list(client.check_states(range(200))[0]) == [101]
        assert dict(client.get_destroying(102).replicas) == {1: True, 2: False}
        assert [allocated(purpose).allocatedAt for purpose in (b"another", b"first")] == [2, 1]


class Writer(Calls):
    """Makes every kind of durable change, and notes each once it is acknowledged."""

    adapter = PROTOBUF

    def __init__(self):
        self.ids, self.stores, self.versions, self.destroyed, self.reported = [], [], {}, [], []
        self.rule_ids, self.group_rule_names = [], []

    def call(self, sent):
        self.connection.send([self.connection.number(sent)])
        reply = self.connection.reply(sent.id)
        assert not reply.error
        self.calls_left -= 1
        if not self.calls_left:
            self.under_way.set()
        return reply

    def write_until_killed(self, address, calls, under_way):
        self.calls_left, self.under_way = calls, under_way
        try:
            with contextlib.suppress(Disconnected), Connection(address, PATIENCE) as self.connection:
                while True:
                    self._write()
        finally:
            under_way.set()

    def _write(self):
        self.ids.append(id_ := self.alloc_id())
        self.put_store(meta.Store(id=id_, clientAddr=str(id_)))
        self.stores.append(id_)
        for version in (1, 2):
            self.shard_heartbeat(report(id_, version))
            self.versions[id_] = version
        self.ids += [
            new for piece in self.ask_split(report(id_, 2).shard, 2) for new in (piece.newID, *piece.newReplicaIDs)
        ]
        self.put_rule(rpcpb.PlacementRule(groupID="g", id=str(id_), count=1))
        self.rule_ids.append(str(id_))
        self.add_group_rule(metapb.ScheduleGroupRule(name=str(id_)))
        self.group_rule_names.append(str(id_))
        self.create_destroying(id_, 1, [1, 2])
        self.report_destroyed(id_, 1)
        self.reported.append(id_)
        gone = self.ids[-2]
        self.shard_heartbeat(report(gone))
        self.remove_shards([gone])
        self.destroyed.append(gone)

    def assert_nothing_is_lost(self, client):
        known = client.snapshot()
        assert set(self.stores) <= known.stores.keys()
        assert all(known.shards[id_].epoch.version >= version for id_, version in self.versions.items())
        assert list(client.check_states(self.destroyed)[0]) == self.destroyed
        assert all(client.get_destroying(id_).replicas[1] for id_ in self.reported)
        assert set(self.group_rule_names) <= {rule.name for rule in client.group_rules()}
        assert set(self.rule_ids) <= {rule.id for rule in client.applied_rules(next(iter(self.versions)))}


@pytest.mark.waits
def test_nothing_acknowledged_is_lost_and_no_id_repeats_after_fifty_kills(tmp_path):
    chance, writers = random.Random(0), [Writer() for _ in range(3)]
    for life in range(50):
        with wireproof.serve("prophet", state_dir=tmp_path) as process, ThreadPoolExecutor(len(writers)) as pool:
            address = Address.parse(process.address)
            if not life:
                with Client(address, timeout=PATIENCE) as client:
                    client.put_store(meta.Store(id=1, clientAddr="first"))
                    client.alloc_id()
            events = [threading.Event() for _ in writers]
            runs = [
                pool.submit(w.write_until_killed, address, chance.randint(1, 25), e)
                for w, e in zip(writers, events, strict=True)
            ]
            under_way = all(event.wait(PATIENCE) for event in events)
            process.kill()
            assert under_way
            for run in runs:
                run.result()

    ids = [id_ for writer in writers for id_ in writer.ids]
    assert len(set(ids)) == len(ids) > 500
    with serving("--state-dir", tmp_path) as (_, address), Client(address, timeout=PATIENCE) as client:
        for writer in writers:
            assert writer.destroyed
            writer.assert_nothing_is_lost(client)
