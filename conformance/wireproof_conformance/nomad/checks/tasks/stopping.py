"""StopTask and DestroyTask, and calls for a task that the driver does not have."""

import time

from wireproof_conformance.engine import MUST, SHOULD, Failed, Inconclusive
from wireproof_conformance.nomad.checks.tasks.marks import task_check
from wireproof_conformance.nomad.plugin import Answer
from wireproof_conformance.nomad.tasks import consequences as harm
from wireproof_conformance.nomad.tasks.bench import Bench
from wireproof_conformance.nomad.tasks.task import KILL_TIMEOUT, OpenCall, Task
from wireproof_protos.nomad import methods
from wireproof_protos.pb import nomad_driver as pb

LONGEST_KILL_TIMEOUT = 30
UNKNOWN_ID = "00000000-0000-4000-8000-000000000000/wireproof/00000000"


def expect_stop(bench: Bench, task: Task, subject: str, *, signal: str = "", seconds: int = KILL_TIMEOUT) -> None:
    stopping, allowed = task.stop(signal, seconds), seconds + bench.run.timeout

    def refusal() -> Answer | None:
        return answer if (answer := stopping.answer(0)) and not answer.ok else None

    task.probe.until(lambda: not task.probe.alive or refusal(), allowed)
    if task.probe.alive and (refused := refusal()):
        raise refused.failure(subject)
    if task.probe.alive:
        received = (
            f"it still runs after {allowed:g} s, and the call {'has returned' if stopping.answer(0) else 'is open'}"
        )
        raise Failed(subject, expected="the task to end", received=received)
    if not (answer := stopping.require_answer(f"{subject}, when the task has ended")).ok:
        raise answer.failure(subject, "The task ends, but the agent takes the stop for failed and tries it again.")


@task_check(18, MUST, "StopTask ends a running task, also when `signal` is empty.", harm.NEVER_STOPS)
def test_stop(bench: Bench) -> None:
    expect_stop(bench, bench.start(), "StopTask with no signal")
    expect_stop(bench, bench.start(), "StopTask with SIGTERM", signal="SIGTERM")


@task_check(19, MUST, "StopTask kills a task that outlasts `timeout`.", harm.NEVER_STOPS, needs=(18,))
def test_stop_escalates(bench: Bench) -> None:
    task = bench.start()
    task.ask("resist")
    expect_stop(bench, task, "StopTask with a timeout of 1 s, for a task that ignores the signal", seconds=1)


@task_check(20, SHOULD, "StopTask sends the named signal first and allows the timeout.", harm.NO_GRACE, needs=(18,))
def test_stop_is_graceful(bench: Bench) -> None:
    task = bench.start()
    task.ask("resist")
    subject, began = f"StopTask with SIGUSR1 and a timeout of {LONGEST_KILL_TIMEOUT} s", time.monotonic()
    stopping = task.stop("SIGUSR1", LONGEST_KILL_TIMEOUT)
    task.probe.until(lambda: task.probe.signals or not task.probe.alive or stopping.answer(0))
    first = task.probe.until(lambda: task.probe.signals[:1], 1.0 if task.probe.alive else 0)
    if first != ["USR1"]:
        received = f"SIG{first[0]}" if first else "none" if task.probe.alive else "none before it was killed"
        raise Failed(f"{subject}: the first signal", expected="SIGUSR1", received=received)
    if not task.stays():
        if (seconds := time.monotonic() - began) >= LONGEST_KILL_TIMEOUT:
            raise Inconclusive("The machine was too slow to look at the task within the timeout.")
        raise Failed(
            subject, expected="a task that is left to run so long", received=f"it was killed within {seconds:.1f} s"
        )


@task_check(
    21,
    SHOULD,
    "StopTask succeeds on a task that has exited.",
    harm.unnoticed("If a task exits just as it is stopped, an error is logged and the call is tried again."),
    needs=(15,),
)
def test_stop_after_exit(bench: Bench) -> None:
    task, subject = bench.start(), "StopTask for a task that has exited"
    task.finish()
    if not (answer := task.stop().require_answer(subject)).ok:
        raise answer.failure(subject)


