"""One task of ours on the driver: the calls that name it, and what it can be seen to do."""

from dataclasses import dataclass

from wireproof_conformance.engine import Failed, Inconclusive
from wireproof_conformance.engine.grpc_client import PendingCall
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.nomad.plugin import Answer, Stream
from wireproof_conformance.nomad.tasks.link import DriverLink
from wireproof_conformance.nomad.tasks.logs import Log
from wireproof_conformance.nomad.tasks.probe import Probe
from wireproof_protos.nomad import methods
from wireproof_protos.pb import nomad_driver as pb
from wireproof_protos.rpc import Method
from wireproof_reference.nomad.host.tasks import TaskSpec

START_SECONDS = 5.0
"""How long to watch for a task that should not have been started."""
WATCH_SECONDS = 0.5
"""For something that must not happen."""
KILL_TIMEOUT = 5
"""A job's default."""


@dataclass
class OpenCall:
    link: DriverLink
    method: Method
    pending: PendingCall
    _answer: Answer | None = None

    def answer(self, seconds: float | None = None) -> Answer | None:
        """None if it is still open after so long, which by default is --timeout."""
        patience = self.link.run.timeout if seconds is None else seconds
        if self._answer is None and wait_for(lambda: self.pending.ends_within(min(patience, 0.05)), patience, 0):
            self._answer = self.link.outcome(self.method, self.pending)
        return self._answer

    def require_answer(self, subject: str, consequence: str = "") -> Answer:
        if (answer := self.answer()) is None:
            received = f"none within {self.link.run.timeout:g} s (--timeout allows more)"
            raise Failed(subject, expected="an answer", received=received, consequence=consequence)
        return answer


class Task:
    def __init__(self, link: DriverLink, spec: TaskSpec, config: pb.TaskConfig, probe: Probe) -> None:
        self.spec = spec
        self.config = config
        self.probe = probe
        self.logs = [Log(config.stdout_path), Log(config.stderr_path)]
        self.handle: pb.TaskHandle | None = None
        self.held = False
        """The driver may have something of it to destroy."""
        self._link = link
        self._open: list[OpenCall | Stream] = []

    @property
    def id(self) -> str:
        return self.config.id

    @property
    def output(self) -> str:
        return "".join(log.text for log in self.logs)

    def start(self, *, usual: bool = True) -> Answer:
        held, self.held = self.held, True
        answer = self._link.call(methods.START_TASK, pb.StartTaskRequest(task=self.config), usual=usual)
        self.held = held or answer.ok
        if answer.ok and self.handle is None:
            self.handle = answer.message.handle
        return answer

    def recover(self, *, stored: bool = True) -> Answer:
        """A handle that an agent has `stored`, and read again after its restart, has lost the job's config block."""
        self.held, request = True, pb.RecoverTaskRequest(handle=self.handle)
        if stored and request.handle.HasField("config"):
            request.handle.config.ClearField("msgpack_driver_config")
        return self._link.call(methods.RECOVER_TASK, request)

    def wait(self) -> OpenCall:
        return self._begin(methods.WAIT_TASK, pb.WaitTaskRequest(task_id=self.id))

    def stop(self, signal: str = "", seconds: int = KILL_TIMEOUT) -> OpenCall:
        request = pb.StopTaskRequest(task_id=self.id, signal=signal)
        request.timeout.seconds = seconds
        return self._begin(methods.STOP_TASK, request)

    def signal(self, name: str) -> Answer:
        return self._link.call(methods.SIGNAL_TASK, pb.SignalTaskRequest(task_id=self.id, signal=name))

    def destroy(self, *, force: bool = True) -> Answer:
        self.held &= not force
        return self._link.call(methods.DESTROY_TASK, pb.DestroyTaskRequest(task_id=self.id, force=force), usual=force)

    def stats(self) -> Stream:
        request = pb.TaskStatsRequest(task_id=self.id)
        request.collection_interval.seconds = round(methods.STATS_SECONDS)
        self._open.append(stream := self._link.plugin.open(methods.TASK_STATS, request))
        return stream

    def ask(self, order: str, word: str = "") -> str:
        if (answer := self.probe.ask(order, word)) is None:
            self._link.require_life()
            raise Inconclusive(
                f"The task {'does not answer' if self.probe.alive else 'ended unasked'}.{self.last_words}"
            )
        return answer

    def exit(self, code: int = 0) -> None:
        self._link.run.transcript.note(f"the task exits with {code}")
        if not self.probe.exit(code):
            raise Inconclusive("The task did not end when it was told to.")

    def finish(self, code: int = 0) -> Answer:
        """It exits, and the driver says so."""
        waiting = self.wait()
        self.exit(code)
        return waiting.require_answer("WaitTask, when the task has exited")

    def settle(self) -> None:
        """Lets the calls that were left open reach their handlers, which nothing else can show."""
        self._link.require_life()
        self.probe.until(lambda: False, 0.1)

    def stays(self) -> bool:
        """Whether it is still at work in a little while."""
        self._link.require_life()
        return not self.probe.ends(WATCH_SECONDS) and self.probe.answers()

    def starts_again(self, seconds: float) -> bool:
        self._link.require_life()
        return self.probe.until(lambda: len(self.probe.pids) > 1, seconds)

    @property
    def last_words(self) -> str:
        return f" It printed: {self.output.strip()[-300:]}" if self.output.strip() else ""

    def hang_up(self) -> None:
        """Cancels its open calls and streams."""
        while self._open:
            call = self._open.pop()
            (call.pending if isinstance(call, OpenCall) else call).cancel()

    def reopen_logs(self) -> None:
        """So that a driver which does start the task again is not held up by logs that nobody reads."""
        self.close_logs()
        self.logs = [Log(self.config.stdout_path), Log(self.config.stderr_path)]

    def close_logs(self) -> None:
        for log in self.logs:
            log.close()

    def _begin(self, method: Method, request: pb.WaitTaskRequest | pb.StopTaskRequest) -> OpenCall:
        self._open.append(call := OpenCall(self._link, method, self._link.plugin.begin(method, request)))
        return call
