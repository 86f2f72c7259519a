"""The client against scripted nodes, which decide exactly what arrives in which order."""

import contextlib
import socketserver
import threading

import pytest

from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.adapters import JSON, MetadataError
from wireproof_protos.prophet.calls import MEMBERS, Snapshot, request
from wireproof_protos.prophet.client import Client, NoLeader, Refused
from wireproof_protos.prophet.connection import BadLength, Connection, Disconnected, Garbled
from wireproof_protos.prophet.framing import FrameDecoder, frame

PATIENCE = 60
CLOSE = object()


@pytest.fixture
def node():
    """Starts a node that answers each request with what `script` returns. Gives its address and its requests."""
    with contextlib.ExitStack() as stack:

        def start(script):
            seen = []

            class Handler(socketserver.BaseRequestHandler):
                def handle(self):
                    decoder = FrameDecoder()
                    with contextlib.suppress(OSError):
                        while data := self.request.recv(65536):
                            for body in decoder.feed(data):
                                seen.append(asked := rpc.Request.FromString(body))
                                for out in script(asked):
                                    if out is CLOSE:
                                        return
                                    self.request.sendall(
                                        out if isinstance(out, bytes) else frame(out.SerializeToString())
                                    )

            server = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return Address(*server.server_address), seen

        yield start


def reply(asked, **fields):
    return rpc.Response(id=asked.id, type=asked.type + 1, **fields)


def allocating(number):
    return lambda asked: [reply(asked, allocID={"id": number})] if asked.type else []


def following(leader=""):
    return lambda asked: [rpc.Response(id=asked.id, error=NOT_LEADER, leader=str(leader))] if asked.type else []


def command(shard_id, request_id=0):
    return rpc.Response(id=request_id, type=rpc.TypeResourceHeartbeatRsp, resourceHeartbeat={"resourceID": shard_id})


def event(seq, kind=4):
    return rpc.Response(type=rpc.TypeEventNotify, event={"seq": seq, "type": kind})


def test_each_of_the_twenty_requests_fills_its_own_member():
    assert len(MEMBERS) == 20
    for name, member in MEMBERS.items():
        assert request(name).HasField(member)
        assert rpc.Type.Name(request(name).type) == f"Type{name}Req"


def test_replies_commands_and_events_are_kept_apart(node):
    # The real client takes anything with a resourceID for a command, whatever its id.
    address, _ = node(lambda asked: [command(7), event(1), command(8, asked.id), reply(asked, allocID={"id": 5})])
    with Connection(address, PATIENCE) as connection:
        connection.send([sent := connection.number(request("AllocID"))])

        assert connection.reply(sent.id).allocID.id == 5
        assert [each.resourceID for each in connection.commands] == [7, 8]
        assert [each.event.seq for each in connection.events] == [1]


def test_a_pipeline_is_matched_by_id_when_replies_come_in_reverse(node):
    held = []

    def script(asked):
        held.append(reply(asked, getContainer={"stats": {"containerID": asked.getContainer.id}}))
        return reversed(held) if len(held) == 3 else []

    with Client(node(script)[0], timeout=PATIENCE) as client:
        replies = client.pipeline([request("GetContainer", id=id_) for id_ in (11, 12, 13)])

    assert [each.getContainer.stats.containerID for each in replies] == [11, 12, 13]


def test_a_pipeline_larger_than_the_socket_buffers_does_not_deadlock(node):
    address, _ = node(lambda asked: [reply(asked, executeJob={"data": asked.executeJob.data})])
    with Client(address, timeout=PATIENCE) as client:
        replies = client.pipeline([request("ExecuteJob", data=bytes([n]) * 2**20) for n in range(24)])

    assert [each.executeJob.data[-1] for each in replies] == list(range(24))


def test_an_error_is_raised_with_its_text_and_the_connection_goes_on(node):
    address, seen = node(lambda asked: [reply(asked, error=b"bad \xff" if asked.getContainer.id else b"")])
    with Client(address, timeout=PATIENCE) as client:
        with pytest.raises(Refused, match="GetContainer was refused: 'bad \ufffd'"):
            client.get_store(1)
        client.alloc_id()

    assert [asked.id for asked in seen] == [1, 2]


