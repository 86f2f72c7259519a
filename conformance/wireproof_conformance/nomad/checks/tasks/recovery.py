"""Tasks across a restart of the agent or of the driver."""

import time

from wireproof_conformance.engine import MUST, SHOULD, Failed, Unsupported
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.nomad.checks.tasks.marks import task_check
from wireproof_conformance.nomad.checks.tasks.running import collects_logs, missing_output
from wireproof_conformance.nomad.checks.tasks.stopping import expect_stop
from wireproof_conformance.nomad.tasks import consequences as harm
from wireproof_conformance.nomad.tasks.bench import Bench
from wireproof_conformance.nomad.tasks.outcomes import described, expect_outcome
from wireproof_conformance.nomad.tasks.task import START_SECONDS, WATCH_SECONDS, Task
from wireproof_protos.nomad.methods import DRIVER_SHUTDOWN, DRIVER_SHUTDOWN_SECONDS, RECOVER_TASK
from wireproof_protos.pb.nomad_driver import RecoverTaskRequest, ShutdownRequest


def _expect_control(bench: Bench, task: Task, when: str, *, stored: bool = True) -> None:
    if not (answer := task.recover(stored=stored)).ok:
        raise answer.failure(f"RecoverTask {when}")
    waiting = task.wait()
    task.settle()
    if early := waiting.answer(WATCH_SECONDS):
        received = f"{described(early)}, {'while the task runs' if task.probe.alive else 'and the task was ended'}"
        raise Failed(f"WaitTask after RecoverTask {when}", expected="no answer while the task runs", received=received)
    if len(task.probe.pids) > 1 or not task.probe.answers():
        received = "it was started again" if len(task.probe.pids) > 1 else "it has ended"
        raise Failed(f"The task after RecoverTask {when}", expected="the task to keep running", received=received)
    try:
        expect_stop(bench, task, f"StopTask after RecoverTask {when}", signal="SIGTERM")
        subject = f"WaitTask after RecoverTask {when}, when the task has ended"
        expect_outcome(waiting.require_answer(subject), None, subject)
    except Failed as failure:
        failure.consequence = failure.consequence or harm.OUT_OF_CONTROL
        raise


@task_check(
    29,
    MUST,
    "RecoverTask succeeds for a task that the driver already knows.",
    harm.KILLED_BY_RESTART,
    needs=(8, 15, 17, 18),
)
def test_recovers_known_task(bench: Bench) -> None:
    task = bench.start()
    bench.link.reattach()
    _expect_control(bench, task, "in the process that started the task")


@task_check(27, SHOULD, "Tasks and their output outlive the plugin process.", harm.DIES_WITH_DRIVER, launches=True)
def test_tasks_outlive_it(bench: Bench) -> None:
    for gracefully in (True, False):
        task, how = bench.start(), "been shut down" if gracefully else "been killed"
        task.wait()
        task.settle()
        had_output = collects_logs(bench) and "NOM-TASK-011" not in bench.failed and not missing_output(task, "before")
        bench.link.replace(gracefully=gracefully)
        survived = task.stays()
        task.recover(stored=False)
        if not survived:
            raise Failed(
                f"The task when the plugin has {how}", expected="the task to keep running", received="it has ended"
            )
        # A driver may take up the output again only for an agent that waits.
        task.wait()
        if had_output and (problem := missing_output(task, "after")):
            raise Failed(
                f"The task's lines when the plugin has {how}", expected="the lines in the task's logs", received=problem
            )
        bench.discard(task)


@task_check(
    28,
    MUST,
    "Given only the handle in RecoverTask, a new driver process regains control of a task that is still running.",
    harm.RUNS_TWICE,
    needs=(8, 15, 18),
    launches=True,
)
def test_recovers_in_new_process(bench: Bench) -> None:
    task, other = bench.start(), bench.start()
    bench.link.replace()
    try:
        if not task.stays():
            task.recover(stored=False)
            raise Unsupported("The driver's tasks end with its process.")
        _expect_control(bench, task, "in a new process", stored=False)
    except Outcome:
        # So that it can be destroyed.
        bench.link.quietly(RECOVER_TASK, RecoverTaskRequest(handle=other.handle), bench.run.timeout)
        raise
    try:
        _expect_control(
            bench, other, "in a new process, from a handle with no msgpack_driver_config as an agent stores it"
        )
    except Failed as failure:
        failure.consequence = failure.consequence or harm.RUNS_TWICE_LATER
        raise


@task_check(30, MUST, "RecoverTask never runs a finished task again.", harm.RUNS_AGAIN, needs=(8, 15, 22))
def test_finished_stays_finished(bench: Bench) -> None:
    began = time.monotonic()
    destroyed, exited = bench.start(), bench.start()
    # A driver may answer before the task is up, and a container takes its time.
    coming_up = START_SECONDS + time.monotonic() - began
    for task in (destroyed, exited):
        task.finish()
    destroyed.destroy()
    for anew in (False, True) if bench.link.launchable else (False,):
        bench.link.replace() if anew else bench.link.reattach()
        for task, state in ((destroyed, "was destroyed"), (exited, "has exited")):
            task.reopen_logs()
            answer = task.recover()
            if task.starts_again(coming_up) if answer.ok else len(task.probe.pids) > 1:
                subject = f"RecoverTask in {'a new' if anew else 'the same'} process, for a task that {state}"
                raise Failed(subject, expected="no new start", received=f"{answer.text}, and the task runs again")
        destroyed.destroy()


@task_check(
    39,
    SHOULD,
    "Driver Shutdown ends within 2 s and leaves tasks running (Nomad 2.0.4 and later; known from source only).",
    harm.unnoticed(
        "By its source, Nomad 2.0.4 warns of a slow Shutdown, and restarts any task that Shutdown has ended."
    ),
    launches=True,
)
def test_driver_shutdown(bench: Bench) -> None:
    # A busy machine can hold up one call.
    for _ in range(2):
        task, began = bench.start(), time.monotonic()
        answer = bench.link.plugin.call(DRIVER_SHUTDOWN, ShutdownRequest(), may_exit=True)
        seconds = time.monotonic() - began
        if answer.code == "UNIMPLEMENTED":
            raise Unsupported("The driver does not implement Shutdown.")
        spared = not task.probe.ends(WATCH_SECONDS)
        bench.link.replace(gracefully=True)
        task.recover(stored=False)
        if not spared:
            raise Failed("A task after Driver Shutdown", expected="the task to keep running", received="it has ended")
        if seconds <= DRIVER_SHUTDOWN_SECONDS:
            return
    raise Failed(
        "Driver Shutdown", expected=f"an end within {DRIVER_SHUTDOWN_SECONDS:g} s", received=f"{seconds:.1f} s"
    )
