"""Runs the host against real programs."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from wireproof_protos.errors import InputError
from wireproof_protos.nomad.config import Body
from wireproof_protos.nomad.topology import Topology
from wireproof_reference.calls import Failure, Reply
from wireproof_reference.core import Core, Peer, Received
from wireproof_reference.drivers.grpc_transport import GrpcTransport
from wireproof_reference.drivers.state import StateFolder
from wireproof_reference.nomad.host.agent import AgentCore, launcher_of
from wireproof_reference.nomad.host.core import LAUNCHER, Exited, HostCore, Launch, Printed, Stop
from wireproof_reference.nomad.host.disk import STREAMS, make_directories
from wireproof_reference.nomad.host.runner import DEVICES, DISK, DRIVER, SERVER, Changed, Halt, Prepare, Run, TaskRunner
from wireproof_reference.nomad.host.tasks import TaskBuilder, TaskSpec

_POLL_SECONDS = 0.02


def load_plugin(core: HostCore, argv: Sequence[str], *, serve_seconds: float = 0.0) -> None:
    """Load a plugin, keep it this long once its fate is known, and stop it. `core` then holds the outcome."""

    async def load(sockets: str) -> None:
        with _Machine(core, {LAUNCHER: argv}, sockets) as machine:
            machine.host.start()
            await machine.until(lambda: core.fate is not None)
            await asyncio.sleep(0 if core.finished else serve_seconds)
            machine.host.deliver(Received(LAUNCHER, Stop()))
            await machine.until(lambda: core.finished)

    with tempfile.TemporaryDirectory(prefix="wireproof-") as sockets:
        asyncio.run(load(sockets))


def run_tasks(
    tasks: Sequence[TaskSpec],
    folder: str | Path,
    topology: Topology,
    driver: Sequence[str],
    *,
    driver_config: Body | None = None,
    devices: Sequence[str] = (),
    devices_config: Body | None = None,
    on_change: Callable[[Changed], object] = lambda change: None,
) -> dict[str, Changed]:
    """Runs each task to its end, and returns how it ended, by its key. `driver` and `devices` are commands.

    The directories and logs stay in `folder`. So does the host's state: if this process is killed, a call with the
    same folder recovers the tasks that were running. Ctrl-C stops them. Raises InputError for an unusable driver.
    """
    folder = Path(folder).absolute()
    folder.mkdir(mode=0o711, parents=True, exist_ok=True)
    runner = TaskRunner(topology, TaskBuilder(topology, str(folder), {"PATH": os.environ.get("PATH", os.defpath)}))
    agent = AgentCore(
        runner, HostCore(topology, driver_config), HostCore(topology, devices_config) if devices else None
    )
    commands = {launcher_of(DRIVER): driver, launcher_of(DEVICES): devices}
    endings: dict[str, Changed] = {}

    def changed(change: Changed) -> None:
        endings[change.key] = change
        on_change(change)

    async def run(sockets: str, state: StateFolder) -> None:
        with _Machine(agent, commands, sockets, state, changed) as machine:
            await _run_to_the_end(machine, agent, tasks)

    # It holds each task's config and environment.
    (folder / "state").mkdir(mode=0o700, exist_ok=True)
    state = StateFolder(folder / "state", "nomad")
    with contextlib.closing(state), _socket_folder(folder / "state/sockets") as sockets:
        asyncio.run(run(sockets, state))
    return endings


@contextlib.contextmanager
def _socket_folder(link: Path) -> Iterator[str]:
    """Elsewhere, since a socket's path has to be short. The link lets a host take over that of one that was killed."""
    if not (link.is_dir() and link.stat().st_uid == os.geteuid()):
        link.unlink(missing_ok=True)
        link.symlink_to(tempfile.mkdtemp(prefix="wireproof-"))
    try:
        yield str(link.readlink())
    finally:
        shutil.rmtree(link.readlink(), ignore_errors=True)
        link.unlink()


async def _run_to_the_end(machine: "_Machine", agent: AgentCore, tasks: Sequence[TaskSpec]) -> None:
    driver = agent.loaders[DRIVER]

    def unusable() -> bool:
        return not agent.ready and all(loader.fate and not loader.relaunching for loader in agent.loaders.values())

    machine.host.start()
    try:
        await machine.until(lambda: agent.ready or unusable())
        if agent.ready:
            machine.host.deliver(*(Received(SERVER, Run(spec)) for spec in tasks))
            await machine.until(lambda: not agent.runner.keys or unusable())
        if unusable():
            reasons = [loader.reason for loader in agent.loaders.values() if loader.reason]
            why = (
                next(iter(reasons), "")
                or getattr(driver.fingerprint, "health_description", "")
                or "it is no healthy driver"
            )
            raise InputError(f"the driver cannot run tasks: {why}.")
    finally:
        machine.host.deliver(*(Received(SERVER, Halt(key)) for key in agent.runner.keys))
        await machine.until(lambda: not agent.runner.keys or not agent.ready)
        machine.host.deliver(Received(SERVER, Stop()))
        await machine.until(lambda: all(loader.finished for loader in agent.loaders.values()))


