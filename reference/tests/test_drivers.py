"""The drivers, with small cores that use every effect."""

import asyncio
import sqlite3

import pytest

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import go_plugin, grpc_health
from wireproof_protos.rpc import Method
from wireproof_protos.wellknown import Empty
from wireproof_reference.calls import Call, Cancel, Failure, Reply
from wireproof_reference.core import Compute, Computed, Persist, Received, Send, SetTimer, Started, TimerFired, Write
from wireproof_reference.drivers.grpc_transport import GrpcTransport
from wireproof_reference.drivers.host import Host
from wireproof_reference.drivers.state import StateFolder

CHECK = Method.of(grpc_health.DESCRIPTOR, "Health", "Check")
STREAM = Method.of(go_plugin.DESCRIPTOR, "GRPCStdio", "StreamStdio")


class Scripted:
    """A core that reacts as a function says, and queues every event for the test."""

    def __init__(self, react=lambda event: []):
        self.react = react
        self.events = asyncio.Queue()

    def handle(self, event, now):
        if not isinstance(event, Started):
            self.events.put_nowait(event)
        return self.react(event)

    async def next(self):
        return await asyncio.wait_for(self.events.get(), 30)


def on_start(*effects):
    return Scripted(lambda event: effects if isinstance(event, Started) else [])


class Sent(list):
    def send(self, peer, message):
        self.append(message)


def test_a_timer_is_replaced_or_cancelled_by_its_key():
    async def scenario():
        core = on_start(SetTimer("a", 0), SetTimer("b", 0), SetTimer("a", None), SetTimer("b", 0.02), SetTimer("c", 0))
        Host(core, Sent()).start()
        return [await core.next(), await core.next()]

    assert asyncio.run(scenario()) == [TimerFired("c"), TimerFired("b")]


@pytest.mark.parametrize(("divisor", "result", "error"), [(2, 3, type(None)), (0, None, ZeroDivisionError)])
def test_a_job_returns_its_result_or_its_error(divisor, result, error):
    async def scenario():
        core = on_start(Compute("job", lambda: 6 // divisor))
        Host(core, Sent()).start()
        return await core.next()

    computed = asyncio.run(scenario())

    assert computed == Computed("job", result, computed.error)
    assert isinstance(computed.error, error)


def test_state_is_there_at_the_next_start(tmp_path):
    first = StateFolder(tmp_path, "demo")
    first.write([Write("t", b"b", b"1"), Write("t", b"a", b"2"), Write("t", b"gone", b"3")])
    first.write([Write("t", b"gone", None), Write("u", b"k", None), Write("u", b"k", b"back")])
    first.close()

    assert StateFolder(tmp_path, "demo").load() == {"t": {b"a": b"2", b"b": b"1"}, "u": {b"k": b"back"}}


def test_nothing_is_acknowledged_after_a_failed_write(tmp_path):
    async def scenario():
        state, sent = StateFolder(tmp_path, "demo"), Sent()
        core = Scripted(lambda event: [Persist([Write("t", b"k", b"v")]), Send("peer", "stored")])
        host = Host(core, sent, state)
        host.start()
        state.close()
        host.deliver(Received("peer", "again"))
        with pytest.raises(sqlite3.Error):
            await host.stopped()
        return sent

    assert asyncio.run(scenario()) == ["stored"]


def test_a_folder_serves_one_server_at_a_time(tmp_path):
    StateFolder(tmp_path, "demo").close()
    first = StateFolder(tmp_path, "demo")

    with pytest.raises(InputError, match="another server is using it"):
        StateFolder(tmp_path, "demo")
    first.close()


def test_foreign_and_newer_state_is_refused_and_left_alone(tmp_path):
    (tmp_path / "junk.sqlite3").write_bytes(b"not a database, but someone's file")
    newer = sqlite3.connect(tmp_path / "newer.sqlite3")
    newer.execute("PRAGMA user_version = 99")
    newer.close()

    with pytest.raises(InputError, match="not a database"):
        StateFolder(tmp_path, "junk")
    with pytest.raises(InputError, match="newer wireproof"):
        StateFolder(tmp_path, "newer")
    assert (tmp_path / "junk.sqlite3").read_bytes() == b"not a database, but someone's file"


def serving(event):
    if not (isinstance(event, Received) and isinstance(call := event.message, Call)):
        return []
    if call.method == STREAM:
        chunks = [Reply(call.id, go_plugin.StdioData(data=data), more=True) for data in (b"1", b"2")]
        return [Send(event.peer, reply) for reply in (*chunks, Reply(call.id, None))]
    answers = {
        "known": [Reply(call.id, grpc_health.HealthCheckResponse(status="SERVING"))],
        "unknown": [Failure(call.id, "NOT_FOUND", "no such service")],
        "silent": [],
    }
    return [Send(event.peer, answer) for answer in answers[call.body.service]]


def exchange(call, answers=1, server_events=0):
    async def scenario():
        server_core = Scripted(serving)
        server = GrpcTransport(server_core, [CHECK, STREAM])
        address = server.bind(Address(LOOPBACK, 0))
        client_core = on_start(Send(str(address), call))
        client = GrpcTransport(client_core, [])
        await server.start()
        await client.start()
        seen = [(await client_core.next()).message for _ in range(answers)]
        seen += [(await server_core.next()).message for _ in range(server_events)]
        for transport in (client, server):
            transport.host.stop()
            await transport.run_until_stopped(None)
        return seen

    return asyncio.run(scenario())


def test_one_core_calls_another_over_grpc():
    [reply] = exchange(Call(7, CHECK, grpc_health.HealthCheckRequest(service="known")))

    assert reply == Reply(7, grpc_health.HealthCheckResponse(status="SERVING"))


def test_a_failure_keeps_its_code_and_detail():
    assert exchange(Call(7, CHECK, grpc_health.HealthCheckRequest(service="unknown"))) == [
        Failure(7, "NOT_FOUND", "no such service")
    ]


def test_a_stream_arrives_in_order_and_ends():
    replies = exchange(Call(7, STREAM, Empty()), answers=3)

    assert [(reply.body and reply.body.data, reply.more) for reply in replies] == [
        (b"1", True),
        (b"2", True),
        (None, False),
    ]


def test_a_deadline_fails_the_call_and_cancels_it_at_the_server():
    call = Call(7, CHECK, grpc_health.HealthCheckRequest(service="silent"), timeout=8)

    failure, received, cancel = exchange(call, server_events=2)

    assert failure.code == "DEADLINE_EXCEEDED"
    assert cancel == Cancel(received.id)


def test_a_port_in_use_is_an_error():
    async def scenario():
        first, second = (GrpcTransport(Scripted(), []) for _ in range(2))
        address = first.bind(Address(LOOPBACK, 0))
        await first.start()
        with pytest.raises(InputError, match="in use"):
            second.bind(address)
        first.host.stop()
        await first.run_until_stopped(None)

    asyncio.run(scenario())
