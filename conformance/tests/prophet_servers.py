"""Servers for the tests of the Prophet suite: the reference, and a proxy that makes something else of it."""

import contextlib
import shlex
import socket
import socketserver
import threading

from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.process import Process
from wireproof_protos.address import Address
from wireproof_protos.dialing import dial
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import ShardReport, name_of
from wireproof_protos.prophet.framing import FrameDecoder, FrameError, frame

PATIENCE = 60
CLOSE = object()


@contextlib.contextmanager
def started(argv):
    """A server that prints where it listens."""
    process = Process(argv)
    try:
        yield Address.parse(process.first_line(PATIENCE).decode().removeprefix("listening on ").strip())
    finally:
        process.stop(grace=0)


def reference(*flags):
    return started(shlex.split(reference_command("prophet", "--address", "127.0.0.1:0", *map(str, flags))))


@contextlib.contextmanager
def listening(handle):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError, FrameError):
                handle(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield Address(*server.server_address)
        finally:
            server.shutdown()


def bodies(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    decoder = FrameDecoder()
    while data := connection.recv(1 << 20):
        yield from decoder.feed(data)


@contextlib.contextmanager
def proxy(upstream, on_request=lambda asked: asked, on_response=lambda response: response):
    """Gives its address and the names of the requests that reached it.

    A hook returns what is passed on, or None for nothing. `on_request` may also return a response, or CLOSE.
    """
    names = set()

    def handle(client):
        writing = threading.Lock()

        def answer(response):
            if response is not None:
                with writing:
                    client.sendall(frame(response if isinstance(response, bytes) else response.SerializeToString()))

        def pass_back():
            with contextlib.suppress(OSError):
                for body in bodies(server):
                    answer(on_response(rpc.Response.FromString(body)))
                client.shutdown(socket.SHUT_RDWR)

        with dial(upstream, PATIENCE) as server:
            threading.Thread(target=pass_back, daemon=True).start()
            try:
                for body in bodies(client):
                    if body.startswith(b"\xff"):
                        return
                    names.add(name_of(asked := rpc.Request.FromString(body)))
                    if (outcome := on_request(asked)) is CLOSE:
                        return
                    if isinstance(outcome, rpc.Request):
                        server.sendall(len(data := outcome.SerializeToString()).to_bytes(4, "big") + data)
                    else:
                        answer(outcome)
            finally:
                server.shutdown(socket.SHUT_RDWR)

    with listening(handle) as address:
        yield address, names


def bootstrap(client):
    """Gives a server what a small cluster has, and returns a function that reads all of it back."""
    stores = [client.alloc_id() for _ in range(3)]
    for id_ in stores:
        client.put_store(meta.Store(id=id_, clientAddr=f"store-{id_}.invalid:1"))
    replicas = [metapb.Replica(id=client.alloc_id(), containerID=id_) for id_ in stores]
    shard = meta.Shard(id=client.alloc_id(), epoch={"version": 1, "confVer": 3}, replicas=replicas)
    client.shard_heartbeat(ShardReport(shard, shard.replicas[0]))
    client.put_rule(rpc.PlacementRule(groupID="prophet", id="default", count=3, locationLabels=["zone"]))
    client.add_group_rule(metapb.ScheduleGroupRule(name="tables", groupByLabel="table"))
    client.create_destroying(parent := client.alloc_id(), 7, [1, 2])

    def state():
        return (
            client.snapshot(),
            [client.get_store(id_) for id_ in stores],
            client.applied_rules(shard.id),
            client.group_rules(),
            client.get_destroying(parent),
            client.check_states(range(10_000)),
        )

    return state
