"""The driver's ExecTask and ExecTaskStreaming: commands that run beside a task, in its folder and on its cores."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from wireproof_protos.pb import nomad_driver as pb
from wireproof_reference.core import Effect, Send, SetTimer
from wireproof_reference.nomad.plugin.callers import Caller, Refused
from wireproof_reference.nomad.plugin.system import SYSTEM, Abort, Execute, Executed, Input, Output, Resize
from wireproof_reference.nomad.plugin.task import Task, exit_result

KEPT_BYTES = 1024 * 1024
"""Of the end of each stream, where the output goes into one response."""


@dataclass
class Exec:
    caller: Caller
    task_id: str
    response: pb.ExecTaskResponse | None
    """None for a stream."""
    timed_out: bool = False


class Execs:
    def __init__(self) -> None:
        self.running: dict[Hashable, Exec] = {}

    def run(self, caller: Caller, task: Task, request: pb.ExecTaskRequest) -> Sequence[Effect]:
        begin = self._begin(Exec(caller, task.id, pb.ExecTaskResponse()), task, request.command, terminal=False)
        return [
            begin,
            Send(SYSTEM, Input(caller, close=True)),
            SetTimer(caller, request.timeout.ToNanoseconds() / 1e9 or None),
        ]

    def stream(self, caller: Caller, task: Task, setup: pb.ExecTaskStreamingRequest.Setup) -> Sequence[Effect]:
        return [self._begin(Exec(caller, task.id, None), task, setup.command, terminal=setup.tty)]

    def forward(self, caller: Caller, request: pb.ExecTaskStreamingRequest) -> Sequence[Effect]:
        if caller not in self.running:
            return []
        if request.HasField("tty_size"):
            return [Send(SYSTEM, Resize(caller, request.tty_size.height, request.tty_size.width))]
        return [Send(SYSTEM, Input(caller, request.stdin.data, request.stdin.close))]

    def hear(self, message: object) -> Sequence[Effect]:
        if isinstance(message, Output) and (exec_ := self.running.get(message.key)):
            return self.output(exec_, message)
        if isinstance(message, Executed) and (exec_ := self.running.pop(message.key, None)):
            if problem := "the command did not end in time" if exec_.timed_out else message.error:
                return [SetTimer(exec_.caller, None), exec_.caller.fail("UNKNOWN", problem)]
            return [SetTimer(exec_.caller, None), self.finish(exec_, exit_result(message.status))]
        return []

    def output(self, exec_: Exec, output: Output) -> Sequence[Effect]:
        if exec_.response is None:
            response = pb.ExecTaskStreamingResponse()
            getattr(response, output.stream).data = output.data
            return [exec_.caller.reply(response, more=True)]
        setattr(exec_.response, output.stream, (getattr(exec_.response, output.stream) + output.data)[-KEPT_BYTES:])
        return []

    def finish(self, exec_: Exec, result: pb.ExitResult) -> Send:
        if exec_.response is None:
            return exec_.caller.reply(pb.ExecTaskStreamingResponse(exited=True, result=result))
        exec_.response.result.CopyFrom(result)
        return exec_.caller.reply(exec_.response)

    def due(self, key: Hashable) -> Sequence[Effect]:
        if key not in self.running:
            return []
        self.running[key].timed_out = True
        return [Send(SYSTEM, Abort(key))]

    def cancel(self, caller: Caller) -> Sequence[Effect]:
        return [Send(SYSTEM, Abort(caller))] if caller in self.running else []

    def abort(self, task_id: str | None = None) -> Sequence[Effect]:
        """Those of one task, or all."""
        return [Send(SYSTEM, Abort(key)) for key, exec_ in self.running.items() if task_id in (None, exec_.task_id)]

    def _begin(self, exec_: Exec, task: Task, argv: Sequence[str], *, terminal: bool) -> Send:
        if not argv:
            raise Refused("INVALID_ARGUMENT", "there is no command")
        self.running[exec_.caller] = exec_
        return Send(SYSTEM, Execute(exec_.caller, replace(task.command, argv=list(argv)), terminal))
