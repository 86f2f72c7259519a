"""Starts our services and the real ones side by side, for mixed federations and the benchmark."""

import contextlib
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message

from interop.coala.launch import command
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.address import LOOPBACK
from wireproof_protos.coala.dialects import EASYFL, MAX_MESSAGE_BYTES

CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]
_START_SECONDS = 180


@dataclass(frozen=True)
class Started:
    port: int
    process: subprocess.Popen[bytes]

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection((LOOPBACK, self.port)):
                return
            time.sleep(0.05)
        raise RuntimeError(f"{self.process.args!r} did not come to listen")

    def call(self, name: str, request: Message, timeout: float = 300) -> Any:
        """In EasyFL's dialect."""
        method = EASYFL.method(name)
        with grpc.insecure_channel(self.address, CHANNEL_OPTIONS) as channel:
            send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method.path)
            response = send(EASYFL.to_wire(request).SerializeToString(), timeout=timeout)
        return EASYFL.from_wire(method.response.FromString(response))


@contextlib.contextmanager
def start(role: str, *flags: object, real_in: Path | None = None, quiet: bool = False) -> Iterator[Started]:
    """Our own service or, with a folder to work in, EasyFL's."""
    port = free_address().port
    if real_in:
        argv = command(role, "--port", port, "--dir", real_in, *flags)
    else:
        argv = [sys.executable, "-m", "wireproof", "serve", f"coala-{role}", "--address", f"{LOOPBACK}:{port}"]
        argv += map(str, flags)
    output = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process:
        try:
            yield Started(port, process)
        finally:
            process.kill()
