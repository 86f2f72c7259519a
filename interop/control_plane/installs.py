"""The programs of a control plane that has no nodes."""

from pathlib import Path

from interop.cache import Program, conda_environment
from interop.crossplane.installs import CROSSPLANE

KUBERNETES_PINS = ("kubernetes-server=1.34.3", "etcd=3.4.16")


def _kubernetes(folder: Path) -> None:
    conda_environment(folder / "env", *KUBERNETES_PINS)


KUBERNETES = Program("kubernetes-server", _kubernetes, KUBERNETES_PINS)

PROGRAMS = [CROSSPLANE, KUBERNETES]
