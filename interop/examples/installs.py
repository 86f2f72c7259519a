"""The example suite, built and installed by pip beside the wireproof under test."""

import sys
from pathlib import Path

from interop.cache import Program, pip_install
from interop.checking import ROOT

EXAMPLE = ROOT / "examples/grpc-health"
HEALTH_PIN = "grpcio-health-checking==1.85.1"


def _install(folder: Path) -> None:
    """It borrows grpcio and protobuf, which wireproof has brought."""
    pip_install(Path(sys.prefix), "--no-deps", "--target", str(folder / "site"), HEALTH_PIN, str(EXAMPLE))


_SOURCES = [EXAMPLE / "pyproject.toml", *sorted(EXAMPLE.glob("wireproof_grpc_health/*.py"))]
HEALTH_SUITE = Program("grpc-health-suite", _install, [HEALTH_PIN, *_SOURCES])

PROGRAMS = [HEALTH_SUITE]
