"""For each thing that a report can foretell, what an operator does to bring it about. A trial says whether it came."""

import contextlib
import json
from collections.abc import Callable

import psutil

from interop.nomad.jobs import PATIENCE, SECOND, Job, Subject, eventually
from wireproof_conformance.nomad import consequences as of_devices
from wireproof_conformance.nomad.consequences import PANIC
from wireproof_conformance.nomad.tasks import consequences as harm
from wireproof_conformance.nomad.tasks.probe import SHELL, VARIABLE

Trial = Callable[[Subject], bool]
TRIALS: dict[str, Trial] = {}
AS_USUAL = harm.unnoticed("")


def trial(consequence: str) -> Callable[[Trial], Trial]:
    return lambda function: TRIALS.setdefault(consequence, function)


def _prints(job: Job, word: str, seconds: float) -> bool:
    job.probe.ask("print", word)
    return eventually(lambda: all(f"{word}-{stream}" in job.logs() for stream in ("stdout", "stderr")), seconds)


@trial(AS_USUAL)
def runs_as_usual(subject: Subject) -> bool:
    job = subject.running(restarts=1)
    job.probe.exit(1)
    restarted = job.probe.until(lambda: len(job.probe.pids) == 2) and _prints(job, "again", PATIENCE)
    job.stop()
    return restarted and job.ends() and job.status == "complete" and job.probe.ends() and len(job.probe.pids) == 2


@trial(harm.NEVER_STARTS)
def never_starts(subject: Subject) -> bool:
    for _ in range(2):
        job = subject.job().submit(devices=len(subject.devices()))
        assert eventually(lambda: job.probe.pids or job.status == "failed")  # noqa: B023
        if not job.probe.pids:
            return True
        job.probe.exit(0)
        assert job.ends()
    return False


@trial(harm.WRONG_DIRECTORIES)
def wrong_directories(subject: Subject) -> bool:
    return subject.running().probe.ask("directory") == "/alloc"


@trial(harm.REASON_LOST)
def reason_lost(subject: Subject) -> bool:
    job = subject.job().submit({"command": "/no-such-program"})
    assert job.ends()
    return job.has("Started") and "no-such-program" not in json.dumps(job.events())


@trial(harm.NOT_RETRIED)
def not_retried(subject: Subject) -> bool:
    job = subject.job()
    program = job.probe.folder / "program"
    program.write_text(f"#!{SHELL}\n{job.probe.script}\n")
    program.chmod(0o755)
    with program.open("a"):
        job.submit({"command": str(program)}, restarts=500)
        assert eventually(lambda: job.has("Driver Failure"))
    assert eventually(lambda: job.probe.pids or job.status == "failed")
    return not job.probe.pids


@trial(harm.DRIVER_DIES)
def driver_dies(subject: Subject) -> bool:
    launches, job = len(subject.pids), subject.job().submit(subject.options)
    assert eventually(lambda: job.probe.pids or job.status == "failed")
    return len(subject.pids) > launches and job.status == "failed"


@trial(harm.OUT_OF_CONTROL)
def out_of_control(subject: Subject) -> bool:
    job, launches = subject.running(), len(subject.pids)
    subject.kill()
    assert eventually(lambda: len(subject.pids) > launches)
    job.stop()
    return not job.probe.ends(subject.watch)


@trial(harm.RUNS_TWICE)
def runs_twice(subject: Subject) -> bool:
    job, launches = subject.running(restarts=1), len(subject.pids)
    subject.kill()
    assert eventually(lambda: len(subject.pids) > launches)
    assert eventually(lambda: len(job.probe.pids) > 1 or job.is_under_control()), job.events()
    return len(job.probe.pids) == 2 and all(map(_lives, job.probe.pids))


def _lives(pid: str) -> bool:
    return psutil.pid_exists(int(pid)) and psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE


@trial(harm.LOGS_LOST)
def logs_lost(subject: Subject) -> bool:
    job = subject.running()
    return not all(_prints(job, word, subject.watch) for word in ("first", "second", "third"))


@trial(harm.NO_ENVIRONMENT)
def no_environment(subject: Subject) -> bool:
    return subject.running(Env={VARIABLE: "set"}).probe.ask("variable") == ""


