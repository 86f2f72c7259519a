"""What installed packages add to the simulator."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

from wireproof_protos.errors import InputError


def installed(group: str, fits: Callable[[Any], bool], wanted: str) -> dict[str, Any]:
    """What the entry points of a group name, by their names."""
    found = {}
    for point in entry_points(group=group):
        blame = f"the entry point {point.name} = {point.value} in {group}"
        try:
            loaded = point.load()
        except Exception as error:
            raise InputError(f"{blame} cannot be loaded: {error!r}. Fix or uninstall its package.") from None
        if point.name in found or not fits(loaded):
            raise InputError(f"{blame} must have a name of its own, and be {wanted}. Fix or uninstall its package.")
        found[point.name] = loaded
    return found
