"""Which of our plugins the real agent is given."""

import sys
from pathlib import Path
from typing import Any

from interop.nomad.agent import PROGRAMS
from wireproof_reference.defects import Defect


def shows_only_in_use(defect: Defect[Any]) -> bool:
    """The agent loads such a plugin, and it takes a job or a later fingerprint to bring the fault out."""
    return defect.breaks[0].startswith("NOM-TASK") or "NOM-DEV-004" <= defect.breaks[0] <= "NOM-DEV-009"


def is_device(defect: Defect[Any]) -> bool:
    return defect.breaks[0].startswith("NOM-DEV")


def nursery(socket: str | Path) -> list[str | Path]:
    """The command of the process from which `forked` plugins come."""
    return [sys.executable, "-P", PROGRAMS / "nursery.py", socket]


def forked(socket: str | Path, name: str, kind: str) -> list[str]:
    """The command of a plugin that goes by `name`. `kind` is a defect, `driver` or `device`."""
    return [sys.executable, "-I", "-S", str(PROGRAMS / "forked.py"), str(socket), name, kind]
