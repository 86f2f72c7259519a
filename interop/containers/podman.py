"""A Podman service of the tests' own, which can reach nothing and leaves nothing on the machine.

It has its own network namespace, since its bridge adds routes, and its own mounts, since it writes under /run and
/var/lib whatever it is told.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker

from interop.checking import ROOT
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import refusal, wait_for
from wireproof_protos.address import Address

PACKAGES = "podman runc catatonit iptables containernetworking-plugins"

_SETTINGS = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""
_ISOLATE = 'ip link set lo up && mount -t tmpfs none /run && mount -t tmpfs none /var/lib && exec "$@"'


@dataclass
class Podman:
    service: Process
    socket: Path
    api: Any

    def add_image(self, name: str, files: Mapping[str, Path], *changes: str) -> None:
        """It runs as nobody in particular, as most functions' images do. /usr is there to be mounted."""
        archive = self.socket.with_name("image.tar")
        with tarfile.open(archive, "w") as tar:
            for folder in ("bin", "lib", "lib64"):
                link = tarfile.TarInfo(folder)
                link.type, link.linkname = tarfile.SYMTYPE, f"usr/{folder}"
                tar.addfile(link)
            for inside, path in files.items():
                tar.add(path, inside)
        flags = [f"--change={change}" for change in ("USER 65532", *changes)]
        argv = ["podman", "--remote", f"--url=unix://{self.socket}", "import", "--quiet", *flags, str(archive), name]
        subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"HOME": str(archive.parent)})

    def containers(self) -> list[dict[str, Any]]:
        return list(self.api.containers(all=True))

    def leftovers(self) -> list[dict[str, Any]]:
        return [*self.containers(), *(self.api.volumes()["Volumes"] or ())]

    def wireproof(self, *arguments: str | Path, beside_the_engine: bool = True) -> subprocess.Popen[str]:
        """Started on the engine's machine, as it were, or else with its socket alone, as in a devcontainer."""
        entering = ["nsenter", f"--target={self.service.pid}", "--net"] if beside_the_engine else []
        argv = [*entering, sys.executable, "-m", "wireproof", *arguments]
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("DOCKER_", "TC_"))}
        # With another home, no settings file can name another engine.
        environment |= {"DOCKER_HOST": f"unix://{self.socket}", "HOME": str(self.socket.parent)}
        return subprocess.Popen(
            argv, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )


@contextlib.contextmanager
def running_podman() -> Iterator[Podman]:
    assert shutil.which("podman"), f"install the Debian packages {PACKAGES}"
    with tempfile.TemporaryDirectory(prefix="podman-") as name:
        folder = Path(name)
        socket, settings = folder / "socket", folder / "containers.conf"
        settings.write_text(_SETTINGS)
        storage = [f"--root={folder}/root", f"--runroot={folder}/run", f"--network-config-dir={folder}/networks"]
        argv = ["unshare", "--net", "--mount", "sh", "-c", _ISOLATE, "sh", "podman", *storage, "--storage-driver=vfs"]
        service = Process(
            [*argv, "system", "service", "--time=0", f"unix://{socket}"], {"CONTAINERS_CONF": str(settings)}
        )
        try:
            wait_for(lambda: service.exit_status is not None or not refusal(Address(path=str(socket))), 120)
            assert service.exit_status is None, service.output
            with docker.APIClient(f"unix://{socket}") as api:
                podman = Podman(service, socket, api)
                try:
                    yield podman
                finally:
                    for container in podman.containers():
                        api.remove_container(container["Id"], force=True)
        finally:
            service.stop()
