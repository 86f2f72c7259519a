"""The options of `wireproof check` that every suite has."""

import time
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar

from wireproof_conformance.engine.options.declaration import Scope, Use, option
from wireproof_protos.errors import InputError

DEADLINE_SECONDS, DEADLINE_SECONDS_PER_CASE = 3600.0, 300.0

_launch = partial(option, panel="Target", scope=Scope.TARGET, use=Use.COMMAND)
_target = partial(option, panel="Target", scope=Scope.TARGET, use=Use.REACH)
_container = partial(option, panel="Container", scope=Scope.TARGET, use=Use.REACH)
_selection = partial(option, panel="Selection", use=Use.GATE)
_gate = partial(option, panel="Gate", scope=Scope.RUN, use=Use.GATE)


class GateLevel(StrEnum):
    MUST = "must"
    SHOULD = "should"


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

    without: ClassVar[tuple[str, ...]] = ()
    """The fields that are no options of this suite."""

    address: Annotated[
        str | None, _target("address", "ADDRESS", "A running server: host:port, [::1]:port or unix:PATH.")
    ] = None
    command: Annotated[
        str | None,
        _launch("--exec", "COMMAND", "Start the server, without a shell. {address}, {port} and {dir} are filled in."),
    ] = None
    image: Annotated[
        str | None,
        _launch(
            "--image",
            "IMAGE",
            "Start the server in a container. Arguments may follow the image's name, in one quoted string.",
        ),
    ] = None
    image_port: Annotated[
        int | None,
        _container(
            "--image-port", "N", "The port on which the image listens, if not the protocol's usual one or {address}."
        ),
    ] = None
    image_env: Annotated[
        list[str] | None,
        _container(
            "--image-env",
            "NAME[=VALUE]",
            "An environment variable for the container. A bare NAME passes on its current value. Repeatable.",
        ),
    ] = None
    image_mount: Annotated[
        list[str] | None,
        _container("--image-mount", "HOST_PATH:PATH", "A file or folder that the container can read. Repeatable."),
    ] = None
    reference: Annotated[bool, _target("--reference", None, "Check wireproof's own server.")] = False
    defect: Annotated[
        str | None,
        _target("--defect", "NAME", "With --reference: a deliberately broken variant, from `wireproof list defects`."),
    ] = None
    disposable: Annotated[
        bool, _target("--disposable", None, "Also run checks that may change or harm a running server.")
    ] = False
    hazards: Annotated[bool, _target("--hazards", None, "Also send what is known to kill some servers.")] = False
    timeout: Annotated[
        float | None,
        option(
            "--timeout",
            "S",
            "The longest wait for one call, in seconds. By default, as long as the requirement allows.",
            "Target",
        ),
    ] = None
    wait: Annotated[
        float | None,
        _target(
            "--wait",
            "S",
            "Seconds that the target may take to come up: 60 if wireproof starts it, else 3.",
            use=Use.DATA,
        ),
    ] = None
    only: Annotated[list[str] | None, _selection("--only", "GLOB", "Run only these requirement ids. Repeatable.")] = (
        None
    )
    skip: Annotated[list[str] | None, _selection("--skip", "GLOB", "Leave out these ids. Repeatable.")] = None
    seed: Annotated[
        int, _selection("--seed", "N", "The seed of generated values; 0 by default.", scope=Scope.RUN, use=Use.DATA)
    ] = 0
    level: Annotated[GateLevel, _gate("--level", None, "The weakest level that fails the gate; must by default.")] = (
        GateLevel.MUST
    )
    require_complete: Annotated[
        bool, _gate("--require-complete", None, "Fail the gate if a requirement was not judged.")
    ] = False
    baseline: Annotated[
        Path | None,
        _gate("--baseline", "FILE", "Compare with this file of earlier passes, known failures and waivers."),
    ] = None
    update_baseline: Annotated[bool, _gate("--update-baseline", None, "Write the results to the baseline.")] = False
    deadline: Annotated[
        float | None, _gate("--deadline", "S", "The longest time for the whole run, in seconds; 3600 by default.")
    ] = None
    out: Annotated[Path, _gate("--out", "DIR", "Where reports go; wireproof-report by default.", panel=None)] = Path(
        "wireproof-report"
    )

    @property
    def launch_text(self) -> str:
        """All that can hold a placeholder; empty for an ADDRESS."""
        return " ".join([self.command or self.image or "", *(self.image_env or ())])

    def end_of_run(self, cases: int = 1) -> float:
        """On the monotonic clock, for a run that starts now."""
        return time.monotonic() + (self.deadline or DEADLINE_SECONDS + (cases - 1) * DEADLINE_SECONDS_PER_CASE)

    @property
    def chosen_cases(self) -> list[str]:
        """In a suite that finds its cases: globs of those to run."""
        return []

    @property
    def only_lists_cases(self) -> bool:
        return False

    @property
    def target_text(self) -> str:
        """What a report calls the target."""
        reference = f"the reference with the defect {self.defect}" if self.defect else "the reference"
        return self.address or self.command or self.image or reference

    def container_needs(self) -> ContainerNeeds:
        return ContainerNeeds()

    def validate(self) -> None:
        """Raises InputError for options that contradict each other."""
        targets = [self.address is not None, self.command is not None, self.image is not None, self.reference]
        if "address" not in self.without and targets.count(True) != 1:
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
