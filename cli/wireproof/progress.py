"""Live progress: a bar on a terminal, and in a log a line now and then."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from wireproof_reports.model import Result, Status

if TYPE_CHECKING:
    from wireproof_conformance.engine.judge import Observer

LOG_EVERY = 25


@contextlib.contextmanager
def progress_bar(total: int, description: str) -> Iterator[Progress]:
    """On standard error, and only if that is a terminal. Its one task is `task_ids[0]`."""
    console = Console(stderr=True)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        progress.add_task(description, total=total)
        yield progress


@contextlib.contextmanager
def watching_checks(total: int) -> Iterator["Observer"]:
    from wireproof_conformance.engine.judge import Observer

    counts: Counter[Status] = Counter()
    with progress_bar(total, "waiting for the target") as progress:
        task = progress.task_ids[0]

        def finished(result: Result) -> None:
            counts[result.status] += 1
            progress.advance(task)
            if progress.disable and (result.status is Status.FAILED or counts.total() % LOG_EVERY == 0):
                progress.console.print(f"[{counts.total()}/{total}] {result.id} {result.status}", markup=False)

        def describe(requirement_id: str) -> None:
            failed = counts[Status.FAILED]
            progress.update(task, description=requirement_id + (f"  ({failed} failed)" if failed else ""))

        yield Observer(started=lambda requirement: describe(requirement.id), finished=finished)
