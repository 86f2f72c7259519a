"""How a Prophet is configured. One file tells `serve` what to do, and `check` what to expect."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from wireproof_protos.plumbing.documents import read_document
from wireproof_protos.plumbing.quantities import MAX_SECONDS, seconds


def _seconds(value: Any) -> Any:
    """A plain number is taken for seconds."""
    return seconds(value) if isinstance(value, str) else value


Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0.01, le=MAX_SECONDS)]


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
