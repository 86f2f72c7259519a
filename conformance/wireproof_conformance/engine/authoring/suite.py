"""What a suite declares, and how suites are found."""

import contextlib
import importlib
import shlex
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from wireproof_conformance.engine.authoring.outcomes import NotRun, TargetLost
from wireproof_conformance.engine.authoring.requirements import Requirement, requirements_in
from wireproof_conformance.engine.authoring.run import Run
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Flag, Use
from wireproof_conformance.engine.process.forking import OWN_SERVER
from wireproof_protos.errors import InputError, suggestion

ENTRY_POINT_GROUP = "wireproof.suites"


class Session(ABC):
    """A suite's state for one run: its connections, listeners and what it has learnt.

    Checks get it as the fixture `session`. The constructor reads the user's files and opens nothing.
    """

    def __init__(self, run: Run) -> None:
        self.run = run

    def open(self) -> None:
        """Bring the target up. Raises InputError if it never speaks the protocol."""
        self.run.target.start()
        self.greet()

    @abstractmethod
    def greet(self) -> None:
        """Connect anew and get one harmless answer. Raises InputError, naming the cause, without one."""

    def revive(self) -> None:
        """After a lost target. Raises InputError if it stays away."""
        self.run.target.restart()
        self.greet()

    @contextlib.contextmanager
    def blaming(self, requirement_id: str) -> Iterator[None]:
        """For preparation that several checks share: a target lost in it fails that one requirement.

        The block is left early and the target is revived. If it stays away, the running check is blocked.
        """
        try:
            yield
        except TargetLost as lost:
            if self.run.requirement_id == requirement_id:
                raise
            self.run.charge(requirement_id, lost)
            try:
                self.revive()
            except (InputError, TargetLost):
                self.run.lost_during = requirement_id
                raise NotRun(f"The target was lost to {requirement_id}.", blocked_by=requirement_id) from None

    def in_doubt_since(self) -> str | None:
        """After the last check: a requirement that may have broken a running server, which is then revived."""
        return None

    def close(self) -> None:  # noqa: B027
        """Called once, even if `open` failed."""


@dataclass(frozen=True)
class FoundCases:
    cases: Mapping[str, CheckOptions | InputError]
    """By name: the options that stand for that case alone, or why it cannot run."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class CaseRules:
    """What a project needs to know to run a suite on many sets of inputs."""

    options_at: Callable[[Path, Mapping[str, Any]], Mapping[str, Any]] | None = None
    """For a file or folder that a glob matched, and the options given so far: the options that it adds, by flag."""
    usual_name: str = ""
    """A file with this stem goes by the name of its folder."""
    independent: tuple[str, ...] = ()
    """Globs of the requirements that are the same in every case, and so are judged once for a target."""
    other_inputs: tuple[str, ...] = ()
    """The `option` of a NotRun which only says that the case is of another kind. Another case can make up for it."""
    find: Callable[[Any], FoundCases] | None = None
    """For a suite whose options can stand for many cases. They run as a project, and a bad one ends no other."""


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    scope: str
    """What a verdict covers and what it does not."""
    areas: Mapping[str, str]
    """The name of each area, by the start of its ids, in the order of the report."""
    checks: tuple[str, ...]
    """The modules that hold the checks, in running order."""
    session: Callable[[Run], Session]
    options: type[CheckOptions] = CheckOptions
    timeout: float = 10.0
    fixtures: tuple[str, ...] = ()
    """Modules with pytest fixtures. Keep these to one check; what lasts longer belongs in the session."""
    reference: Callable[[Any], contextlib.AbstractContextManager[CheckOptions]] | None = None
    """Turns options with --reference into the public ones that it stands for, --exec among them."""
    defects: Callable[[], Any] | None = None
    """Returns the `Defects` that --defect chooses from, if they are not those of a reference server."""
    cases: CaseRules = CaseRules()
    reads_manifests: bool = False
    """Whether it reads its YAML files as Kubernetes does, which a saved copy of one then has to do too."""
    never_copied: tuple[str, ...] = ()
    """The suffixes of input files in which the engine cannot find secrets. A saved failure only names such a file."""
    reaching: tuple[str, ...] = ()
    """Options that count as `Use.REACH` in this suite, whatever the class that it has them from declares."""

    @property
    def help(self) -> str:
        return f"{self.title}. {self.scope}"

    def is_data(self, flag: Flag) -> bool:
        return flag.use is Use.DATA and flag.name not in self.reaching

    @cached_property
    def catalogue(self) -> list[Requirement]:
        """In running order, before `needs` and `last` have their say."""
        found = [r for module in self.checks for r in requirements_in(importlib.import_module(module))]
        if twice := [id_ for id_, count in Counter(r.id for r in found).items() if count > 1]:
            raise ValueError(f"more than one check for {', '.join(twice)}")
        return found

    @cached_property
    def requirements(self) -> list[Requirement]:
        """In the order of the report."""
        names = list(self.areas.values())
        return sorted(self.catalogue, key=lambda r: (names.index(self.area_of(r)), r.id))

    def area_of(self, requirement: Requirement) -> str:
        for prefix, name in self.areas.items():
            if requirement.id.startswith(f"{prefix}-"):
                return name
        raise ValueError(f"{requirement.id} is in none of the suite's areas")


def suite_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


def load_suite(name: str) -> Suite:
    names = suite_names()
    if name not in names:
        raise InputError(f"there is no suite {name!r}.{suggestion(name, names)} Choose from {', '.join(names)}.")
    suite: Suite = entry_points(group=ENTRY_POINT_GROUP)[name].load()
    return suite


def reference_command(service: str, *flags: str, defect: str | None = None) -> str:
    """The --exec command for one of our own servers."""
    broken = ["--defect", defect] if defect else []
    return shlex.join([*OWN_SERVER, service, *flags, *broken])
