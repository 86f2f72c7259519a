"""Starts our tasks on a driver, each in a scratch allocation, and leaves nothing of them."""

import contextlib
import itertools
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from wireproof_conformance.engine import Failed, Inconclusive, NotRun, once, show
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.nomad.encodings import other_encodings
from wireproof_conformance.nomad.plugin import Answer, Hung
from wireproof_conformance.nomad.tasks.block import TaskBlock
from wireproof_conformance.nomad.tasks.consequences import NEVER_STARTS, REASON_LOST
from wireproof_conformance.nomad.tasks.link import DESTROYS, STARTS, DriverLink
from wireproof_conformance.nomad.tasks.probe import Probe
from wireproof_conformance.nomad.tasks.task import Task
from wireproof_protos.nomad import methods
from wireproof_protos.nomad.config import Body, pack
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.pb import nomad_driver as pb
from wireproof_reference.nomad.host.disk import make_directories
from wireproof_reference.nomad.host.tasks import TaskBuilder, TaskSpec

FAILS_BY_STATUS = "NOM-TASK-004"
LAST_CALL_SECONDS = 5.0
_LATE_START_SECONDS = 5.0


def hidden_failure(response: pb.StartTaskResponse) -> Failed | None:
    if response.result == pb.StartTaskResponse.SUCCESS and not response.driver_error_msg:
        return None
    said = pb.StartTaskResponse(result=response.result, driver_error_msg=response.driver_error_msg)
    received = f"gRPC status OK with {show(said)}"
    return Failed("A StartTask that fails", expected="an error status", received=received, consequence=REASON_LOST)