class _Machine(GrpcTransport):
    """Plays the launchers, the disk and the server."""

    def __init__(
        self,
        core: Core,
        commands: Mapping[Peer, Sequence[str]],
        sockets: str,
        state: StateFolder | None = None,
        on_change: Callable[[Changed], object] = lambda change: None,
    ) -> None:
        super().__init__(core, (), state=state)
        self._launchers = {peer: _Launcher(argv, sockets, partial(self._tell, peer)) for peer, argv in commands.items()}
        self._on_change = on_change
        self._collectors: dict[str, subprocess.Popen[bytes]] = {}

    def send(self, peer: Peer, message: Any) -> None:
        if isinstance(message, Launch):
            self._launchers[peer].launch(message, runs_tasks=peer == launcher_of(DRIVER))
        elif peer in self._launchers:
            self._launchers[peer].kill()
        elif peer == DISK:
            asyncio.get_running_loop().call_soon(self._tell, DISK, self._prepare(message))
        elif peer == SERVER:
            self._on_change(message)
        else:
            super().send(peer, message)

    async def until(self, condition: Callable[[], object]) -> None:
        """Raises InputError if a plugin cannot be started."""
        while not condition():
            for launcher in self._launchers.values():
                launcher.raise_any_error()
            await asyncio.sleep(_POLL_SECONDS)

    def _tell(self, peer: Peer, news: object) -> None:
        self.host.deliver(Received(peer, news))

    def _prepare(self, order: Prepare) -> Reply | Failure:
        try:
            make_directories(order.layout)
            for stream in STREAMS:
                fifo = order.layout.fifo(stream)
                self._end_collector(fifo)
                # A process, so that a task can go on writing while the host is away. It ends at the first end-of-file.
                with Path(order.layout.log(stream)).open("ab") as log:
                    self._collectors[fifo] = subprocess.Popen(["cat", fifo], stdout=log, start_new_session=True)
        except OSError as error:
            return Failure(order.id, "INTERNAL", str(error))
        return Reply(order.id, None)

    def _end_collector(self, fifo: str) -> None:
        if collector := self._collectors.pop(fifo, None):
            # One that has never had a writer still waits for one.
            with contextlib.suppress(OSError):
                os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))
            with collector:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    collector.wait(1.0)
                collector.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for launcher in self._launchers.values():
            launcher.kill()
        for fifo in list(self._collectors):
            self._end_collector(fifo)


class _Launcher:
    def __init__(self, argv: Sequence[str], sockets: str, tell: Callable[[object], None]) -> None:
        self._argv = argv
        # A plugin that is killed leaves its socket there.
        self._environment = {**os.environ, "TMPDIR": sockets}
        self._tell = tell
        self._process: asyncio.subprocess.Process | None = None
        self._life: asyncio.Task[None] | None = None

    def launch(self, launch: Launch, *, runs_tasks: bool) -> None:
        self._life = asyncio.create_task(self._live(launch, runs_tasks))

    def kill(self) -> None:
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def raise_any_error(self) -> None:
        if self._life and self._life.done():
            self._life.result()

    async def _live(self, launch: Launch, runs_tasks: bool) -> None:
        environment = {
            name: value for name, value in {**self._environment, **launch.environment}.items() if value is not None
        }
        try:
            process = self._process = await asyncio.create_subprocess_exec(
                *self._argv, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise InputError(f"cannot start {self._argv[0]}: {error.strerror}.") from None
        assert process.stdout is not None
        reading = asyncio.create_task(self._read(process.stdout))
        # Not process.wait(), which also waits for any child that holds the pipe.
        while process.returncode is None:
            await asyncio.sleep(_POLL_SECONDS)
        if not runs_tasks:
            self.kill()
        self._process = None
        await asyncio.wait([reading], timeout=1)
        reading.cancel()
        self._tell(Exited(process.returncode or 0))

    async def _read(self, stdout: asyncio.StreamReader) -> None:
        try:
            line = await stdout.readline()
        except ValueError:
            line = b""
        self._tell(Printed(os.fsdecode(line)))
        while await stdout.read(65536):
            pass
