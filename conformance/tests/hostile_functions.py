"""Functions whose replies are endless, huge, slow or garbage: `python hostile_functions.py NAME ADDRESS`."""

import contextlib
import itertools
import random
import socket
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import grpc

from wireproof_protos.address import Address
from wireproof_protos.crossplane import RUN_FUNCTION
from wireproof_protos.pb import crossplane as pb

MIB = 1024 * 1024
DATA, HEADERS, SETTINGS, UNKNOWN = 0, 1, 4, 255
END_STREAM, END_HEADERS = 1, 4
COUNTER = itertools.count()


def fitting(request):
    """Messages that are written one after the other merge, so anything can follow this."""
    return pb.RunFunctionResponse(meta={"tag": request.meta.tag}, desired=request.desired).SerializeToString()


@cache
def text(size):
    return pb.RunFunctionResponse(context={"padding": "x" * size}).SerializeToString()


@cache
def tiny_resources():
    resources = {f"{n:x}": pb.Resource() for n in range(100_000)}
    return pb.RunFunctionResponse(desired={"resources": resources}).SerializeToString()


@cache
def tiny_values():
    return pb.RunFunctionResponse(context={"list": [{}] * 200_000}).SerializeToString()


def endless_requirements(request, context):
    asked = {f"key-{next(COUNTER)}": pb.ResourceSelector(api_version="v1", kind="ConfigMap", match_name="a")}
    return [fitting(request) + pb.RunFunctionResponse(requirements={"resources": asked}).SerializeToString()]


def silent(request, context):
    while context.is_active():
        time.sleep(0.05)
    return []


REPLIES = {
    "huge": lambda request, context: [fitting(request) + text(20 * MIB)],
    "large": lambda request, context: [fitting(request) + text(3 * MIB)],
    "tiny-results": lambda request, context: [fitting(request) + b"\x1a\x00" * (2 * MIB - 1000)],
    "tiny-resources": lambda request, context: [fitting(request) + tiny_resources()],
    "tiny-values": lambda request, context: [fitting(request) + tiny_values()],
    "endless-stream": lambda request, context: itertools.repeat(fitting(request) + text(MIB)),
    "endless-requirements": endless_requirements,
    "garbage": lambda request, context: [random.Random(next(COUNTER)).randbytes(10_000)],
    "huge-error": lambda request, context: context.abort(grpc.StatusCode.INTERNAL, "x" * MIB),
    "silent": silent,
}


def serve_grpc(reply, address):
    service, _, name = RUN_FUNCTION.path[1:].partition("/")
    handler = grpc.unary_stream_rpc_method_handler(
        lambda request, context: iter(reply(request, context)), pb.RunFunctionRequest.FromString
    )
    server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(service, {name: handler})])
    server.add_insecure_port(str(address))
    server.start()
    server.wait_for_termination()


def frame(kind, body=b"", flags=0, stream=0):
    return len(body).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + body


def headers(stream, flags, fields):
    block = b"".join(bytes([0, len(name)]) + name + bytes([len(value)]) + value for name, value in fields.items())
    return frame(HEADERS, block, flags | END_HEADERS, stream)


@cache
def two_gibibytes_deflated():
    """A full flush makes a block that stands alone, so it can be repeated. The checksum is never reached in time."""
    packer = zlib.compressobj(9)
    first, block = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * 2047 + packer.flush()


def compression_bomb(connection):
    """It compresses whatever the client says that it accepts."""
    incoming, bomb = connection.makefile("rb"), two_gibibytes_deflated()
    message = b"\1" + len(bomb).to_bytes(4) + bomb
    incoming.read(24)
    yield frame(SETTINGS, flags=1)
    while len(head := incoming.read(9)) == 9:
        incoming.read(int.from_bytes(head[:3]))
        if head[3] == HEADERS:
            stream = int.from_bytes(head[5:])
            yield headers(
                stream, 0, {b":status": b"200", b"content-type": b"application/grpc", b"grpc-encoding": b"deflate"}
            )
            yield from (frame(DATA, message[at : at + 16384], 0, stream) for at in range(0, len(message), 16384))
            yield headers(stream, END_STREAM, {b"grpc-status": b"0"})


def drip(connection):
    while True:
        time.sleep(0.3)
        yield b"\0"


# What follows the start of HTTP/2 on a plain socket.
BYTES = {
    "endless-noise": lambda connection: itertools.repeat(b"\xa5" * 65536),
    "endless-frames": lambda connection: itertools.repeat(frame(UNKNOWN, bytes(4096))),
    "drip": drip,
    "compression-bomb": compression_bomb,
}


def serve_bytes(pieces, address):
    def pour(connection):
        with connection, contextlib.suppress(OSError):
            for piece in itertools.chain([frame(SETTINGS)], pieces(connection)):
                connection.sendall(piece)

    with socket.create_server((address.host, address.port)) as listener:
        while True:
            threading.Thread(target=pour, args=(listener.accept()[0],), daemon=True).start()


if __name__ == "__main__":
    name, address = sys.argv[1], Address.parse(sys.argv[2])
    serve_grpc(REPLIES[name], address) if name in REPLIES else serve_bytes(BYTES[name], address)