class Bench:
    def __init__(self, link: DriverLink, topology: Topology, block: Callable[[], TaskBlock]) -> None:
        self.link = link
        self.run = link.run
        self.topology = topology
        self.block = block
        self.evidence: dict[object, Any] = {}
        """What several checks judge."""
        self.failed: set[str] = set()
        """The requirements whose checks have failed, for those that can go on without them."""
        self._tasks: list[Task] = []
        self._starts = itertools.count()
        self._closed = False

    @cached_property
    def _folder(self) -> Path:
        """Not the run's own, which a task of another user could not enter."""
        folder = Path(tempfile.mkdtemp(prefix="wireproof-allocs-")).resolve()
        folder.chmod(0o711)
        return folder

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """The driver is ready at the start, and every task is gone at the end."""
        self.link.attach()
        try:
            yield
        except Failed as failure:
            failure.exchange = failure.exchange or self.run.transcript.exchange()
            self.failed.add(self.run.requirement_id)
            self._clear()
            raise
        except Outcome:
            self._clear()
            raise
        self._clear()

    def prepare(self, body: Callable[[Probe], Body] | None = None, *, after: Task | None = None, **spec: Any) -> Task:
        """Not yet started. It runs the probe unless `body` says otherwise. `after` is a task whose place it takes."""
        if self._closed:
            raise KeyboardInterrupt  # This is a check that an interrupted run has left behind.
        block, able, number = self.block(), self.link.capabilities, next(self._starts)
        builder = TaskBuilder(self.topology, str(self._folder), {"PATH": os.environ.get("PATH", os.defpath)})
        # Not seeded, since runs side by side may share a container engine.
        placed = after.spec if after else replace(TaskSpec(str(uuid.uuid4()), {}, name="wireproof"), **spec)
        layout, config = builder.layout(placed), builder.build(placed, number, able)
        if after:
            after.close_logs()
        make_directories(layout)
        # Anyone may write there, and must not be able to put a script of their own in the place of ours.
        for folder in (Path(layout.shared), Path(layout.shared, "data")):
            folder.chmod(0o1777)
        probe = Probe(Path(layout.shared, "data", f"probe-{number}"), self.run.timeout)
        self._tasks.append(task := Task(self.link, placed, config, probe))
        config.msgpack_driver_config = pack(
            block.value(body(probe) if body else block.running(probe.script), config.env)
        )
        return task

    def start(self, **spec: Any) -> Task:
        """A task that is seen to run."""
        _ = self.first_start
        task = self.prepare(**spec)
        if not (answer := task.start()).ok:
            raise Inconclusive(f"The driver had run a task, but a further StartTask got {answer.text}.")
        if not task.probe.comes_up():
            self.link.require_life()
            raise Inconclusive(f"The driver had run a task, but a further one did not come up.{task.last_words}")
        return task

    @once
    def first_start(self) -> tuple[str, pb.StartTaskResponse]:
        """The id and the response of a task that was seen to run. Raises NotRun if the driver can run none here."""
        _ = self.block(), self.link.capabilities
        self.link.require_health()
        task = self.prepare()
        try:
            answer = task.start()
        except Hung as hung:
            hung.consequence = "The task stays pending."
            raise self.run.blame(STARTS, hung) from None
        if not answer.ok:
            raise self._explain_refusal(answer)
        if not self._is_seen(task):
            if failure := hidden_failure(answer.message):
                raise self.run.blame(FAILS_BY_STATUS, failure)
            reason = (
                "The driver started a task, but it was not seen to run. "
                "The task needs /bin/sh and access to the allocation's directory."
            )
            raise NotRun(reason + task.last_words, option="--task")
        self.run.facts["tasks"] = "from --task" if self.block().given else "made up from the schema"
        self.discard(task)
        return task.id, answer.message

    def _is_seen(self, task: Task) -> bool:
        if task.probe.comes_up(1.0):
            return True
        waiting = task.wait()
        task.probe.until(lambda: task.probe.pids or waiting.answer(0))
        return task.probe.comes_up(min(self.run.timeout, _LATE_START_SECONDS) if waiting.answer(0) else 0)

    def _explain_refusal(self, answer: Answer) -> Outcome:
        """A driver may lack anything here. It is at fault only if it takes the same values in another encoding."""
        subject, exchange, block = "StartTask", self.run.transcript.exchange(), self.block()
        if answer.code == "UNIMPLEMENTED":
            return self.run.blame(STARTS, answer.failure(subject, NEVER_STARTS))
        for position in itertools.count():
            task = self.prepare()
            others = list(other_encodings(block.value(block.running(task.probe.script), task.config.env)))
            if position == len(others):
                break
            how, task.config.msgpack_driver_config = others[position]
            if task.start(usual=False).ok:
                # A first start may fail for reasons that have passed since.
                if self.prepare().start().ok:
                    break
                failure = replace(answer, text=f"{answer.text}, although it takes the same config {how}").failure(
                    subject
                )
                failure.exchange, failure.consequence = exchange, NEVER_STARTS
                return self.run.blame(STARTS, failure)
        return NotRun(
            f"The driver cannot run a task here: StartTask got {answer.text.removesuffix('.'):.500}.", option="--task"
        )

    def discard(self, task: Task) -> None:
        task.probe.close()
        try:
            if task.held and DESTROYS not in self.run.charges:
                task.destroy()
        finally:
            task.hang_up()
            task.close_logs()
        self._tasks.remove(task)

    def _clear(self) -> None:
        """What goes wrong here is charged to the requirement that it breaks, and leaves the running check as it is."""
        for task in self._tasks:
            task.probe.close()
        held = [task for task in self._tasks if task.held]
        anew = bool(held) and self.link.revived()
        for task in list(self._tasks):
            try:
                if anew and task.held and task.handle:
                    self.link.quietly(methods.RECOVER_TASK, pb.RecoverTaskRequest(handle=task.handle), self.run.timeout)
                task.held &= self.link.current is not None and self.link.current.usable
                self.discard(task)
            except Failed as failure:
                self.run.charge(self.run.requirement_id, failure)
            except Outcome:
                continue
        self._tasks.clear()

    def close(self) -> None:
        """Also after an interrupt, in the middle of a check."""
        self._closed, tasks = True, list(self._tasks)
        for task in tasks:
            task.probe.close()
        for task in tasks:
            if task.held:
                request = pb.DestroyTaskRequest(task_id=task.id, force=True)
                self.link.quietly(methods.DESTROY_TASK, request, LAST_CALL_SECONDS)
            task.close_logs()
        if "_folder" in vars(self):
            shutil.rmtree(self._folder, ignore_errors=True)
