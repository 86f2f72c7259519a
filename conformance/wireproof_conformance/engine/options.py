"""The options of `wireproof check` that every suite has."""

import dataclasses
import shlex
import time
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from wireproof_protos.errors import InputError

DEADLINE_SECONDS, DEADLINE_SECONDS_PER_CASE = 3600.0, 300.0

_TARGET, _CONTAINER, _SELECTION, _GATE = "Target", "Container", "Selection", "Gate"


class GateLevel(StrEnum):
    MUST = "must"
    SHOULD = "should"


def option(flag: str, metavar: str | None, help: str, panel: str | None = None, *aliases: str) -> Any:
    """A typer option whose flag `command_line` can spell again."""
    return Option(..., flag, *aliases, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


@dataclass(frozen=True)
class ContainerNeeds:
    """What a suite asks of the container for --image."""

    default_port: int | None = None
    """Where an image listens if it is not told."""
    host_network: bool = False
    """The target has to reach listeners on this machine's loopback."""


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """A suite adds its own options by subclassing, with fields annotated by `option`."""

    address: Annotated[
        str | None,
        Argument(metavar="ADDRESS", help="A running server: host:port, [::1]:port or unix:PATH."),
    ] = None
    command: Annotated[
        str | None,
        option(
            "--exec",
            "COMMAND",
            "Start the server, without a shell. {address}, {port} and {dir} are filled in.",
            _TARGET,
        ),
    ] = None
    image: Annotated[
        str | None,
        option(
            "--image", "IMAGE", "The same in a container. Arguments may follow the name, in one quoted string.", _TARGET
        ),
    ] = None
    image_port: Annotated[
        int | None,
        option("--image-port", "N", "Where it listens, if not on the usual port or at {address}.", _CONTAINER),
    ] = None
    image_env: Annotated[
        list[str] | None,
        option(
            "--image-env",
            "NAME[=VALUE]",
            "A variable of the container; by default with its value here. Repeatable.",
            _CONTAINER,
        ),
    ] = None
    image_mount: Annotated[
        list[str] | None,
        option(
            "--image-mount", "HOST_PATH:PATH", "A file or folder that the container can read. Repeatable.", _CONTAINER
        ),
    ] = None
    reference: Annotated[bool, option("--reference", None, "Check wireproof's own server.", _TARGET)] = False
    defect: Annotated[str | None, option("--defect", "NAME", "With --reference: a broken variant.", _TARGET)] = None
    disposable: Annotated[
        bool,
        option("--disposable", None, "Also run checks that change the state of a running server.", _TARGET),
    ] = False
    hazards: Annotated[
        bool, option("--hazards", None, "Also send requests that are known to kill some servers.", _TARGET)
    ] = False
    timeout: Annotated[float | None, option("--timeout", "S", "The longest wait for one call.", _TARGET)] = None
    wait: Annotated[
        float | None,
        option("--wait", "S", "How long the target may take to come up: 60 if it is started, else 3.", _TARGET),
    ] = None
    deadline: Annotated[
        float | None,
        option("--deadline", "S", "The longest time for the whole run; 3600 by default.", _TARGET),
    ] = None
    only: Annotated[
        list[str] | None, option("--only", "GLOB", "Run only these requirement ids. Repeatable.", _SELECTION)
    ] = None
    skip: Annotated[
        list[str] | None, option("--skip", "GLOB", "Leave out these requirement ids. Repeatable.", _SELECTION)
    ] = None
    seed: Annotated[int, option("--seed", "N", "The seed of generated values; 0 by default.", _SELECTION)] = 0
    level: Annotated[
        GateLevel, option("--level", None, "The weakest level that fails the gate; must by default.", _GATE)
    ] = GateLevel.MUST
    require_complete: Annotated[
        bool, option("--require-complete", None, "Fail the gate if a requirement was not judged.", _GATE)
    ] = False
    baseline: Annotated[
        Path | None, option("--baseline", "FILE", "What passed before, known failures and waivers.", _GATE)
    ] = None
    update_baseline: Annotated[
        bool, option("--update-baseline", None, "Write this run's results to the baseline.", _GATE)
    ] = False
    out: Annotated[Path, option("--out", "DIR", "Where reports go; wireproof-report by default.")] = Path(
        "wireproof-report"
    )

    @property
    def launch_text(self) -> str:
        """All that can hold a placeholder; empty for an ADDRESS."""
        return " ".join([self.command or self.image or "", *(self.image_env or ())])

    def end_of_run(self, cases: int = 1) -> float:
        """On the monotonic clock, for a run that starts now."""
        return time.monotonic() + (self.deadline or DEADLINE_SECONDS + (cases - 1) * DEADLINE_SECONDS_PER_CASE)

    def container_needs(self) -> ContainerNeeds:
        return ContainerNeeds()

    def validate(self) -> None:
        """Raises InputError for options that contradict each other."""
        if [self.address is not None, self.command is not None, self.image is not None, self.reference].count(
            True
        ) != 1:
            raise InputError("name exactly one target: an ADDRESS, --exec 'COMMAND', --image IMAGE or --reference.")
        if self.image is None and (self.image_port is not None or self.image_env or self.image_mount):
            raise InputError("--image-port, --image-env and --image-mount describe a container. Add --image IMAGE.")
        if self.image_port is not None and not 0 < self.image_port <= 65535:
            raise InputError(f"--image-port must be from 1 to 65535, not {self.image_port}.")
        if self.defect and not self.reference:
            raise InputError("--defect names a variant of our own server. Add --reference.")
        if self.update_baseline and not self.baseline:
            raise InputError("--update-baseline needs a file to write. Add --baseline FILE.")
        self.validate_times()

    def validate_times(self) -> None:
        for flag, seconds in (("--timeout", self.timeout), ("--wait", self.wait), ("--deadline", self.deadline)):
            if seconds is not None and not 0 < seconds <= 86_400:
                raise InputError(f"{flag} must be more than 0 and at most 86400 seconds, not {seconds:g}.")


def command_line(suite: str, options: CheckOptions) -> str:
    """The command that these options stand for."""
    return shlex.join(["wireproof", "check", suite, *_arguments(options)])


def _arguments(options: CheckOptions) -> Iterator[str]:
    hints = typing.get_type_hints(type(options), include_extras=True)
    for field in dataclasses.fields(options):
        value = getattr(options, field.name)
        if value == field.default:
            continue
        flags = hints[field.name].__metadata__[0].param_decls
        if not flags or value is True:
            yield flags[0] if flags else value
            continue
        for item in value if isinstance(value, list) else [value]:
            yield from [f"{flags[0]}={item}"] if str(item).startswith("-") else [flags[0], str(item)]
