"""Capabilities, Init, and the start of a task."""

from pathlib import Path

from wireproof_conformance.engine import MUST, SHOULD, Failed, Unsupported, expect
from wireproof_conformance.nomad.checks.tasks.marks import task_check
from wireproof_conformance.nomad.tasks import consequences as harm
from wireproof_conformance.nomad.tasks.bench import Bench, hidden_failure
from wireproof_conformance.nomad.tasks.harmless import WORD
from wireproof_conformance.nomad.tasks.probe import SHELL
from wireproof_conformance.nomad.tasks.task import START_SECONDS, Task
from wireproof_protos.nomad.errors import is_recoverable
from wireproof_protos.nomad.methods import DRIVER_INIT
from wireproof_protos.pb import nomad_driver as pb


@task_check(
    38,
    MUST,
    "Init succeeds or is UNIMPLEMENTED, also when repeated (Nomad 2.0.4 and later; known from source only).",
    harm.unnoticed("By its source, Nomad 2.0.4 kills the plugin, and the driver is unavailable."),
)
def test_init(bench: Bench) -> None:
    link = bench.link
    if link.first_init.code == "UNIMPLEMENTED":
        bench.run.remark = "The driver does not implement Init."
        return
    if not link.first_init.ok:
        # Init is where such a driver looks for its daemon, which this machine may lack.
        link.require_health()
        raise link.first_init.failure("Init after SetConfig")
    link.plugin.reconnect()
    answer = link.call(DRIVER_INIT, pb.InitRequest(), usual=False)
    link.reattach()
    if not answer.ok:
        raise answer.failure("A second Init, as from an agent that has been restarted")


@task_check(1, MUST, "Capabilities succeeds.", harm.NEVER_STARTS)
def test_capabilities(bench: Bench) -> None:
    _ = bench.link.capabilities


@task_check(
    2,
    MUST,
    "A driver with no filesystem isolation still sets `capabilities` in its response, even if that is empty.",
    harm.WRONG_DIRECTORIES,
)
def test_capabilities_are_present(bench: Bench) -> None:
    if bench.link.capabilities.HasField("capabilities"):
        return
    task = bench.start()
    if Path(task.ask("place")) != task.probe.folder:
        raise Unsupported(
            "The driver gives no capabilities, but its tasks do find their directories at a container's paths."
        )
    received = "a response without them, although its tasks see the host's files"
    raise Failed("Capabilities", expected="`capabilities`, even if empty", received=received)


@task_check(3, MUST, "StartTask accepts a valid config in the agent's encoding, and returns.", harm.NEVER_STARTS)
def test_starts(bench: Bench) -> None:
    _ = bench.first_start


@task_check(4, MUST, "StartTask reports a failure as a gRPC error status, and not only in `result`.", harm.REASON_LOST)
def test_failed_start(bench: Bench) -> None:
    _ = bench.first_start
    answer = bench.prepare(lambda probe: bench.block().body([f"/{WORD}"])).start()
    if not answer.ok:
        return
    raise hidden_failure(answer.message) or Unsupported(
        "No StartTask fails: the driver starts even a command that does not exist."
    )


@task_check(
    5, SHOULD, "A temporary failure of StartTask carries a `RecoverableError` detail.", harm.NOT_RETRIED, needs=(3,)
)
def test_passing_failure(bench: Bench) -> None:
    _ = bench.first_start
    block = bench.block()

    def prepared(after: Task | None = None) -> tuple[Task, Path]:
        task = bench.prepare(lambda probe: block.program(f"data/{probe.folder.name}/program"), after=after)
        program = task.probe.folder / "program"
        program.write_text(f"#!{SHELL}\n{task.probe.script}\n")
        program.chmod(0o755)
        return task, program

    busy, program = prepared()
    # Linux runs no file that is still being written.
    with program.open("a"):
        refusal = busy.start()
    if refusal.ok:
        raise Unsupported(
            "The suite cannot cause a temporary failure: the driver starts even a program that is still being written."
        )
    if is_recoverable(refusal.status_details):
        return
    if not prepared(after=busy)[0].start().ok:
        raise Unsupported(
            "The suite cannot cause a temporary failure: the driver runs no program from the allocation's directory."
        )
    subject = "StartTask for a program that is still being written, and that it starts a moment later"
    raise Failed(
        subject, expected="an error whose first detail is a RecoverableError set to true", received=refusal.text
    )


@task_check(7, MUST, "StartTask returns a handle.", harm.OUT_OF_CONTROL)
def test_handle(bench: Bench) -> None:
    _, response = bench.first_start
    expect(response, "The response to StartTask").to(response.HasField("handle"), "one with `handle`")


@task_check(
    8, MUST, "In StartTask's response, `handle.config.id` is the id of the requested task.", harm.RUNS_TWICE, needs=(7,)
)
def test_handle_has_the_id(bench: Bench) -> None:
    requested, response = bench.first_start
    expect(response.handle.config.id, "handle.config.id").to_be(requested)


@task_check(
    9,
    SHOULD,
    "In StartTask's response, `handle.version` is not 0.",
    harm.unnoticed("The protocol reserves version 0."),
    needs=(7,),
)
def test_handle_version(bench: Bench) -> None:
    expect(bench.first_start[1].handle.version, "handle.version").to_differ_from(0)


@task_check(
    10,
    SHOULD,
    "A second StartTask with the id of a running task starts nothing.",
    harm.unnoticed("A host that repeats the call gets the task twice."),
)
def test_second_start(bench: Bench) -> None:
    task = bench.start()
    answer = task.start(usual=False)
    if task.starts_again(START_SECONDS if answer.ok else 1.0):
        raise Failed(
            "The same StartTask again", expected="no second copy of the task", received=f"one, and {answer.text}"
        )


@task_check(
    25,
    MUST,
    "A task with a new id can start in the directories of a destroyed task.",
    harm.RESTART_FAILS,
    needs=(15, 22),
)
def test_restart(bench: Bench) -> None:
    first = bench.start()
    first.finish(1)
    first.destroy()
    second = bench.prepare(after=first)
    subject = "StartTask with a new id, for a task that has ended and been destroyed"
    if not (answer := second.start()).ok:
        raise answer.failure(subject)
    if not second.probe.comes_up():
        raise Failed(subject, expected="a task that runs", received=f"{answer.text}, and no task.{second.last_words}")
