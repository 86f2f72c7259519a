"""Live progress: a bar on a terminal, and in a log a line now and then."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from wireproof_reports.model import Result, Status, key_of
from wireproof_reports.quantities import format_quantity
from wireproof_reports.summary import one_line

if TYPE_CHECKING:
    from wireproof_conformance.engine.authoring.requirements import Requirement
    from wireproof_conformance.engine.judging.judge import Observer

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


def time_left(progress: Progress, words: str = "about") -> str:
    """At the pace of the last half minute, to follow a description. Nothing while there is no pace yet."""
    seconds = progress.tasks[0].time_remaining
    return f", {words} {format_quantity(seconds, 'seconds')} left" if seconds else ""


@contextlib.contextmanager
def watching_checks(total: int) -> Iterator["Observer"]:
    from wireproof_conformance.engine.judging.judge import Observer

    counts: Counter[Status] = Counter()
    case = ""
    with progress_bar(total, "waiting for the target") as progress:
        task = progress.task_ids[0]

        def log(text: str) -> None:
            if progress.disable:
                done = int(progress.tasks[0].completed)
                progress.console.print(
                    f"[{done}/{progress.tasks[0].total:.0f}] {one_line(text)}", markup=False, soft_wrap=True
                )

        def entered(name: str, done: int) -> None:
            nonlocal case
            case = name
            progress.update(task, completed=done, description=one_line(name) or "waiting for the target")
            if name:
                log(name)

        def finished(result: Result) -> None:
            counts[result.status] += 1
            progress.advance(task)
            if result.status is Status.FAILED or (counts.total() % LOG_EVERY == 0 and not case):
                log(f"{key_of(result.id, case)} {result.status}")

        def started(requirement: "Requirement") -> None:
            failed = f"  ({counts[Status.FAILED]} failed)" if counts[Status.FAILED] else ""
            progress.update(task, description=one_line(key_of(requirement.id, case)) + failed)

        def planned(requirements: int) -> None:
            progress.update(task, total=requirements)

        yield Observer(started=started, finished=finished, planned=planned, entered=entered)
