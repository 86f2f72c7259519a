"""A task's directories and log FIFOs on a real disk."""

import os
from pathlib import Path

from wireproof_reference.nomad.host.tasks import Layout

STREAMS = ("stdout", "stderr")


def make_directories(layout: Layout) -> None:
    """What is there from an earlier start of the task stays. Raises OSError."""
    for name, mode in layout.directories.items():
        Path(name).mkdir(exist_ok=True)
        Path(name).chmod(mode)
    for fifo in map(layout.fifo, STREAMS):
        if not Path(fifo).exists():
            os.mkfifo(fifo, 0o600)
