"""Sequences of what an agent and two tasks can do, played on the driver and judged by a model of each task."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from hypothesis import strategies as st

from wireproof_conformance.engine import Failed
from wireproof_conformance.nomad.tasks import consequences
from wireproof_conformance.nomad.tasks.bench import Bench
from wireproof_conformance.nomad.tasks.outcomes import KILLED, described, expect_outcome
from wireproof_conformance.nomad.tasks.task import OpenCall, Task

Action = Literal["start", "wait", "signal", "kill", "exit", "fail", "stop", "destroy", "recover", "kill-the-plugin"]
Step = tuple[Action, Literal["a", "b"]]
"""With the task that it concerns, which is started first if there is none."""

FAILURE_CODE = 7
LONGEST = 8


def sequences(*, with_restarts: bool) -> st.SearchStrategy[list[Step]]:
    actions = [action for action in get_args(Action) if with_restarts or action != "kill-the-plugin"]
    return st.lists(st.tuples(st.sampled_from(actions), st.sampled_from("ab")), min_size=1, max_size=LONGEST)


def usual_sequences(*, with_restarts: bool) -> list[list[Step]]:
    """What should not be left to chance: tasks side by side, and a second restart."""
    beside: list[Step] = [("wait", "a"), ("wait", "b"), ("fail", "a"), ("destroy", "a"), ("start", "a"), ("stop", "b")]
    twice: list[Step] = [("kill-the-plugin", "a"), ("kill-the-plugin", "b"), ("signal", "a"), ("stop", "a")]
    return [beside, twice] if with_restarts else [beside]


@dataclass
class _Modelled:
    task: Task
    running: bool = True
    status: int | None = None
    """How it ended, if the driver can be held to that."""
    adopted: bool = False
    """Its driver is not the process that started it, and may have no way to learn its exit code."""
    waits: list[OpenCall] = field(default_factory=list)

    def end(self, status: int | None) -> None:
        self.running, self.status = False, None if self.adopted else status


class Playing:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._tasks: dict[str, _Modelled] = {}
        self._played: list[str] = []

    def play(self, steps: list[Step]) -> None:
        for action, name in steps:
            self._step(action, name)
        # Whatever happened to them, the driver still has to see each task to its end.
        for left in list(self._tasks):
            self._step("wait", left)
            self._step("fail", left)

    def _step(self, action: Action, name: str) -> None:
        self._played.append(f"{action} {name}")
        self._bench.run.transcript.note(f"step: {action}, task {name}")
        if name not in self._tasks:
            self._tasks[name] = _Modelled(self._bench.start())
        modelled = self._tasks[name]
        match action:
            case "wait":
                modelled.waits.append(modelled.task.wait())
                modelled.task.settle()
            case "destroy":
                self._destroy(name)
            case "recover" | "kill-the-plugin":
                self._recover(anew=action == "kill-the-plugin")
            case _ if modelled.running:
                self._act(action, name, modelled)
        for each in self._tasks:
            self._compare(each)

    def _act(self, action: Action, name: str, modelled: _Modelled) -> None:
        task = modelled.task
        if action in ("exit", "fail"):
            task.exit(code := FAILURE_CODE * (action == "fail"))
            modelled.end(code)
        elif action == "signal":
            task.signal("SIGUSR2")
        elif action == "kill" and task.signal("SIGKILL").ok and task.probe.ends():
            modelled.end(KILLED)
        elif action == "stop":
            answer = task.stop("SIGTERM").require_answer(self._subject("StopTask", name), consequences.NEVER_STOPS)
            if not (answer.ok and task.probe.ends()):
                raise self._failure(name, "it to end", f"it runs on after {answer.text}", consequences.NEVER_STOPS)
            modelled.end(None)

    def _destroy(self, name: str) -> None:
        task = self._tasks.pop(name).task
        answer = task.destroy()
        if not task.probe.ends():
            raise self._failure(name, "it to end", f"it runs on after {answer.text}", consequences.LEAKS)

    def _recover(self, *, anew: bool) -> None:
        self._bench.link.replace() if anew else self._bench.link.reattach()
        for name, modelled in list(self._tasks.items()):
            modelled.waits.clear()
            modelled.adopted |= anew
            # Whether a task outlives the plugin is another requirement.
            if anew and not (modelled.running and modelled.task.probe.answers()):
                modelled.end(None)
            if (answer := modelled.task.recover(stored=not anew)).ok and modelled.running:
                continue
            if modelled.running:
                harm = consequences.RUNS_TWICE if anew else consequences.KILLED_BY_RESTART
                raise self._failure(name, "it to be recovered", answer.text, harm)
            self._compare(name)
            self._destroy(name)

    def _compare(self, name: str) -> None:
        modelled = self._tasks[name]
        probe = modelled.task.probe
        if modelled.running and not probe.answers():
            self._bench.link.require_life()
            raise self._failure(name, "it to run", "it has ended", "A healthy task is ended.")
        if len(probe.pids) > 1:
            raise self._failure(name, "one start", f"{len(probe.pids)} starts", consequences.RUNS_AGAIN)
        subject = self._subject("WaitTask", name)
        for waiting in modelled.waits:
            if not modelled.running:
                expect_outcome(waiting.require_answer(subject, consequences.NEVER_STOPS), modelled.status, subject)
            elif early := waiting.answer(0.05):
                expected = "no answer while the task runs"
                raise Failed(subject, expected=expected, received=described(early), consequence=consequences.FALSE_END)

    def _subject(self, what: str, name: str) -> str:
        return f"{what} for task {name}, after the steps {', '.join(self._played)}"

    def _failure(self, name: str, expected: str, received: str, consequence: str) -> Failed:
        subject = f"Task {name}, after the steps {', '.join(self._played)}"
        return Failed(subject, expected=expected, received=received, consequence=consequence)
