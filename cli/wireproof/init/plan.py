"""What was found in the current folder, as the parts of a project file and a workflow."""

import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from wireproof_conformance.engine.running.project_file import SCHEMA

BUILD_FOLDER = Path(".wireproof-build")
"""Hidden, so that no search for examples looks into it."""

Settings = dict[str, Any]


@dataclass(frozen=True)
class Program:
    """A server whose source is in the folder."""

    name: str
    folder: Path
    language: Literal["Go", "Python", "TypeScript"]
    build: list[str]
    """Lines for a shell."""
    command: str


@dataclass
class Plan:
    found: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was left out or could not be decided, and what the user can do about it."""
    targets: dict[str, Settings] = field(default_factory=dict)
    programs: list[Program] = field(default_factory=list)
    scenarios: list[Path] = field(default_factory=list)

    def add_target(self, name: str, settings: Settings) -> None:
        self.targets[free_name(name, list(self.targets))] = settings

    def project_file(self) -> str:
        first, *others = self.targets.values()
        comments = "".join(
            f"# {line}\n" for note in self.notes for line in textwrap.wrap(note, 118, break_on_hyphens=False)
        )
        return comments + as_yaml({"schema": SCHEMA} | ({"targets": self.targets} if others else first))


def free_name(wish: str, taken: list[str]) -> str:
    """One that suits a target and a file."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", wish).strip("-.") or "target"
    return next(each for each in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 2))) if each not in taken)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def as_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
