"""What an operator does with a running task: statistics, events, signals and commands."""

from dataclasses import dataclass
from itertools import pairwise

from wireproof_conformance.engine import MUST, SHOULD, Failed, Unsupported, expect, show
from wireproof_conformance.engine.authoring.preparation import prepared
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.nomad.checks.tasks.marks import task_check
from wireproof_conformance.nomad.consequences import PANIC
from wireproof_conformance.nomad.numbers import not_finite
from wireproof_conformance.nomad.plugin import Answer
from wireproof_conformance.nomad.tasks import consequences as harm
from wireproof_conformance.nomad.tasks.bench import Bench
from wireproof_conformance.nomad.tasks.probe import SHELL
from wireproof_protos.nomad.methods import EXEC_TASK, EXEC_TASK_STREAMING, STATS_SECONDS, TASK_STATS
from wireproof_protos.pb import nomad_driver as pb

SAMPLES = 3
_COMMAND = [SHELL, "-c", "echo out; exit 3"]


@dataclass(frozen=True)
class _Statistics:
    responses: list[pb.TaskStatsResponse]
    arrivals: list[float]
    ending: Answer | None


def _statistics(bench: Bench) -> _Statistics:
    def watch() -> _Statistics:
        task = bench.start()
        stream = task.stats()
        stream.await_message(bench.run.timeout + SAMPLES * STATS_SECONDS, SAMPLES)
        seen = _Statistics(list(stream.messages), list(stream.arrivals), stream.ending)
        bench.link.require_life()
        return seen

    return prepared(bench.evidence, TASK_STATS, watch)


def _responses(bench: Bench) -> list[pb.TaskStatsResponse]:
    if not (responses := _statistics(bench).responses):
        raise Unsupported("The plugin sends no statistics.")
    return responses


@task_check(31, MUST, "Every TaskStats response has `stats` and `agg_resource_usage`.", PANIC)
def test_stats_are_whole(bench: Bench) -> None:
    for response in _responses(bench):
        whole = response.stats.HasField("agg_resource_usage")
        expect(response, "A TaskStats response").to(whole, "one with stats.agg_resource_usage, even if that is empty")


@task_check(32, MUST, "A task's statistics have a timestamp and only finite numbers.", harm.STATS_UNUSABLE, needs=(31,))
def test_stats_are_usable(bench: Bench) -> None:
    for response in _responses(bench):
        expect(response.stats, "A task's statistics").to(response.stats.HasField("timestamp"), "a timestamp among them")
        for place, number in not_finite(response, "response"):
            raise Failed(place, expected="a finite number", received=show(number))


@task_check(
    33, SHOULD, "The TaskStats stream stays open, and sends responses at the requested interval.", harm.STATS_REOPENED
)
def test_stats_keep_coming(bench: Bench) -> None:
    seen, subject = _statistics(bench), f"TaskStats with an interval of {STATS_SECONDS:g} s"
    if seen.ending:
        raise Failed(subject, expected="a stream that stays open", received=seen.ending.text)
    stale = "The allocation's statistics are not as fresh as the agent asked."
    if len(seen.arrivals) < SAMPLES:
        raise Failed(subject, expected=f"{SAMPLES} responses", received=f"{len(seen.arrivals)}", consequence=stale)
    # A busy machine can delay responses and then hand them over together, so their own timestamps count too.
    stamps = [response.stats.timestamp.ToNanoseconds() / 1e9 for response in seen.responses]
    gaps = [later - earlier for times in (seen.arrivals, stamps) for earlier, later in pairwise(times)]
    if max(gaps) < STATS_SECONDS / 4:
        flood = "The agent and the driver spend their time on statistics."
        raise Failed(subject, expected="responses that far apart", received=f"{max(gaps):.3f} s", consequence=flood)
    if (shortest := min(gap for gap in gaps if gap > 0)) > 3 * STATS_SECONDS:
        raise Failed(subject, expected="responses that far apart", received=f"{shortest:.1f} s", consequence=stale)


@task_check(34, SHOULD, "Task events have `alloc_id`, `task_name` and a timestamp.", harm.EVENTS_LOST)
def test_events(bench: Bench) -> None:
    task = bench.start()
    task.stop("SIGTERM").answer()
    if not wait_for(lambda: bench.link.events, 1.0):
        raise Unsupported("The driver sent no event.")
    for event in bench.link.events:
        whole = event.alloc_id and event.task_name and event.HasField("timestamp")
        expect(event, "An event").to(whole, "one with alloc_id, task_name and timestamp")
        if event.task_id == task.id:
            expect([event.alloc_id, event.task_name], "The alloc_id and task_name of the event").to_be(
                [task.spec.alloc_id, task.spec.name]
            )


@task_check(35, SHOULD, "SignalTask delivers the signal or fails.", harm.SIGNAL_LOST)
def test_signals(bench: Bench) -> None:
    task, refused = bench.start(), []
    task.ask("resist")
    for text, name in (("SIGHUP", "HUP"), ("sigusr1", "USR1")):
        before = len(task.probe.signals)
        if not task.signal(text).ok:
            refused.append(text)
            continue
        caught = task.probe.until(lambda: task.probe.signals[before:] or not task.probe.alive)  # noqa: B023
        if caught != [name]:
            received = f"SIG{caught[0]}" if isinstance(caught, list) else "the task's end" if caught else "nothing"
            raise Failed(f"SignalTask with {text}, which got OK", expected=f"SIG{name} in the task", received=received)
    bench.run.remark = f"The driver refused {' and '.join(refused)}." if refused else ""


@task_check(36, MUST, "A successful ExecTask has `result`.", PANIC)
def test_exec(bench: Bench) -> None:
    task = bench.start()
    # The result of a success has no field set, which is when it is most easily left out.
    for command in ([SHELL, "-c", ":"], _COMMAND):
        request = pb.ExecTaskRequest(task_id=task.id, command=command)
        request.timeout.FromMilliseconds(round(500 * bench.run.timeout))
        if not (answer := bench.link.call(EXEC_TASK, request)).ok:
            raise Unsupported(f"ExecTask got {answer.text}.")
        expect(answer.message, "The response to ExecTask").to(answer.message.HasField("result"), "one with `result`")


@task_check(37, SHOULD, "A streamed exec ends with `exited` and `result`.", harm.EXEC_BREAKS)
def test_streamed_exec(bench: Bench) -> None:
    setup = pb.ExecTaskStreamingRequest.Setup(task_id=bench.start().id, command=_COMMAND)
    stream = bench.link.plugin.open(EXEC_TASK_STREAMING, pb.ExecTaskStreamingRequest(setup=setup))
    wait_for(lambda: stream.ending or any(message.exited for message in stream.messages), bench.run.timeout)
    ending, messages = stream.ending, list(stream.messages)
    stream.cancel()
    bench.link.require_life()
    if ending and not ending.ok and not messages:
        raise Unsupported(f"ExecTaskStreaming got {ending.text}.")
    if not any(message.exited and message.HasField("result") for message in messages):
        received = f"{show(messages)}, and then {ending.text if ending else 'nothing'}"
        raise Failed("ExecTaskStreaming", expected="a message with `exited` and `result`", received=received)
