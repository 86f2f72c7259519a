"""Mistakes that the author of a plugin, or of a plugin library in another language, could really make."""

from wireproof_reference.nomad.plugin.defects import configuring, describing, launching, serving
from wireproof_reference.nomad.plugin.defects.registry import DEFECTS

__all__ = ["DEFECTS", "configuring", "describing", "launching", "serving"]
