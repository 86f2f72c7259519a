"""Mistakes that the author of a placement driver could really make."""

from wireproof_reference.prophet.defects import commands, durability, lifecycle, records, watching, wire
from wireproof_reference.prophet.defects.registry import DEFECTS

__all__ = ["DEFECTS", "commands", "durability", "lifecycle", "records", "watching", "wire"]
