"""Mistakes that the author of a function, or of its SDK, could really make."""

from wireproof_reference.crossplane.function.defects import calls, composing, passing_on, reporting, serving
from wireproof_reference.crossplane.function.defects.registry import DEFECTS

__all__ = ["DEFECTS", "calls", "composing", "passing_on", "reporting", "serving"]
