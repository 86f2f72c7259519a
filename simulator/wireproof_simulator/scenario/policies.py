"""A choice that a scenario makes by name: one that is built in, or the user's own code."""

import importlib
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from wireproof_protos.errors import InputError, suggestion
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.files import read_limited
from wireproof_simulator.scenario.setup import Setup

MAX_SOURCE_BYTES = 2**20
_MODULE = "wireproof_own_policy"

Chosen = TypeVar("Chosen")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Policy(Generic[Chosen]):
    key: str
    """Such as `coala.aggregation`."""
    built_in: Mapping[str, Chosen]
    parameters: str | None = None
    """Those of a user's function, if the key takes one."""

    def resolve(self, text: str, context: Context) -> str:
        """The name for `load`. A user's file is read now, and run only then."""
        name, keys = text.strip(), self.key.split(".")
        if name.casefold() in self.built_in:
            return name.casefold()
        place, _, attribute = name.rpartition(":")
        if not (self.parameters and place and attribute.isidentifier()):
            own = ", or your own function as FILE.py:FUNCTION or MODULE:FUNCTION" if self.parameters else ""
            hint = suggestion(name, self.built_in)
            raise context.error(keys, f"{name[:80]!r} is not known.{hint} Give {', '.join(self.built_in)}{own}.")
        if place.endswith(".py"):
            context.loaded[name] = read_limited(context.file([*keys], place), MAX_SOURCE_BYTES)
        return name

    def load(self, name: str, setup: Setup) -> Chosen:
        """A file is run afresh, so that no state passes from one simulation to the next."""
        if name in self.built_in:
            return self.built_in[name]
        place, _, attribute = Path(name).name.rpartition(":")
        module = self.call(name, _module, place, setup.loaded.get(name), fails="cannot be loaded:")
        found: Any = getattr(module, attribute, None)
        if not callable(found):
            raise self.blame(name, f"does not exist. Define {attribute}({self.parameters}) there")
        chosen: Chosen = found
        return chosen

    def call(self, name: str, function: Callable[..., Result], *arguments: Any, fails: str = "raised") -> Result:
        """An exception is blamed on the policy, with the line of the user's file that was running."""
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_globals.get("__name__") == _MODULE]
            where = f" at line {lines[-1]}" if lines else ""
            problem = f"{fails} {type(error).__name__}{where}: {' '.join(str(error).split())[:300]}"
            raise self.blame(name, problem.rstrip(". :")) from None

    def blame(self, name: str, problem: str) -> InputError:
        return InputError(f"{self.key}: {Path(name).name} {problem}.")


def _module(place: str, source: bytes | None) -> ModuleType:
    if source is None:
        return importlib.import_module(place)
    module = sys.modules[_MODULE] = ModuleType(_MODULE)  # A dataclass looks its module up there.
    exec(compile(source, place, "exec"), vars(module))
    return module