@trial(harm.NOT_ENFORCED)
def not_enforced(subject: Subject) -> bool:
    """The agent has core 0 reserved, so the job gets core 1."""
    return subject.running(cores=1).probe.ask("cores") != "1"


@trial(harm.FALSE_END)
def false_end(subject: Subject) -> bool:
    other, job = subject.job().submit(), subject.job().submit()
    assert eventually(
        lambda: job.has("Terminated") or (subject.messages("received", "WaitTask") > 1 and other.probe.pids)
    )
    other.probe.exit(0)
    assert other.ends()
    assert eventually(lambda: job.has("Terminated") or job.is_under_control())
    return job.has("Terminated")


@trial(harm.FALSE_OUTCOME)
def false_outcome(subject: Subject) -> bool:
    job = subject.running()
    job.probe.exit(7)
    assert job.ends()
    return (job.status, job.events("Terminated")[0]["ExitCode"]) == ("complete", 0)


@trial(harm.STUCK_ON_RESTART)
def stuck_on_restart(subject: Subject) -> bool:
    job = subject.running()
    assert eventually(lambda: subject.messages("received", "WaitTask"))
    job.probe.ask("resist")
    job.on_the_client("restart", {"TaskName": "task"}, subject.watch)
    assert eventually(lambda: not _lives(job.probe.pids[0]))
    return not job.probe.until(lambda: len(job.probe.pids) > 1, subject.watch) and job.status == "running"


def _across_a_restart(subject: Subject) -> Job:
    """A job whose task has since been recovered, ended or started again."""
    job = subject.running(restarts=1)
    assert _prints(job, "before", PATIENCE)
    assert eventually(lambda: subject.messages("received", "WaitTask"))
    subject.restart_agent()
    assert eventually(lambda: len(job.probe.pids) > 1 or job.is_under_control()), job.events()
    return job


@trial(harm.KILLED_BY_RESTART)
def killed_by_restart(subject: Subject) -> bool:
    return not _lives(_across_a_restart(subject).probe.pids[0])


@trial(harm.RUNS_TWICE_LATER)
def runs_twice_later(subject: Subject) -> bool:
    return sum(map(_lives, _across_a_restart(subject).probe.pids)) == 2


@trial(harm.DIES_WITH_DRIVER)
def dies_with_driver(subject: Subject) -> bool:
    job = _across_a_restart(subject)
    return not _lives(job.probe.pids[0]) or not _prints(job, "after", subject.watch)


@trial(harm.RUNS_AGAIN)
def runs_again(subject: Subject) -> bool:
    job = subject.running()
    job.probe.exit(0)
    assert job.ends()
    subject.restart_agent()
    assert eventually(lambda: subject.messages("received", "RecoverTask"))
    return job.probe.until(lambda: len(job.probe.pids) > 1, subject.watch_for_harm)


@trial(harm.NEVER_STOPS)
def never_stops(subject: Subject) -> bool:
    job = subject.running(KillTimeout=SECOND)
    job.probe.ask("resist")
    job.stop()
    assert eventually(lambda: subject.messages("received", "StopTask"))
    return not job.ends(subject.watch) and job.status == "running"


@trial(harm.NO_GRACE)
def no_grace(subject: Subject) -> bool:
    job = subject.running(KillSignal="SIGUSR1", KillTimeout=30 * SECOND)
    job.stop()
    assert job.probe.until(lambda: job.probe.signals or not job.probe.alive)
    return not job.probe.signals


@trial(harm.LEAKS)
def leaks(subject: Subject) -> bool:
    job = subject.running()
    child = job.probe.fork()
    assert child.comes_up()
    job.probe.exit(0)
    assert job.ends()
    return not child.ends(subject.watch)


@trial(harm.RESTART_FAILS)
def restart_fails(subject: Subject) -> bool:
    job = subject.running(restarts=1)
    job.probe.exit(1)
    assert eventually(lambda: len(job.probe.pids) > 1 or job.status == "failed")
    return len(job.probe.pids) == 1


