"""The real Nomad agent and a real driver plugin."""

from interop.cache import Program, conda_environment


def _from_conda(name: str, version: str) -> Program:
    return Program(name, lambda folder: conda_environment(folder / "env", f"{name}={version}"), [version])


NOMAD = _from_conda("nomad", "1.11.3")
PODMAN_PLUGIN = _from_conda("nomad-driver-podman", "0.5.2")
PROGRAMS: list[Program] = [NOMAD, PODMAN_PLUGIN]
