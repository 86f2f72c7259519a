"""Takes in only a few uploads at a time, so that memory does not depend on how many clients finish at once."""

import asyncio
import ctypes
import platform
from typing import Any

import grpc

from wireproof_protos.rpc import Method
from wireproof_reference.drivers.grpc_transport import Context, GrpcTransport

RECEIVING_AT_ONCE = 2
RECEIVING_PATIENCE = 5.0
"""Seconds after which a slow upload goes on without holding up the next."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def reuse_freed_memory() -> None:
    """glibc hands a model-sized block back to the kernel when it is freed, and faults it in again for the next
    message. That is half of the server's work, so have it keep such blocks, in one heap."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 512 << 20), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


class PacedTransport(GrpcTransport):
    # Probing widens a connection's window until a whole model fits in it unread. Without it, frames stay small.
    server_options = (("grpc.http2.bdp_probe", 0), ("grpc.http2.max_frame_size", 1024 * 1024))

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._turns = asyncio.Semaphore(RECEIVING_AT_ONCE)

    def _handler(self, method: Method) -> grpc.GenericRpcHandler:
        if method.name != "Upload":
            return super()._handler(method)

        # gRPC reads a unary request before it calls the handler. A stream of one is the same on the wire,
        # and stays with its sender until it is asked for.
        async def serve(requests: Any, context: Context) -> bytes | None:
            async with self._turns:
                reading = asyncio.ensure_future(context.read())
                await asyncio.wait([reading], timeout=RECEIVING_PATIENCE)
            request = await reading
            if not isinstance(request, bytes):
                await context.abort(grpc.StatusCode.INTERNAL, "the call has no request")
            return await self.answer(method, request, context)

        service = method.path[1:].rpartition("/")[0]
        return grpc.method_handlers_generic_handler(service, {method.name: grpc.stream_unary_rpc_method_handler(serve)})
