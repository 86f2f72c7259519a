"""What a running task gets, and what WaitTask says of it."""

import os

from wireproof_conformance.engine import MUST, SHOULD, Failed, NotRun, Unsupported, expect
from wireproof_conformance.nomad.checks.tasks.marks import task_check
from wireproof_conformance.nomad.tasks import consequences as harm
from wireproof_conformance.nomad.tasks.bench import Bench
from wireproof_conformance.nomad.tasks.outcomes import described, expect_outcome
from wireproof_conformance.nomad.tasks.probe import VARIABLE
from wireproof_conformance.nomad.tasks.task import WATCH_SECONDS, Task
from wireproof_protos.nomad.topology import format_ids, parse_ids
from wireproof_protos.pb.nomad_driver import DriverCapabilities

MEMORY_MB = 256


def collects_logs(bench: Bench) -> bool:
    """Go's plugin library never sends the capability, so the setting of the same name counts too."""
    settings = bench.link.configuring.accepted.body
    return not (bench.link.capabilities.capabilities.disable_log_collection or settings.get("disable_log_collection"))


def missing_output(task: Task, word: str) -> str:
    """Has the task print a line on each stream, and says which does not arrive."""
    task.ask("print", word)

    def missing() -> list[str]:
        return [stream for stream in ("stdout", "stderr") if f"{word}-{stream}" not in task.output]

    task.probe.until(lambda: not missing() or all(log.ended for log in task.logs))
    if not (streams := missing()):
        return ""
    closed = ", since the driver had closed the FIFO and the agent reads no further" * any(
        log.ended for log in task.logs
    )
    return f"nothing of what it wrote to {' and '.join(streams)}{closed}"


@task_check(
    11,
    MUST,
    "A task's output goes to the log FIFOs named in StartTask, which stay open while it runs, unless log collection "
    "is disabled.",
    harm.LOGS_LOST,
)
def test_output(bench: Bench) -> None:
    if not collects_logs(bench):
        raise Unsupported("The driver has log collection disabled.")
    task = bench.start()
    for word in ("first", "second"):
        if problem := missing_output(task, word):
            raise Failed(f"The task's {word} lines", expected="the lines in the task's log FIFOs", received=problem)
        task.probe.until(lambda: False, WATCH_SECONDS / 2)
    if "second-stderr" not in task.logs[1].text:
        bench.run.remark = "Standard error goes to the path for standard output."


@task_check(12, SHOULD, "The task receives the variables in StartTask's `env`.", harm.NO_ENVIRONMENT)
def test_environment(bench: Bench) -> None:
    value = "two words, a=b and ü"
    expect(bench.start(env={VARIABLE: value}).ask("variable"), f"{VARIABLE} in the task").to_be(value)


@task_check(13, SHOULD, "A driver that isolates honours `cpuset_cpus` and the memory limit.", harm.NOT_ENFORCED)
def test_resources(bench: Bench) -> None:
    _ = bench.first_start
    isolates = bench.link.capabilities.capabilities.fs_isolation != DriverCapabilities.NONE
    ours = os.sched_getaffinity(0)
    reserved = sorted(ours & {core.id for core in bench.topology.usable_cores})[-1:] if len(ours) > 1 else []
    task = bench.prepare(core_ids=reserved, memory_mb=MEMORY_MB)
    if not (answer := task.start()).ok or not task.probe.comes_up():
        raise NotRun(
            f"The driver could not run a task with a reserved core here: StartTask got {answer.text}.", option="--task"
        )
    seen = []
    if reserved and (cores := parse_ids(task.ask("cores"))):
        if cores == reserved:
            seen.append("its core")
        elif isolates or not ours.issubset(cores):
            raise Failed("The cores that the task may use", expected=format_ids(reserved), received=format_ids(cores))
    if limits := task.ask("memory").split():
        lowest = min((int(limit) for limit in limits if limit.isdecimal()), default=None)
        if lowest is not None and lowest <= MEMORY_MB << 20:
            seen.append("its memory")
        elif isolates:
            raise Failed(
                "The limit of the task's memory cgroup", expected=f"{MEMORY_MB << 20}", received=f"{lowest or 'none'}"
            )
    if not seen:
        raise Unsupported(
            "The task sees no limit that it could be held to." if isolates else "The driver does not isolate its tasks."
        )
    bench.run.remark = f"The task was kept to {' and '.join(seen)}."


@task_check(14, MUST, "WaitTask blocks while the task runs.", harm.FALSE_END)
def test_wait_blocks(bench: Bench) -> None:
    task = bench.start()
    waiting = task.wait()
    task.settle()
    early = waiting.answer(2 * WATCH_SECONDS)
    task.ask("nothing")
    if early:
        raise Failed("WaitTask", expected="no answer while the task runs", received=described(early))


@task_check(
    15, MUST, "WaitTask reports the true outcome, also if called after the exit.", harm.FALSE_OUTCOME, needs=(14,)
)
def test_outcome(bench: Bench) -> None:
    for code in (0, 7):
        task = bench.start()
        waiting = task.wait()
        task.settle()
        task.exit(code)
        subject = f"WaitTask for a task that exits with {code}"
        expect_outcome(waiting.require_answer(subject, harm.NEVER_STOPS), code, subject)
    for code in (0, 3):
        task = bench.start()
        task.exit(code)
        task.settle()
        subject = f"WaitTask after the task has exited with {code}"
        expect_outcome(task.wait().require_answer(subject, harm.NEVER_STOPS), code, subject)


@task_check(
    16,
    MUST,
    "When a task exits, every WaitTask call that was waiting for it returns.",
    harm.STUCK_ON_RESTART,
    needs=(15,),
)
def test_concurrent_waits(bench: Bench) -> None:
    task = bench.start()
    waits = [task.wait(), task.wait()]
    task.settle()
    task.exit(0)
    for waiting in waits:
        waiting.require_answer("One of two WaitTask calls, when the task has exited")


@task_check(17, MUST, "Cancelling WaitTask or TaskStats leaves the task running.", harm.KILLED_BY_RESTART)
def test_cancelling(bench: Bench) -> None:
    task = bench.start()
    task.wait()
    task.stats()
    task.settle()
    bench.run.transcript.note("cancelled both calls")
    task.hang_up()
    if not task.stays():
        raise Failed(
            "The task after WaitTask and TaskStats were cancelled", expected="it to run", received="it has ended"
        )
