"""One life of a container, as a Program."""

import contextlib
import shlex
import signal
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.types import LogConfig
from testcontainers.core.container import DockerContainer

from wireproof_conformance.engine.process.program import Program
from wireproof_conformance.engine.targets.containers.client import ENGINE_ERRORS, LABEL, cause, without_reaper
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError

KILL_SECONDS = 10.0
LOG_LIMIT = "10m"
"""So that a flood of output does not fill the engine's disk."""


@dataclass(frozen=True)
class Recipe:
    argv: tuple[str, ...]
    """The image, then its arguments."""
    environment: tuple[tuple[str, str], ...]
    mounts: tuple[tuple[str, str, str], ...]
    """A path of this machine or the name of a volume, its place in the container, and ro or rw."""
    published: tuple[int, Address] | None
    """A port of the container and its place on this machine. None shares this machine's network."""

    def prepare(self, run: str) -> DockerContainer:
        settings: dict[str, Any] = {
            "labels": {LABEL: run},
            "log_config": LogConfig(type="json-file", config={"max-size": LOG_LIMIT}),
            "network": None,  # Keeps testcontainers from choosing one.
        }
        box = DockerContainer(self.argv[0], env=dict(self.environment))
        if self.argv[1:]:
            box.with_command(list(self.argv[1:]))
        for mount in self.mounts:
            box.with_volume_mapping(*mount)
        if self.published:
            port, address = self.published
            # with_bind_ports takes no host, and would publish on every interface.
            box.ports[f"{port}/tcp"] = (address.host, address.port)  # type: ignore[assignment]
        else:
            settings["network_mode"] = "host"
        return box.with_kwargs(**settings)


class Container(Program):
    poll_seconds = 0.1

    def __init__(self, recipe: Recipe, box: DockerContainer, files: Sequence[Path], *, again: bool) -> None:
        """`files` are copied to the same paths inside. `again` starts a box that has run before."""
        super().__init__(shlex.join(recipe.argv))
        self.recipe, self.box = recipe, box
        self._status: int | None = None
        began = time.time()
        try:
            for path in files:
                place = str(path.parent if path.is_dir() else path)
                (box.copy_into_container if again else box.with_copy_into_container)(path, place)
            with without_reaper():
                (box.get_wrapped_container() if again else box).start()
        except ENGINE_ERRORS as error:
            raise InputError(f"the engine cannot start `{self.command}`: {cause(error)}.") from None
        self._container = box.get_wrapped_container()
        self._read_in_background(self._log(since=began if again else None))

    @property
    def exit_status(self) -> int | None:
        if self._status is None:
            try:
                self._container.reload()
            except ENGINE_ERRORS as error:
                if not self._stopped:
                    raise InputError(f"the container engine lost `{self.command}`: {cause(error)}.") from None
                return -signal.SIGKILL
            state = self._container.attrs["State"]
            if not (state["Running"] or state["Paused"]):
                self._status = state["ExitCode"]
        return self._status

    @property
    def handles(self) -> dict[str, object]:
        return {"container": self._container.id}

    def send_signal(self, number: int) -> None:
        # The engine refuses if it has just ended.
        with contextlib.suppress(*ENGINE_ERRORS):
            self._container.kill(signal.Signals(number).name)

    def _terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def _kill(self) -> None:
        if self.exit_status is None:
            self.send_signal(signal.SIGKILL)
            self.wait(KILL_SECONDS)
        self._finish_reading(2.0)

    def _log(self, since: float | None) -> Iterator[bytes]:
        with contextlib.suppress(*ENGINE_ERRORS):
            yield from self._container.logs(stream=True, follow=True, since=since)
