"""Comparing responses without blaming a change for what is random anyway."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from wireproof_conformance.crossplane.turns import Turn
from wireproof_conformance.engine import show
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plain import plain
from wireproof_protos.wellknown import Object

CONFIRMATIONS = 12
"""A random value looks like a lasting difference with a chance of at most 4 to the minus this."""

ABSENT: Any = object()

Path = tuple[str | int, ...]
Sample = TypeVar("Sample")


def path_text(path: Path) -> str:
    parts = (f".{key}" if re.fullmatch(r"[\w-]+", str(key)) and isinstance(key, str) else f"[{key}]" for key in path)
    return "".join(parts).removeprefix(".")


def shown(value: Any) -> str:
    return "nothing" if value is ABSENT else show(value)


@dataclass(frozen=True)
class Difference:
    path: Path
    before: Any
    after: Any

    def touches(self, paths: Iterable[Path]) -> bool:
        return any(self.path[: len(path)] == path[: len(self.path)] for path in paths)

    @property
    def region(self) -> Path:
        """The path up to its first list: where one element is random, so may the order and length be."""
        return next((self.path[:n] for n, key in enumerate(self.path) if isinstance(key, int)), self.path)


def differences(before: Any, after: Any, path: Path = ()) -> Iterator[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key, ABSENT), after.get(key, ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, (*path, index))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield Difference(path, before, after)


def losses(sent: Any, returned: Any, path: Path = ()) -> Iterator[Difference]:
    """What was sent and did not come back. Additions are not losses."""
    return (found for found in differences(sent, returned, path) if found.before is not ABSENT)


def desired_view(desired: pb.State) -> Object:
    """Absent and empty are the same to Crossplane, and it ignores a composed resource's connection details."""
    composite = {"resource": {}} | plain(desired.composite)
    resources = {key: {"resource": {}} | plain(desired.resources[key]) for key in sorted(desired.resources)}
    for resource in resources.values():
        resource.pop("connection_details", None)
    return {"desired": {"composite": composite, "resources": resources}}


def desired_of(turn: Turn) -> Object:
    outcome = "accepted" if turn.accepted else "FATAL" if turn.final.declined else turn.final.status.code
    if not turn.accepted and turn.final.accepted:
        outcome = str(turn)
    return {"outcome": outcome} | (desired_view(turn.response.desired) if turn.accepted else {})


def everything_of(turn: Turn) -> Object:
    """All that Crossplane acts on. Messages are left out, as they may quote the request."""
    view = desired_of(turn)
    if turn.accepted:
        response = turn.response
        view |= {name: plain(getattr(response, name)) for name in ("context", "requirements", "output")}
        view["ttl"] = plain(response.meta.ttl)
        for name in ("results", "conditions"):
            bare = [{k: v for k, v in item.items() if k != "message"} for item in plain(getattr(response, name))]
            view[name] = sorted(bare, key=json.dumps)
    return view


class Comparer:
    def __init__(self, ignored: Sequence[str]) -> None:
        """A pattern in `ignored` matches any run of whole segments of a path; * matches anything."""
        globs = (".*".join(map(re.escape, pattern.split("*"))) for pattern in ignored)
        self._ignored = [re.compile(rf"(^|\.|(?=\[)){glob}($|[.\[])") for glob in globs]

    def ignores(self, path: Path) -> bool:
        return any(pattern.search(path_text(path)) for pattern in self._ignored)

    def between(self, before: Object, after: Object) -> list[Difference]:
        return [found for found in differences(before, after) if not self.ignores(found.path)]

    def lasting(
        self,
        baseline: Sample,
        unchanged: Callable[[], Sequence[Sample]],
        changed: Callable[[], Sequence[Sample]],
        view: Callable[[Sample], Object],
    ) -> tuple[Difference, Sample] | None:
        """A difference that the change brings every time, at a place that is steady without it.

        The two kinds of sample take turns, so a clock in the output is seen to be noise as well.
        """
        original = view(baseline)

        def sample(take: Callable[[], Sequence[Sample]]) -> list[tuple[Difference, Sample]]:
            return [(found, one) for one in take() for found in self.between(original, view(one))]

        suspects = sample(changed)
        for _ in range(CONFIRMATIONS):
            if not suspects:
                return None
            noise = {found.region for found, _ in sample(unchanged)}
            again = {found.region for found, _ in sample(changed)}
            suspects = [pair for pair in suspects if pair[0].touches(again) and not pair[0].touches(noise)]
        return suspects[0] if suspects else None