@trial(PANIC)
def panics(subject: Subject) -> bool:
    """A task that gets its statistics taken, has a template's change script run, and succeeds."""
    job, agent = subject.job(), subject.agent
    path = f"nomad/jobs/{job.id}"
    template = {
        "EmbeddedTmpl": f'{{{{ with nomadVar "{path}" }}}}{{{{ .value }}}}{{{{ end }}}}',
        "DestPath": "local/rendered",
        "ChangeMode": "script",
        "Splay": 0,
        "ChangeScript": {"Command": SHELL, "Args": ["-c", ":"], "Timeout": 60 * SECOND},
    }

    def unless_dead(condition: Callable[[], object]) -> bool:
        assert eventually(lambda: agent.process.poll() is not None or condition()), job.events()
        return agent.process.poll() is None

    with contextlib.suppress(OSError):
        agent.fetch(f"var/{path}", {"Items": {"value": "1"}}, "PUT")
        job.submit(Templates=[template])
        if unless_dead(lambda: job.probe.pids and job.has("Started")):
            agent.fetch(f"var/{path}", {"Items": {"value": "2"}}, "PUT")
    if unless_dead(lambda: "successfully ran script" in json.dumps(job.events())):
        job.probe.exit(0)
    unless_dead(lambda: job.status == "complete")
    return agent.process.poll() == 2 and "panic:" in agent.log


@trial(harm.STATS_UNUSABLE)
def stats_unusable(subject: Subject) -> bool:
    job = subject.running()
    assert eventually(lambda: subject.messages("sent", "TaskStats") > 2)

    def readable() -> bool:
        try:
            return "task" in json.loads(job.on_the_client("stats") or b"", parse_constant=int)["Tasks"]
        except ValueError:
            return False

    return not eventually(readable, subject.watch)


@trial(harm.STATS_REOPENED)
def stats_reopened(subject: Subject) -> bool:
    subject.running()
    assert eventually(lambda: subject.messages("sent", "TaskStats") > 3)
    return subject.messages("received", "TaskStats") > 3


@trial(harm.EVENTS_LOST)
def events_lost(subject: Subject) -> bool:
    job = subject.running()
    assert eventually(lambda: subject.messages("sent", "TaskEvents"))
    return not eventually(lambda: job.has("Driver"), subject.watch)


@trial(harm.SIGNAL_LOST)
def signal_lost(subject: Subject) -> bool:
    job = subject.running()
    job.probe.ask("resist")
    assert job.signal("sighup")
    return job.probe.until(lambda: job.probe.signals, subject.watch) != ["HUP"]


@trial(harm.EXEC_BREAKS)
def exec_breaks(subject: Subject) -> bool:
    allocation = subject.running().allocation()["ID"]
    done = subject.agent.command("alloc", "exec", "-t=false", allocation, SHELL, "-c", "cat; exit 3", stdin="typed")
    assert done.stdout == "typed", done
    return done.returncode != 3 and "failed to exec" in done.stderr


@trial(of_devices.DEVICES_VANISH)
def devices_vanish(subject: Subject) -> bool:
    assert eventually(lambda: subject.messages("sent", "Fingerprint") > 2)
    return eventually(lambda: not subject.devices(), subject.watch_for_harm)


@trial(of_devices.FEWER_DEVICES)
def fewer_devices(subject: Subject) -> bool:
    job = subject.job().submit(devices=len(subject.devices()))

    def refused() -> bool:
        return any(each.get("FailedTGAllocs") for each in subject.agent.get(f"job/{job.id}/evaluations"))

    assert eventually(lambda: job.probe.pids or refused())
    return not job.probe.pids


@trial(of_devices.DEVICE_STATS_LOST)
def device_stats_lost(subject: Subject) -> bool:
    def shown() -> bool:
        groups = subject.agent.get("client/stats").get("DeviceStats") or []
        ids = {id_ for group in groups if group["Vendor"] == subject.name for id_ in group["InstanceStats"]}
        return ids >= set(subject.devices())

    assert eventually(lambda: subject.messages("sent", "Stats") > 2)
    return not eventually(shown, subject.watch)


@trial(of_devices.DEVICE_STATS_UNUSABLE)
def device_stats_unusable(subject: Subject) -> bool:
    assert eventually(lambda: subject.name in json.dumps(subject.agent.get("client/stats")))
    done = subject.agent.command("node", "status", "-self", "-stats")
    return done.returncode == 2 and "panic:" in done.stderr
