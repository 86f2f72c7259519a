"""Mistakes that the author of a federated learning server could really make. Upstream makes several of them."""

from wireproof_reference.coala.server.defects import averaging, operations, runs, testing, uploads
from wireproof_reference.coala.server.defects.registry import DEFECTS

__all__ = ["DEFECTS", "averaging", "operations", "runs", "testing", "uploads"]
