"""The mark of a check that uses a driver's tasks."""

import contextlib
from collections.abc import Callable
from typing import Any

from wireproof_conformance.engine import Impact
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.nomad.consequences import check
from wireproof_conformance.nomad.session import PluginSession
from wireproof_conformance.nomad.tasks.bench import Bench
from wireproof_protos.pb.nomad_base import DRIVER
from wireproof_reports.model import Level


def task_id(number: int) -> str:
    return f"NOM-TASK-{number:03}"


def task_check(
    number: int, level: Level, text: str, consequence: str, *, needs: tuple[int, ...] = (), launches: bool = False
) -> Callable[[Callable[[Bench], None]], Any]:
    """The check gets the bench, with a driver that is ready. Its tasks are removed when it ends."""

    def mark(body: Callable[[Bench], None]) -> Any:
        def on_the_bench(session: PluginSession) -> None:
            session.require_type(DRIVER)
            # Asking for it may replace the plugin's process. A check that needs it gets the same outcome again.
            with contextlib.suppress(Outcome):
                _ = session.task_schema
            with session.bench.in_use():
                body(session.bench)

        on_the_bench.__name__, on_the_bench.__module__ = body.__name__, body.__module__
        marks = {"needs": tuple(map(task_id, needs)), "launches": launches, "impact": Impact.STATEFUL}
        return check(task_id(number), level, text, consequence, **marks)(on_the_bench)

    return mark
