"""Flower, whose strategies are only called as functions."""

from pathlib import Path

from interop.cache import Program, virtual_environment

_FLOWER = "flwr==1.42.0"


def _build(folder: Path) -> None:
    virtual_environment(folder / "env", "--no-compile", _FLOWER)


FLOWER = Program("flower", _build, [_FLOWER])
PROGRAMS = [FLOWER]
