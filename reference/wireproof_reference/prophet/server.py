"""A Prophet node on a socket."""

import asyncio
import os
import re
import signal
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.prophet.adapters import Adapter
from wireproof_protos.prophet.settings import Settings
from wireproof_reference.core import Received, Tables, Write
from wireproof_reference.drivers.host import Host, announce
from wireproof_reference.drivers.state import StateFolder
from wireproof_reference.drivers.transcript import Transcript
from wireproof_reference.prophet.core import Elected, Following, ProphetCore
from wireproof_reference.prophet.directory import Directory
from wireproof_reference.prophet.etcd import Etcd
from wireproof_reference.prophet.transport import Connection, FrameTransport

ELECTION_SECONDS = 1.0
"""How long a node that has stepped down stays a follower."""


class StateInMemory(StateFolder):
    """Outlives a leadership, but not the process."""

    def __init__(self) -> None:
        self._tables: dict[str, dict[bytes, bytes]] = {}

    def load(self) -> Tables:
        return self._tables

    def write(self, writes: Iterable[Write]) -> None:
        for write in writes:
            table = self._tables.setdefault(write.table, {})
            if write.value is None:
                table.pop(write.key, None)
            else:
                table[write.key] = write.value

    def close(self) -> None:
        self._tables.clear()


@dataclass
class ProphetServer:
    address: Address
    settings: Settings
    adapter: Adapter
    seed: int = 0
    state_dir: Path | None = None
    follower_of: Address | None = None
    pid_file: Path | None = None
    transcript: Transcript | None = None
    etcd: Sequence[Address] = ()
    advertise: Address | None = None
    first_shard: bool = True
    make_core: Callable[..., ProphetCore] = ProphetCore
    connection_class: type[Connection] = Connection

    async def serve(self) -> None:
        following = Following(str(self.follower_of)) if self.follower_of else None
        core = self.make_core(self.settings, self.adapter, seed=self.seed, following=following)
        state = StateFolder(self.state_dir, "prophet") if self.state_dir else StateInMemory()
        try:
            transport = FrameTransport(core, state, self.connection_class, self.transcript)
            transport.host.stop_on()
            transport.host.start()
            asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, _step_down, core, transport.host, state)
            address = await transport.listen(self.address)
            try:
                self._write_pid()
                if self.etcd:
                    await self._serve_stores(core, transport.host, address)
                else:
                    announce(address)
                    await transport.host.stopped()
            finally:
                transport.shut_down()
        finally:
            state.close()

    async def _serve_stores(self, core: ProphetCore, host: Host, address: Address) -> None:
        directory = Directory(Etcd(self.etcd), core, host, first_shard=self.first_shard)

        async def lead() -> None:
            await directory.claim(self.advertise or address)
            announce(address)
            await directory.maintain()

        tasks = [asyncio.create_task(lead()), asyncio.create_task(host.stopped())]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            directory.resign()

    def _write_pid(self) -> None:
        try:
            if self.pid_file:
                if self.pid_file.is_file() and not re.fullmatch(rb"(\d+\n)?", self.pid_file.read_bytes()):
                    raise InputError(f"{self.pid_file}: it holds something other than a process id. Choose another.")
                self.pid_file.write_text(f"{os.getpid()}\n")
        except OSError as error:
            raise InputError(f"{self.pid_file}: cannot write it: {error.strerror}. Choose another.") from None


def _step_down(core: ProphetCore, host: Host, state: StateFolder) -> None:
    """With no rival, the node wins the election that follows, and knows only what was durable."""

    def elect() -> None:
        host.deliver(Received("election", Elected(state.load())))

    if core.cluster:
        host.deliver(Received("election", Following()))
        asyncio.get_running_loop().call_later(ELECTION_SECONDS, elect)