@task_check(22, MUST, "DestroyTask returns.", harm.NEVER_STOPS, needs=(15,))
def test_destroy_returns(bench: Bench) -> None:
    task = bench.start()
    task.finish()
    if not (answer := task.destroy()).ok:
        bench.run.remark = f"DestroyTask got {answer.text}, which the agent ignores."


@task_check(
    23,
    MUST,
    "With `force`, DestroyTask ends the task and frees what it held, a finished task's children included.",
    harm.LEAKS,
    needs=(22,),
)
def test_destroy_frees(bench: Bench) -> None:
    for finished in (True, False):
        task = bench.start()
        if not (child := task.probe.fork()).comes_up():
            raise Inconclusive("The task could not start a child.")
        if finished:
            task.finish()
        answer = task.destroy()
        for probe, who in ((task.probe, "the task"), (child, "its child")):
            if not probe.ends():
                subject = f"DestroyTask with force, for a task that {'has exited' if finished else 'runs'}"
                raise Failed(subject, expected=f"{who} to end", received=f"{answer.text}, and {who} runs on")


@task_check(
    24,
    SHOULD,
    "Without `force`, DestroyTask refuses a running task.",
    harm.unnoticed("The agent always sets `force`, but another host may not."),
)
def test_destroy_needs_force(bench: Bench) -> None:
    task = bench.start()
    answer = task.destroy(force=False)
    if not (stays := task.stays()) or answer.ok:
        received = f"{answer.text}, and the task {'runs on' if stays else 'has ended'}"
        raise Failed("DestroyTask without force", expected="an error, and a task that runs on", received=received)


@task_check(
    26,
    SHOULD,
    "Calls for an unknown task id fail promptly.",
    harm.unnoticed("A host that names the wrong task is not told so."),
)
def test_unknown_id(bench: Bench) -> None:
    link = bench.link
    stop, stats = pb.StopTaskRequest(task_id=UNKNOWN_ID), pb.TaskStatsRequest(task_id=UNKNOWN_ID)
    execute = pb.ExecTaskRequest(task_id=UNKNOWN_ID, command=["/bin/sh", "-c", ":"])
    stop.timeout.seconds = stats.collection_interval.seconds = execute.timeout.seconds = 1
    link.require_health()
    for method, request in {
        methods.WAIT_TASK: pb.WaitTaskRequest(task_id=UNKNOWN_ID),
        methods.STOP_TASK: stop,
        methods.DESTROY_TASK: pb.DestroyTaskRequest(task_id=UNKNOWN_ID, force=True),
        methods.SIGNAL_TASK: pb.SignalTaskRequest(task_id=UNKNOWN_ID, signal="SIGHUP"),
        methods.EXEC_TASK: execute,
    }.items():
        call, subject = OpenCall(link, method, link.plugin.begin(method, request)), f"{method.name} for an unknown id"
        try:
            answer = call.require_answer(subject)
        finally:
            call.pending.cancel()
        if answer.ok and not getattr(answer.message, "err", ""):
            raise Failed(subject, expected="an error", received=answer.text)
    if link.call(methods.INSPECT_TASK, pb.InspectTaskRequest(task_id=UNKNOWN_ID), usual=False).ok:
        raise Failed("InspectTask for an unknown id", expected="an error", received="gRPC status OK")
    stream = link.plugin.open(methods.TASK_STATS, stats)
    stream.await_message(bench.run.timeout)
    ending = stream.ending
    stream.cancel()
    link.require_life()
    if stream.messages or ending is None or ending.ok:
        received = "statistics" if stream.messages else ending.text if ending else "a stream that stays open"
        raise Failed("TaskStats for an unknown id", expected="an error", received=received)