def test_it_goes_where_a_follower_points_and_registers_there(node):
    leader, seen = node(lambda asked: allocating(9)(asked) or [command(3)])
    with Client(node(following(leader))[0], timeout=PATIENCE) as client:
        client.register(42)

        assert client.alloc_id() == 9
        assert client.address == leader
        assert client.next_command(PATIENCE).resourceID == 3
    assert (seen[0].type, seen[0].containerID) == (rpc.TypeRegisterContainer, 42)


def test_it_tries_the_other_addresses_when_no_leader_is_named(node):
    with Client(free_address(), node(following())[0], node(allocating(9))[0], timeout=PATIENCE) as client:
        assert client.alloc_id() == 9


def test_only_what_was_turned_away_is_repeated(node):
    leader, seen = node(lambda asked: [reply(asked)])
    deposed, _ = node(lambda asked: [reply(asked)] if asked.getContainer.id == 1 else following(leader)(asked))
    with Client(deposed, timeout=PATIENCE) as client:
        replies = client.pipeline([request("GetContainer", id=id_) for id_ in (1, 2, 3)])

    assert [each.error for each in replies] == [b""] * 3
    assert [asked.getContainer.id for asked in seen] == [2, 3]


def test_it_gives_up_without_a_leader():
    with Client(free_address(), timeout=0.2) as client, pytest.raises(NoLeader, match="cannot connect"):
        client.alloc_id()


def test_a_request_that_may_have_been_applied_is_not_repeated(node):
    address, seen = node(lambda asked: [CLOSE] if asked.type == rpc.TypeRemoveResourcesReq else allocating(9)(asked))
    with Client(address, timeout=PATIENCE) as client:
        with pytest.raises(Disconnected):
            client.remove_shards([1])

        assert client.alloc_id() == 9
    assert [asked.type for asked in seen] == [rpc.TypeRemoveResourcesReq, rpc.TypeAllocIDReq]


def test_silence_is_a_timeout(node):
    with Client(node(lambda asked: [])[0], timeout=0.1) as client, pytest.raises(TimeoutError):
        client.alloc_id()


@pytest.mark.parametrize(("data", "error"), [(bytes(4), BadLength), (b"HTTP", BadLength), (frame(b"\xff"), Garbled)])
def test_what_is_not_a_response_ends_the_connection(node, data, error):
    with Client(node(lambda asked: [data])[0], timeout=PATIENCE) as client, pytest.raises(error):
        client.alloc_id()


@pytest.mark.parametrize("trouble", [event(3), CLOSE], ids=["gap", "closed"])
def test_a_watcher_subscribes_again_when_it_may_have_missed_an_event(node, trouble):
    scripts = iter([[event(1), event(0, 2)], [event(0, 2), event(1), trouble], [event(0, 2), event(1)]])
    with Client(node(lambda asked: next(scripts))[0], timeout=PATIENCE) as client, client.watch() as watcher:
        events = [watcher.first, *(watcher.next_event(PATIENCE) for _ in range(3))]

        assert [(each.seq, each.type) for each in events] == [(0, 2), (1, 4), (0, 2), (1, 4)]
        assert watcher.next_event() is None


def test_a_snapshot_is_decoded_by_the_adapter(node):
    first = event(0, 2)
    init = first.event.initEvent
    init.resources.append(JSON.encode_shard(shard := meta.Shard(id=4, start=b"a")))
    init.containers.append(JSON.encode_store(store := meta.Store(id=2)))
    with pytest.raises(MetadataError, match="1 shards and 0 leaders"):
        Snapshot.of(init, JSON)
    init.leaders.append(6)

    with Client(node(lambda asked: [first])[0], adapter=JSON, timeout=PATIENCE) as client:
        assert client.snapshot() == Snapshot({2: store}, {4: shard}, {4: 6})


def test_a_node_on_the_network_cannot_send_the_client_to_a_socket_file(node, tmp_path):
    address, _ = node(following(f"unix:{tmp_path}/s"))
    with Client(address, timeout=1) as client:
        with pytest.raises((NoLeader, TimeoutError)):
            client.alloc_id()

        assert client.address == address
