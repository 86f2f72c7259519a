"""Mistakes that the author of a plugin, or of a plugin library in another language, could really make."""

from wireproof_reference.nomad.plugin.defects import (
    configuring,
    describing,
    devices,
    launching,
    serving,
    task_ending,
    task_recovery,
    task_starting,
    task_watching,
)
from wireproof_reference.nomad.plugin.defects.registry import DEFECTS

__all__ = [
    "DEFECTS",
    "configuring",
    "describing",
    "devices",
    "launching",
    "serving",
    "task_ending",
    "task_recovery",
    "task_starting",
    "task_watching",
]
