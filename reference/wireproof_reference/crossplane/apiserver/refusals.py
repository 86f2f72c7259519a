"""Why an object is not accepted."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from wireproof_protos.plumbing.validation import key_path

Keys = tuple[str | int, ...]


class Ground(Enum):
    UNDECLARED = "a field that the schema lacks"
    PRUNED = "a field of an object whose schema has none, which a server-side apply drops without an error"
    TYPE = "a value of another type"
    VALUE = "a value that the schema rules out"
    RULE = "a CEL rule"
    METADATA = "a name, label or annotation"
    SCOPE = "the scope of its kind"


@dataclass(frozen=True)
class Refusal:
    ground: Ground
    keys: Keys
    problem: str
    value: Any = None

    @property
    def ends_the_reconcile(self) -> bool:
        """A server-side apply answers these with another error than Invalid, the only one that Crossplane gets past."""
        return self.ground in (Ground.UNDECLARED, Ground.TYPE, Ground.SCOPE)

    @property
    def is_about_an_absent_value(self) -> bool:
        return self.value in (None, "") and self.ground is Ground.VALUE

    def __str__(self) -> str:
        return ": ".join(filter(None, (key_path(self.keys), self.problem)))


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every value that holds no other, with its place."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*keys, key))
    else:
        yield keys, value
