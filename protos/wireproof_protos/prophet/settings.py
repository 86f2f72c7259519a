"""How a Prophet is configured. One file tells `serve` what to do, and `check` what to expect."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from wireproof_protos.documents import read_document

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_YEAR = 365 * 24 * 3600


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h)", value)):
        raise ValueError(f"{value[:40]!r} is not a time. Write 500ms, 20s, 30m, 1h or a number of seconds")
    return float(match[1]) * _UNIT_SECONDS[match[2]]


Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0.01, le=_YEAR)]


class Settings(BaseModel):
    """The defaults are those of the real server."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    replicas: int = Field(default=3, ge=1, le=15)
    """The count of the default placement rule."""
    location_labels: list[str] = []
    """Those of the default placement rule, widest first."""
    joint_consensus: bool = False
    max_down_time: Seconds = 1800.0
    """How long a store must be silent, and its replica reported down, before the replica is replaced."""
    merge: bool = True
    merge_time: Seconds = 3600.0
    """How long after a split or an election a shard is exempt from merging."""
    balance: bool = True
    store_limit: float = Field(default=15.0, gt=0, le=1e9)
    """Full steps a minute for each store."""
    disconnect_time: Seconds = 20.0
    """The silence after which a store is given nothing. The real server has no setting for it."""
    announce_interval: Seconds = 10.0
    """Between repeats of a `create` event. The real server has no setting for it."""
    resend_interval: Seconds = 5.0
    """Between repeats of a command that moves data; others take 0.4 of it. The real server has no setting for it."""


def load_settings(path: Path) -> Settings:
    return read_document(path).parse(Settings)
