"""A choice that a scenario makes by name: one that is built in, or the user's own code."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Generic, TypeVar

from wireproof_protos.errors import InputError, suggestion
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.files import read_limited
from wireproof_simulator.scenario.setup import Setup

MAX_SOURCE_BYTES = 2**20
_MODULE = "wireproof_own_policy"
_OBJECT = "the object "

Chosen = TypeVar("Chosen")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Policy(Generic[Chosen]):
    key: str
    """Such as `coala.aggregation`."""
    built_in: Mapping[str, Chosen]
    parameters: str | None = None
    """Those of a user's function, if the key takes one."""
    methods: Sequence[str] = ()
    """If the key takes a class or an object: it must have one of these at least. A function stands for the first."""

    def resolve(self, text: str, context: Context) -> str:
        """The name for `load`. A user's file is read now, and run only then."""
        name, keys = text.strip(), self.key.split(".")
        if self.parameters and text in context.objects:
            given = context.objects[text]
            name = _OBJECT + getattr(given, "__name__", type(given).__name__)
            context.loaded[f"{self.key} {name}"] = given
            return name
        if name.casefold() in self.built_in:
            return name.casefold()
        place, _, attribute = name.rpartition(":")
        if not (self.parameters and place and attribute.isidentifier()):
            own = ", or your own code as FILE.py:NAME or MODULE:NAME" if self.parameters else ""
            hint = suggestion(name, self.built_in)
            raise context.error(keys, f"{name[:80]!r} is not known.{hint} Give {', '.join(self.built_in)}{own}.")
        if place.endswith(".py"):
            context.loaded[name] = read_limited(context.file([*keys], place), MAX_SOURCE_BYTES)
        return name

    def load(self, name: str, setup: Setup) -> Chosen:
        """A file is run afresh, so that no state passes from one simulation to the next."""
        if name in self.built_in:
            return self.built_in[name]
        found: Any = setup.loaded[f"{self.key} {name}"] if name.startswith(_OBJECT) else self._from_code(name, setup)
        if self.methods and isinstance(found, type):
            found = self.call(name, found, fails="cannot be made without arguments:")
        elif self.methods and inspect.isroutine(found):
            found = SimpleNamespace(**{self.methods[0]: found})
        if self.methods and not any(callable(getattr(found, method, None)) for method in self.methods):
            raise self.blame(name, f"has no method {' or '.join(self.methods)}")
        if not self.methods and not callable(found):
            raise self.blame(name, f"is no function. Give one that takes ({self.parameters})")
        chosen: Chosen = found
        return chosen

    def _from_code(self, name: str, setup: Setup) -> Any:
        place, _, attribute = Path(name).name.rpartition(":")
        module = self.call(name, _module, place, setup.loaded.get(name), fails="cannot be loaded:")
        if not hasattr(module, attribute):
            wanted = f"a class {attribute} with {self.methods[0]}" if self.methods else attribute
            raise self.blame(name, f"does not exist. Define {wanted}({self.parameters}) there")
        return getattr(module, attribute)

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
