"""What the driver knows of one task, and how it reads a task's config."""

import posixpath
import signal
from dataclasses import dataclass, field, replace
from typing import Any

from wireproof_protos.nomad.specs import attr, default, literal, object_
from wireproof_protos.nomad.topology import parse_ids
from wireproof_protos.pb import nomad_driver as pb
from wireproof_reference.nomad.plugin.callers import Caller, Refused
from wireproof_reference.nomad.plugin.settings import Refusal, need, number, optional
from wireproof_reference.nomad.plugin.system import Command

TASK_SCHEMA = object_(
    command=attr("string", required=True),
    args=attr("list(string)"),
    entrypoint=attr("string"),
    work_dir=attr("string"),
    nice=default(attr("number", "nice"), literal("0")),
)


@dataclass(eq=False, slots=True)
class Task:
    config: pb.TaskConfig
    command: Command
    started_at: float
    trace: bytes | None = None
    """None until it is known to have been spawned."""
    outcome: pb.WaitTaskResponse | None = None
    ended_at: float = 0.0
    starts: list[Caller] = field(default_factory=list)
    recoveries: list[Caller] = field(default_factory=list)
    waits: list[Caller] = field(default_factory=list)
    stops: list[Caller] = field(default_factory=list)
    destroys: list[Caller] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.config.id

    @property
    def folder(self) -> str:
        return posixpath.join(self.config.alloc_dir, self.config.name)

    @property
    def running(self) -> bool:
        return self.outcome is None


def read_command(config: pb.TaskConfig, block: Any) -> Command:
    """`block` is what a MessagePack decoder makes of the job's config block. Raises Refusal."""
    block = need(block, dict, "the task's config")
    if not config.id or not posixpath.isabs(config.alloc_dir):
        raise Refusal("a task needs an id and an absolute alloc_dir")
    words = [optional(block, "entrypoint", str, ""), need(block.get("command"), str, "command")]
    arguments = [need(word, str, "args") for word in optional(block, "args", list, [])]
    if not words[1]:
        raise Refusal("command may not be empty")
    if (nice := number(block.get("nice") or 0, "nice")) not in range(20):
        raise Refusal("nice must be a whole number from 0 to 19")
    directory = posixpath.join(config.alloc_dir, config.name, optional(block, "work_dir", str, ""))
    return replace(surroundings(config, directory), argv=[*filter(None, words), *arguments], nice=int(nice))


def surroundings(config: pb.TaskConfig, directory: str) -> Command:
    """With no words yet. A task shares this with the commands that run beside it."""
    try:
        cores = parse_ids(config.resources.linux_resources.cpuset_cpus)
    except ValueError as error:
        raise Refusal(f"cpuset_cpus: {error}") from None
    return Command((), dict(config.env), directory, cores, config.user)


def exit_result(status: int) -> pb.ExitResult:
    """A signal also shows in the code, as a shell has it."""
    return pb.ExitResult(exit_code=status) if status >= 0 else pb.ExitResult(exit_code=128 - status, signal=-status)


def signal_number(name: str) -> int:
    try:
        return signal.Signals[f"SIG{name.upper().removeprefix('SIG')}"]
    except KeyError:
        raise Refused("INVALID_ARGUMENT", f"there is no signal {name!r}") from None
