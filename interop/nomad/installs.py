"""The real Nomad agent, in three releases, and a real driver plugin."""

from interop.cache import Program, conda_environment


def _from_conda(name: str, version: str, *, folder: str = "") -> Program:
    return Program(folder or name, lambda place: conda_environment(place / "env", f"{name}={version}"), [version])


NOMAD = _from_conda("nomad", "1.11.3")
PODMAN_PLUGIN = _from_conda("nomad-driver-podman", "0.5.2")
OLDEST_WITH_TOPOLOGY = _from_conda("nomad", "1.7.7", folder="nomad-oldest")
WITHOUT_TOPOLOGY = _from_conda("nomad", "1.6.3", folder="nomad-without-topology")
PROGRAMS: list[Program] = [NOMAD, PODMAN_PLUGIN, OLDEST_WITH_TOPOLOGY, WITHOUT_TOPOLOGY]
