"""Generated task configs, and generated sequences of calls."""

import contextlib
from typing import Any

from hypothesis import strategies as st

from wireproof_conformance.engine import MUST, Failed, TargetLost, for_all, show
from wireproof_conformance.engine.authoring.counterexamples import Misfit
from wireproof_conformance.nomad.checks.tasks.marks import task_check
from wireproof_conformance.nomad.plugin import Hung
from wireproof_conformance.nomad.tasks import consequences as harm
from wireproof_conformance.nomad.tasks.bench import Bench
from wireproof_conformance.nomad.tasks.harmless import changes, left_alone
from wireproof_conformance.nomad.tasks.sequences import Playing, Step, sequences, usual_sequences
from wireproof_protos.nomad.config import ConfigError
from wireproof_protos.nomad.hcl.values import Undecided

MOST_SINGLE_CHANGES = 60
COMBINATIONS = 5
SEQUENCES = 8


def _try_options(bench: Bench, options: dict[str, Any]) -> None:
    """The driver may refuse them, and the task may fail. Only the driver's own end counts."""
    block = bench.block()
    with bench.in_use(), contextlib.suppress(ConfigError, Undecided):
        task = bench.prepare(lambda probe: {**block.running(probe.script), **options})
        bench.run.transcript.note(f"a task with {show(options)}")
        try:
            if task.start().ok:
                waiting = task.wait()
                task.stats()
                task.probe.until(lambda: task.probe.pids or waiting.answer(0))
                task.probe.close()
                waiting.answer()
                task.destroy()
            bench.link.require_life()
        except Failed as failure:
            failure.subject += f", for a task with {show(options):.300}"
            if isinstance(failure, Hung):
                failure.consequence = "The task stays pending."
            if isinstance(failure, TargetLost):
                raise
            raise Failed(
                failure.subject, expected=failure.expected, received=failure.received, consequence=failure.consequence
            ) from None


@task_check(6, MUST, "The driver's process survives every request that an agent can send.", harm.DRIVER_DIES)
def test_survives_any_option(bench: Bench) -> None:
    _, block = bench.first_start, bench.block()
    single = changes(block.schema, block.given)[:MOST_SINGLE_CHANGES]

    def attempt(options: dict[str, Any]) -> None:
        # A stored counterexample comes from a file, and must no more reach the host than a generated one.
        if any(change not in single for change in options.items()):
            raise Misfit
        _try_options(bench, options)

    alone = [dict([change]) for change in single]
    if alone:
        combinations = st.lists(st.sampled_from(single), min_size=1, max_size=4).map(dict)
        for_all(bench.run, combinations, attempt, examples=COMBINATIONS, always=alone)
    spared = left_alone(block.schema, block.given)
    bench.run.remark = (
        f"The driver was given {len(alone)} values for {len({name for name, _ in single})} options of its tasks."
    )
    bench.run.remark += f" None was made up for {', '.join(spared)}." if spared else ""


@task_check(
    40,
    MUST,
    "In any order of calls and restarts, each task runs once, ends only when it should, and has its true outcome "
    "reported.",
    harm.FALSE_END,
    needs=(15, 16, 19, 23, 29, 30),
)
def test_sequences(bench: Bench) -> None:
    with_restarts = bench.link.launchable and "NOM-TASK-028" not in bench.failed

    def play(steps: list[Step]) -> None:
        if not with_restarts and any(action == "kill-the-plugin" for action, _ in steps):
            raise Misfit
        with bench.in_use():
            Playing(bench).play(steps)

    always = usual_sequences(with_restarts=with_restarts)
    for_all(bench.run, sequences(with_restarts=with_restarts), play, examples=SEQUENCES, always=always)
    bench.run.remark = "" if with_restarts else "No sequence replaced the driver's process."
