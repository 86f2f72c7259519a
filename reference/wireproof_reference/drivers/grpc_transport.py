"""Serves a core's gRPC methods and makes its outbound calls."""

import asyncio
import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import grpc

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.rpc import STATUS_DETAILS, Method, status_details
from wireproof_reference.calls import Call, Cancel, Failure, Reply
from wireproof_reference.core import Core, Peer, Received
from wireproof_reference.drivers.host import Host
from wireproof_reference.drivers.state import StateFolder
from wireproof_reference.drivers.transcript import Transcript

Context = grpc.aio.ServicerContext[Any, Any]


class _UnknownMethods(grpc.GenericRpcHandler):
    """Asked last, and leaves the answer to gRPC."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript

    def service(self, handler_call_details: Any) -> None:
        self._transcript.note("", "the server has no such method", handler_call_details.method)


class GrpcTransport:
    """Serves methods with one request, and those that stream both ways. It calls only the first kind."""

    server_options: tuple[tuple[str, int], ...] = ()

    def __init__(
        self,
        core: Core,
        methods: Iterable[Method],
        *,
        state: StateFolder | None = None,
        transcript: Transcript | None = None,
        max_message_bytes: int = 4 * 1024 * 1024,
    ) -> None:
        self.host = Host(core, self, state, transcript)
        self._options = [
            ("grpc.max_receive_message_length", max_message_bytes),
            ("grpc.enable_http_proxy", 0),
        ]
        # gRPC shares ports by default, so a forgotten server would silently take half of the calls.
        self._server = grpc.aio.server(options=[*self._options, *self.server_options, ("grpc.so_reuseport", 0)])
        self._server.add_generic_rpc_handlers([self._handler(method) for method in methods])
        if transcript:
            self._server.add_generic_rpc_handlers([_UnknownMethods(transcript)])
        self._ids = itertools.count(1)
        self._inbound: dict[int, asyncio.Queue[Reply | Failure]] = {}
        self._outbound: dict[tuple[Peer, int], asyncio.Task[None]] = {}
        self._channels: dict[Peer, grpc.aio.Channel] = {}

    def bind(self, address: Address, credentials: grpc.ServerCredentials | None = None) -> Address:
        """Returns the address with port 0 filled in."""
        try:
            if credentials is None:
                port = self._server.add_insecure_port(address.grpc_target)
            else:
                port = self._server.add_secure_port(address.grpc_target, credentials)
        except RuntimeError:
            raise InputError(
                f"cannot listen on {address}: it is in use or not an address of this machine. "
                "Choose another --address; port 0 takes a free one."
            ) from None
        return address if address.path else replace(address, port=port)

    async def start(self) -> None:
        self.host.start()
        await self._server.start()

    async def run_until_stopped(self, grace: float | None = 5.0) -> None:
        """Serve until the host stops, then give the calls in flight `grace` seconds."""
        try:
            await self.host.stopped()
        finally:
            await self._server.stop(grace)
            for channel in list(self._channels.values()):
                await channel.close()

    def send(self, peer: Peer, message: Call | Cancel | Reply | Failure) -> None:
        if isinstance(message, Call):
            self._outbound[peer, message.id] = asyncio.create_task(self._call(peer, message))
        elif isinstance(message, Cancel):
            if task := self._outbound.pop((peer, message.id), None):
                task.cancel()
        elif answers := self._inbound.get(message.id):
            answers.put_nowait(message)

    def close(self, peer: Peer) -> None:
        """Abandon the calls to a server. gRPC gives no way to drop an inbound connection."""
        for called, call_id in list(self._outbound):
            if called == peer:
                self.send(peer, Cancel(call_id))
        if channel := self._channels.pop(peer, None):
            asyncio.ensure_future(channel.close())  # noqa: RUF006

    def _handler(self, method: Method) -> grpc.GenericRpcHandler:
        async def serve(request: bytes, context: Context) -> Any:
            return await self.answer(method, request, context)

        async def converse(_: object, context: Context) -> Any:
            return await self.answer(method, await context.read() or b"", context)

        make = grpc.unary_stream_rpc_method_handler if method.server_streams else grpc.unary_unary_rpc_method_handler
        handler: Any = grpc.stream_stream_rpc_method_handler(converse) if method.client_streams else make(serve)
        return grpc.method_handlers_generic_handler(method.path[1:].rpartition("/")[0], {method.name: handler})

    async def answer(self, method: Method, request: bytes, context: Context) -> bytes | None:
        """One inbound call, from its bytes to its status."""
        try:
            body = method.request.FromString(request)
        except Exception:
            problem = f"the request is not a valid {method.request.__name__}"
            if self.host.transcript:
                self.host.transcript.note(context.peer(), problem, method.name)
            await context.abort(grpc.StatusCode.INTERNAL, problem)
        call_id, peer = next(self._ids), context.peer()
        answers = self._inbound[call_id] = asyncio.Queue()
        listening = asyncio.create_task(self._listen(method, call_id, context)) if method.client_streams else None
        try:
            self.host.deliver(Received(peer, Call(call_id, method, body)))
            del body  # A model can be large, and the answer can be long in coming.
            while isinstance(answer := await answers.get(), Reply):
                encoded = None if answer.body is None else answer.body.SerializeToString()
                if not method.server_streams:
                    return encoded
                if encoded is not None:
                    await context.write(encoded)
                if not answer.more:
                    return None
            trailers = ((STATUS_DETAILS, answer.status_details),) if answer.status_details else ()
            await context.abort(grpc.StatusCode[answer.code], answer.detail, trailers)
        except asyncio.CancelledError:
            self.host.deliver(Received(peer, Cancel(call_id)))
            raise
        finally:
            del self._inbound[call_id]
            if listening:
                listening.cancel()

    async def _listen(self, method: Method, call_id: int, context: Context) -> None:
        peer = context.peer()
        while isinstance(request := await context.read(), bytes):
            self.host.deliver(Received(peer, Reply(call_id, method.request.FromString(request), more=True)))

    async def _call(self, peer: Peer, call: Call) -> None:
        answer: Reply | Failure
        try:
            answer = await self._exchange(peer, call)
        except grpc.aio.AioRpcError as error:
            answer = Failure(call.id, error.code().name, error.details() or "", status_details(error))
        except Exception as error:
            answer = Failure(call.id, "INTERNAL", str(error))
        self._outbound.pop((peer, call.id), None)
        self.host.deliver(Received(peer, answer))

    async def _exchange(self, peer: Peer, call: Call) -> Reply:
        if peer not in self._channels:
            # A server that comes back is found within a second, not after gRPC's backoff of minutes.
            options = [*self._options, ("grpc.max_reconnect_backoff_ms", 1000)]
            self._channels[peer] = grpc.aio.insecure_channel(Address.parse(peer).grpc_target, options)
        channel, method, request = self._channels[peer], call.method, call.body.SerializeToString()
        if not method.server_streams:
            response: bytes = await channel.unary_unary(method.path)(request, timeout=call.timeout)
            return Reply(call.id, method.response.FromString(response))
        async for response in channel.unary_stream(method.path)(request, timeout=call.timeout):
            self.host.deliver(Received(peer, Reply(call.id, method.response.FromString(response), more=True)))
        return Reply(call.id, None)
