"""Round time and memory of the reference server beside the real EasyFL server, with a 26 MB model.

    python -m interop.install interop/coala
    interop/loopback-only python -m benchmarks.coala_rounds

This process plays the clients, which do no training. They upload all at once, a tenth of a second after
the round's last Operate: the real server hangs on anything sooner. A round is timed from one first
Operate to the next, and every aggregate is checked. The two servers take turns, so both meet the same load.
"""

import contextlib
import json
import os
import queue
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import grpc
import numpy as np

from interop.coala.federation import CHANNEL_OPTIONS, Started, start
from wireproof_protos.address import LOOPBACK
from wireproof_protos.coala.dialects import EASYFL
from wireproof_protos.coala.models import read_model
from wireproof_protos.coala.writer import linear, sequential, write_model
from wireproof_protos.pb import coala as pb
from wireproof_protos.pb import easyfl

CLIENTS = 20
FEW_CLIENTS, MANY_CLIENTS = 5, 40
ROUNDS = 4
TURNS = 2
WIDTH = 2547
UPLOAD_PAUSE = 0.1
PATIENCE = 300
ALLOWED_GROWTH = 0.1
"""Of peak memory, in models for each further upload of a round. Keeping the uploads would make it at least 1."""


def model_of(value: float) -> bytes:
    shapes = [(WIDTH, 4), (WIDTH, WIDTH), (2, WIDTH)]
    return write_model(sequential(*(linear(np.full(s, value, "f4"), np.full(s[0], value, "f4")) for s in shapes)))


class Clients:
    """Even ones upload a model of ones with size 1, odd ones a model of fives with size 3."""

    def __init__(self) -> None:
        self.initial = model_of(0)
        self._contents = [
            easyfl.UploadRequest(content=easyfl.UploadContent(data=model_of(value), data_size=size)).SerializeToString()
            for value, size in ((1, 1), (5, 3))
        ]
        self._arrivals: queue.Queue[tuple[float, bytes | None]] = queue.Queue()
        self._pool = ThreadPoolExecutor(MANY_CLIENTS + 1)
        self._listener = grpc.server(ThreadPoolExecutor(MANY_CLIENTS), options=CHANNEL_OPTIONS)
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            "Operate": grpc.unary_unary_rpc_method_handler(self._operate)
        }
        self._listener.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler("easyfl.pb.ClientService", handlers)]
        )
        self._ports = [self._listener.add_insecure_port(f"{LOOPBACK}:0") for _ in range(MANY_CLIENTS)]
        self._listener.start()

    def close(self) -> None:
        self._listener.stop(None)

    def play(self, server: Started, count: int) -> list[float]:
        """One Run. Returns the seconds that each round but the last took."""
        roster = [pb.Client(client_id=f"c{n}", address=f"{LOOPBACK}:{self._ports[n]}", index=n) for n in range(count)]
        run = self._pool.submit(server.call, "Run", pb.RunRequest(model=self.initial, clients=roster), PATIENCE)
        ones, fives = (count + 1) // 2, count // 2
        starts = []
        for round_id in range(ROUNDS):
            arrivals = [self._arrivals.get(timeout=PATIENCE) for _ in range(count)]
            starts.append(min(when for when, _ in arrivals))
            (model,) = (model for _, model in arrivals if model)
            expected = (ones + 15 * fives) / (ones + 3 * fives) if round_id else 0
            if not all(np.allclose(values[..., ::97], expected) for values in read_model(model).tensors.values()):
                raise RuntimeError(f"round {round_id} began with a wrong aggregate")
            time.sleep(UPLOAD_PAUSE)
            for upload in [self._pool.submit(self._upload, server, round_id, number) for number in range(count)]:
                upload.result()
        if run.result().status.code != pb.SC_OK:
            raise RuntimeError(f"the run failed: {run.result().status}")
        return list(np.diff(starts))

    def _operate(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        arrived, operation = time.monotonic(), pb.OperateRequest.FromString(request)
        self._arrivals.put((arrived, operation.model if operation.data_index == 0 else None))
        return b""

    def _upload(self, server: Started, round_id: int, number: int) -> None:
        # Two encodings back to back are one message with the fields of both.
        request = easyfl.UploadRequest(round_id=round_id, client_id=f"c{number}").SerializeToString()
        request += self._contents[number % 2]
        own_connection = ("grpc.use_local_subchannel_pool", 1)
        with grpc.insecure_channel(server.address, [*CHANNEL_OPTIONS, own_connection]) as channel:
            upload: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(EASYFL.method("Upload").path)
            answer = upload(request, timeout=PATIENCE)
        if (status := pb.UploadResponse.FromString(answer).status).code != pb.SC_OK:
            raise RuntimeError(f"an upload was refused: {status.message}")


@dataclass
class Figures:
    round_seconds: list[float] = field(default_factory=list)
    cpu_seconds: float = 0.0
    peak_bytes: int = 0


def _cpu_seconds(server: Started) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _peak_bytes(server: Started) -> int:
    return 1024 * int(Path(f"/proc/{server.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def measure(clients: Clients, count: int, turns: int, names: tuple[str, ...]) -> dict[str, Figures]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # Only the last round, which is not timed, is followed by a test.
        server_settings = {"rounds": ROUNDS, "clients_per_round": count, "test_every": ROUNDS}
        (folder / "settings.json").write_text(json.dumps({"test_mode": "test_in_server", "server": server_settings}))
        servers = {
            name: stack.enter_context(
                start(
                    "server",
                    "--settings",
                    folder / "settings.json",
                    real_in=folder if name == "EasyFL" else None,
                    quiet=True,
                )
            )
            for name in names
        }
        for server in servers.values():
            server.wait_until_listening()
        figures = {name: Figures() for name in names}
        for _ in range(turns):
            for name, server in servers.items():
                before = _cpu_seconds(server)
                figures[name].round_seconds += clients.play(server, count)
                figures[name].cpu_seconds += (_cpu_seconds(server) - before) / (turns * ROUNDS)
                figures[name].peak_bytes = _peak_bytes(server)
    for name, each in figures.items():
        print(
            f"{name:10} {count:3} clients: round {statistics.median(each.round_seconds):5.2f} s "
            f"({min(each.round_seconds):.2f} to {max(each.round_seconds):.2f}), "
            f"CPU {each.cpu_seconds:5.2f} s a round, peak memory {each.peak_bytes / 1e6:5.0f} MB",
            flush=True,
        )
    return figures


def main() -> int:
    if Path("/proc/self/net/route").read_text().splitlines()[1:]:
        print("The real server listens on every interface. Run this under interop/loopback-only.", file=sys.stderr)
        return 2
    with contextlib.closing(Clients()) as clients:
        print(f"model: {len(clients.initial) / 1e6:.1f} MB")
        both = measure(clients, CLIENTS, TURNS, ("wireproof", "EasyFL"))
        few, many = (measure(clients, n, TURNS, ("wireproof",))["wireproof"] for n in (FEW_CLIENTS, MANY_CLIENTS))
    ratio = statistics.median(both["wireproof"].round_seconds) / statistics.median(both["EasyFL"].round_seconds)
    growth = (many.peak_bytes - few.peak_bytes) / (MANY_CLIENTS - FEW_CLIENTS) / len(clients.initial)
    print(f"round time: {ratio:.2f} of EasyFL's (at most 1)")
    print(f"peak memory: {growth:+.2f} models for each further upload (at most {ALLOWED_GROWTH})")
    return 0 if ratio <= 1 and growth <= ALLOWED_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
