"""The user's container engine: finding it, and leaving nothing in it."""

import contextlib
import ipaddress
import shlex
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

from docker.errors import DockerException, ImageNotFound
from testcontainers.core.config import testcontainers_config
from testcontainers.core.docker_client import DockerClient, get_docker_host

from wireproof_protos.errors import InputError

LABEL = "wireproof.run"
ENGINE_ERRORS = (DockerException, OSError)
"""The errors of the HTTP library are among the second."""


def connect() -> Any:
    """A client of the Docker API, once the engine has answered."""
    host = get_docker_host()
    if host and not _is_local(host):
        raise InputError(
            f"--image needs a container engine on this machine, since it publishes ports on loopback, but {host} is "
            "elsewhere. Start the container there yourself, and give its ADDRESS."
        )
    try:
        client = DockerClient().client
        client.ping()
    except ENGINE_ERRORS as error:
        raise InputError(
            f"--image needs a container engine, and none answers at {host or 'the default socket'}: {cause(error)}. "
            "Install and start Docker, or install Podman, run `podman system service` and point DOCKER_HOST at its "
            "socket. --exec needs no engine."
        ) from None
    return client


def fetch(client: Any, image: str) -> None:
    """Pull the image, unless the engine has it."""
    name = testcontainers_config.hub_image_name_prefix + image
    try:
        try:
            client.images.get(name)
        except ImageNotFound:
            client.images.pull(name)
    except ENGINE_ERRORS as error:
        raise InputError(
            f"--image: the engine has no image {name} and cannot pull it: {cause(error)}. "
            "Build or load it, correct the name, or log in to its registry."
        ) from None


def new_volume(client: Any, run: str) -> str:
    try:
        return str(client.volumes.create(f"wireproof-{run}", labels={LABEL: run}).name)
    except ENGINE_ERRORS as error:
        raise InputError(f"--image: the engine cannot create a volume: {cause(error)}.") from None


def cause(error: BaseException) -> str:
    """The engine's own words, or the system's from under the layers of the HTTP library."""
    if explanation := getattr(error, "explanation", None):
        return str(explanation).strip()[:300]
    inner: BaseException | None = error
    while inner and not getattr(inner, "strerror", None):
        inner = inner.__cause__ or inner.__context__
    return str(getattr(inner, "strerror", error))[:300]


@contextlib.contextmanager
def without_reaper() -> Iterator[None]:
    """testcontainers' reaper would be pulled from a registry and listen on every interface. `will` does its job."""
    before, testcontainers_config.ryuk_disabled = testcontainers_config.ryuk_disabled, True
    try:
        yield
    finally:
        testcontainers_config.ryuk_disabled = before


def remove_all(client: Any, run: str) -> None:
    """By label, which also finds a container whose creation was cut short."""

    def remove(container: dict[str, Any]) -> None:
        with contextlib.suppress(*ENGINE_ERRORS):
            client.api.kill(container["Id"])
        client.api.remove_container(container["Id"], v=True, force=True)

    ours = {"label": f"{LABEL}={run}"}
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(remove, client.api.containers(all=True, filters=ours)))
        for volume in client.volumes.list(filters=ours):
            volume.remove()
    except ENGINE_ERRORS as error:
        print(f"wireproof: containers with the label {LABEL}={run} may be left: {cause(error)}", file=sys.stderr)


def will(run: str) -> str:
    """A shell command that does `remove_all`."""
    code = f"from {__name__} import connect, remove_all; remove_all(connect(), {run!r})"
    return shlex.join([sys.executable, "-P", "-c", code])


def _is_local(host: str) -> bool:
    url = urlsplit(host if "://" in host else f"tcp://{host}")
    if url.scheme.endswith("unix") or url.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(url.hostname or "").is_loopback
    except ValueError:
        return False
