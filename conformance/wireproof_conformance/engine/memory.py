"""A bound on the memory that a target's answers can make a run hold."""

import contextlib
import mmap
from pathlib import Path

ALLOWED_BYTES = 512 * 1024 * 1024


class MemoryAllowance:
    """Measured, since what a decoded answer costs has little to do with its size. Never used up without /proc."""

    def __init__(self, allowed: int | None = None) -> None:
        self._allowed = ALLOWED_BYTES if allowed is None else allowed
        self._at_start = _resident_bytes()

    @property
    def used_up(self) -> bool:
        return _resident_bytes() - self._at_start > self._allowed

    def __str__(self) -> str:
        return f"{self._allowed >> 20} MiB of memory"


def _resident_bytes() -> int:
    with contextlib.suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return 0
