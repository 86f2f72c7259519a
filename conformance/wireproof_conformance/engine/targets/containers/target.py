"""A target that is started like a command, each time in a container."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.process.local import Executor
from wireproof_conformance.engine.process.program import Program
from wireproof_conformance.engine.sockets import free_address, is_held, refusal, wait_for
from wireproof_conformance.engine.targets.command import CommandTarget, Environment, names_address
from wireproof_conformance.engine.targets.containers import client
from wireproof_conformance.engine.targets.containers.container import Container, Recipe
from wireproof_conformance.engine.transcript import Transcript
from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.dialing import dial
from wireproof_protos.errors import InputError

EVERY_INTERFACE = "0.0.0.0"
PUBLISH_SECONDS = 10.0
PROXY_SECONDS = 0.5
"""How long an engine's port proxy may take to hang up when nothing listens behind it."""


class ImageTarget(CommandTarget):
    """`words` are the image and its arguments. The engine is first contacted by the first launch."""

    flag = "--image"

    def __init__(self, options: CheckOptions, folder: Path, wait: float, transcript: Transcript) -> None:
        super().__init__(options.image or "", folder, wait, transcript)
        needs = options.container_needs()
        self.isolated = not needs.host_network
        self._port = options.image_port or needs.default_port
        self._variables = dict(map(_variable, options.image_env or ()))
        self._mounts = list(map(_mount, options.image_mount or ()))
        self._engine: Any = None
        self._executor: Executor | None = None
        self._fetched: set[str] = set()
        self._latest: dict[Recipe, Container] = {}
        if self.words[0].startswith("-"):
            raise InputError(f"--image starts with the image's name, not {self.words[0]}. Its arguments follow that.")
        if names_address(options.launch_text):
            if options.image_port:
                raise InputError("--image-port is for an image that is not told {address} or {port}. Give one of them.")
        elif self._port is None:
            raise InputError("--image: say where it listens, with --image-port N or with {address} after its name.")
        elif not self.isolated:
            self.address = Address(LOOPBACK, self._port)
            if not refusal(self.address):
                raise InputError(
                    f"--image: this container shares the machine's network, where port {self._port} is in use. "
                    "Stop what listens there, or tell the image another with {address} or {port}."
                )

    @property
    def takes_address(self) -> bool:
        return True

    def launch(
        self, words: Sequence[str], environment: Environment | None = None, *, open_stdin: bool = False
    ) -> Program:
        if self._engine is None:
            self._engine = client.connect()
            self._executor = Executor(client.will(self._mark))
            # A volume, since what another user wrote to a folder of this machine could not be removed.
            self._mounts.append((client.new_volume(self._engine, self._mark), str(self.folder), "rw"))
        if words[0] not in self._fetched:
            client.fetch(self._engine, words[0])
            self._fetched.add(words[0])
        return super().launch(words, environment, open_stdin=open_stdin)

    def close(self) -> None:
        if self._executor is None:
            return
        try:
            super().close()
        finally:
            client.remove_all(self._engine, self._mark)
            self._executor.dismiss()
            for container in self._latest.values():
                container.box.get_docker_client().client.close()
            self._engine.close()

    def _spawn(self, words: Sequence[str], environment: Environment, *, open_stdin: bool) -> Program:
        recipe = self._recipe(words, environment)
        # The same container again, so that what it wrote anywhere survives a restart as it would on a machine.
        earlier = self._latest.get(recipe)
        if earlier:
            earlier.stop(grace=0)
        elif not (self._latest or self.isolated):
            self._try_publishing(recipe)
        box = earlier.box if earlier else recipe.prepare(self._mark)
        self._latest[recipe] = Container(recipe, box, self._files_for(recipe), again=earlier is not None)
        if self.isolated and len(self._latest) == 1 and not earlier:
            self._require_shared_loopback(self._latest[recipe])
        return self._latest[recipe]

    def _try_publishing(self, recipe: Recipe) -> None:
        """First in a network of its own, since the engine's machine may be another than this one."""
        # Without the volume, or the target would find what this start left in {dir}.
        read_only = tuple(mount for mount in recipe.mounts if mount[2] == "ro")
        trial = dataclasses.replace(recipe, mounts=read_only, published=(self.address.port, free_address()))
        self._latest[trial] = Container(trial, trial.prepare(self._mark), self._files_for(trial), again=False)
        self._require_shared_loopback(self._latest[trial])
        self._latest[trial].stop(grace=0)

    def _require_shared_loopback(self, container: Container) -> None:
        """An engine holds a published port from the container's start, whether or not the program listens yet."""
        assert container.recipe.published
        address = container.recipe.published[1]
        if not wait_for(lambda: is_held(address) or container.exit_status is not None, PUBLISH_SECONDS, 0.1):
            raise InputError(
                f"--image: the engine published a port on {address}, but not on this loopback. That happens when "
                "wireproof runs in a container, such as a devcontainer, and uses the engine outside it. Give that "
                "container the host's network, or start the target yourself and give its ADDRESS."
            )

    def _recipe(self, words: Sequence[str], environment: Environment) -> Recipe:
        variables = {name: value for name, value in {**self._variables, **environment}.items() if value is not None}
        told = any(map(names_address, (*words, *variables.values())))
        inside = self.address
        if self.isolated:
            inside = Address(EVERY_INTERFACE, self._port if self._port and not told else self.address.port)
        return Recipe(
            tuple(self._filled(word, inside) for word in words),
            tuple((name, self._filled(value, inside)) for name, value in variables.items()),
            tuple(self._mounts),
            (inside.port, self.address) if self.isolated else None,
        )

    def _files_for(self, recipe: Recipe) -> list[Path]:
        """The run's own files that it is told of, open to whichever user it runs as. Their parent stays private."""
        texts = (*recipe.argv, *dict(recipe.environment).values())
        named = [path for path in sorted(self.folder.parent.iterdir()) if any(str(path) in text for text in texts)]
        for path in (each for top in named for each in (top, *top.rglob("*"))):
            path.chmod(0o777 if path.is_dir() else 0o644)
        return named

    def _listens(self, address: Address) -> bool:
        if not super()._listens(address):
            return False
        try:
            with dial(address, PROXY_SECONDS) as connection:
                return not self.isolated or bool(connection.recv(1))
        except OSError as error:
            return isinstance(error, TimeoutError)

    def _place(self, process: Program, address: Address) -> str:
        if isinstance(process, Container) and process.recipe.published:
            return f"{EVERY_INTERFACE}:{process.recipe.published[0]} in its container"
        return str(address)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not (equals or name in os.environ):
        raise InputError(f"--image-env: there is no variable {name!r} here to pass on. Write NAME=VALUE.")
    return name, value if equals else os.environ[name]


def _mount(text: str) -> tuple[str, str, str]:
    source, _, destination = text.partition(":")
    if not source or not destination.startswith("/") or ":" in destination:
        raise InputError(f"--image-mount {text}: write HOST_PATH:PATH, with an absolute PATH in the container.")
    if not Path(source).exists():
        raise InputError(f"--image-mount: there is no file or folder {source}.")
    return str(Path(source).resolve()), destination, "ro"
