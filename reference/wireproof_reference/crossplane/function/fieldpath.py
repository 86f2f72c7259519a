"""Field paths such as `spec.ports[0].name`, `metadata.labels[example.org/team]` and `spec.rules[*].port`."""

import copy
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.function.errors import ComposeError

MISSING: Any = object()
MAX_INDEX = 1024
MAX_SEGMENTS = 24

Path = tuple[str | int, ...]

_SEGMENT = re.compile(r"(?:^|(?<=.)\.)([^.\[\]]+)|\[([^\[\]]+)\]")


@lru_cache(maxsize=4096)
def parse(text: str) -> Path:
    segments: list[str | int] = []
    position = 0
    while position < len(text) and (match := _SEGMENT.match(text, position)):
        field, bracketed = match.groups()
        is_index = bracketed and re.fullmatch(r"[0-9]{1,9}", bracketed)
        segments.append(int(bracketed) if is_index else field or bracketed.strip("'\""))
        position = match.end()
    if position < len(text) or not 0 < len(segments) <= MAX_SEGMENTS:
        raise ComposeError(f"{text!r} is not a field path")
    return tuple(segments)


def read(body: Any, path: str | Path) -> Any:
    """The value at a path, or MISSING."""
    for segment in parse(path) if isinstance(path, str) else path:
        if isinstance(segment, int):
            present = isinstance(body, list) and segment < len(body)
        else:
            present = isinstance(body, dict) and segment in body
        if not present:
            return MISSING
        body = body[segment]
    return body


def expand(body: Any, text: str) -> list[Path]:
    """The paths that `text` stands for: with `[*]`, one for each element that exists."""
    return list(_expand(body, (), parse(text)))


def _expand(body: Any, done: Path, rest: Path) -> Iterator[Path]:
    if "*" not in rest:
        yield done + rest
        return
    before, after = done + rest[: rest.index("*")], rest[rest.index("*") + 1 :]
    found = read(body, before)
    members = range(len(found)) if isinstance(found, list) else found if isinstance(found, dict) else ()
    for member in members:
        yield from _expand(body, (*before, member), after)


def write(body: Object, path: Path, value: Any) -> None:
    """Creates the objects and list elements on the way."""
    here: Any = body
    for position, segment in enumerate(path):
        fits = isinstance(here, list if isinstance(segment, int) else dict)
        if not fits:
            above = ".".join(map(str, path[:position])) or "the resource"
            raise ComposeError(f"{above} is not {'a list' if isinstance(segment, int) else 'an object'}")
        if isinstance(segment, int):
            if segment > MAX_INDEX:
                raise ComposeError(f"the index {segment} is above the limit of {MAX_INDEX}")
            here.extend([None] * (segment + 1 - len(here)))
        if position == len(path) - 1:
            here[segment] = copy.deepcopy(value)
        elif read(here, (segment,)) in (MISSING, None):
            here[segment] = [] if isinstance(path[position + 1], int) else {}
        here = here[segment]
