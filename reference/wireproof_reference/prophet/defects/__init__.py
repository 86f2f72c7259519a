"""Mistakes that the author of a placement driver could really make."""

from wireproof_reference.prophet.defects import (
    commands,
    creating,
    durability,
    lifecycle,
    placing,
    pools,
    records,
    rules,
    stores,
    trusting,
    watching,
    wire,
)
from wireproof_reference.prophet.defects.registry import DEFECTS

__all__ = [
    "DEFECTS",
    "commands",
    "creating",
    "durability",
    "lifecycle",
    "placing",
    "pools",
    "records",
    "rules",
    "stores",
    "trusting",
    "watching",
    "wire",
]
