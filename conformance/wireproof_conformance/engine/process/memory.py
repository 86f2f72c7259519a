"""A bound on the memory that a target's answers can make a run hold."""

import psutil

ALLOWED_BYTES = 512 * 1024 * 1024


class MemoryAllowance:
    """Measured, since what a decoded answer costs has little to do with its size."""

    def __init__(self, allowed: int | None = None) -> None:
        self._allowed = ALLOWED_BYTES if allowed is None else allowed
        self._at_start = _resident_bytes()

    @property
    def used_up(self) -> bool:
        return _resident_bytes() - self._at_start > self._allowed

    def __str__(self) -> str:
        return f"{self._allowed >> 20} MiB of memory"


def _resident_bytes() -> int:
    return psutil.Process().memory_info().rss
