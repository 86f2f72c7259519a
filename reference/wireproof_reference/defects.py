"""Named, single-fault variants of a reference, which show that the checks can fail."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from wireproof_protos.errors import InputError, suggestion

Variant = TypeVar("Variant")
Marked = TypeVar("Marked", bound=Callable[..., object])


@dataclass(frozen=True)
class Defect(Generic[Variant]):
    name: str
    summary: str
    breaks: tuple[str, ...]
    """The ids of requirements whose checks must catch it."""
    variant: Variant
    """What the service uses in place of its own part."""
    slow: bool = False
    """Catching it takes a long wait."""


class Defects(Generic[Variant]):
    def __init__(self, service: str) -> None:
        self._service = service
        self._by_name: dict[str, Defect[Variant]] = {}

    def add(self, defect: Defect[Variant]) -> None:
        assert defect.name not in self._by_name, f"two defects are named {defect.name}"
        self._by_name[defect.name] = defect

    def marker(self, build: Callable[[Marked], Variant]) -> Callable[..., Callable[[Marked], Marked]]:
        """Makes a decorator, used as `@defect("name", "ID-001")`, whose summary is the docstring."""

        def defect(name: str, *breaks: str, slow: bool = False) -> Callable[[Marked], Marked]:
            def register(marked: Marked) -> Marked:
                self.add(Defect(name, " ".join((marked.__doc__ or "").split()), breaks, build(marked), slow))
                return marked

            return register

        return defect

    def __iter__(self) -> Iterator[Defect[Variant]]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Defect[Variant]:
        if name not in self._by_name:
            raise InputError(
                f"{self._service} has no defect {name!r}.{suggestion(name, self._by_name)} "
                f"`wireproof list defects {self._service}` shows them all."
            )
        return self._by_name[name]
