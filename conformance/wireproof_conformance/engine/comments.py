"""Carries the comments that people wrote in a YAML file over to its rewritten form."""

from collections.abc import Iterator
from pathlib import Path

import yaml

Place = tuple[str, ...]


def with_comments(text: str, earlier: Path) -> str:
    """Each comment goes above the key or item that it stood above or beside. It goes when that does."""
    try:
        old = "".join(f"{line}\n" for line in _decoded(earlier.read_bytes()).splitlines())
        comments, old_lines = _comments(old), _lines(old)
    except (OSError, UnicodeError, yaml.YAMLError):
        return text
    lines, new_lines = text.split("\n"), _lines(text)
    above: dict[int, list[str]] = {}
    for number, comment, beside in comments:
        before = [place for place, line in old_lines.items() if line <= number]
        after = [place for place, line in old_lines.items() if line > number]
        if not before or not (beside or after):
            above.setdefault(len(lines) - 1 if before else 0, []).append(comment)
            continue
        place = before[-1] if beside else after[0]
        # An entry may have changed its form, as from a bare reason to a mapping.
        kept = (place[:length] for length in range(len(place), min(len(place), 2) - 1, -1))
        if (line := next((new_lines[each] for each in kept if each in new_lines), None)) is not None:
            above.setdefault(line, []).append(comment)
    indents = [line[: len(line) - len(line.lstrip(" "))] for line in lines]
    return "\n".join(
        "".join(f"{indents[number]}{comment}\n" for comment in above.get(number, ())) + line
        for number, line in enumerate(lines)
    )


def _decoded(content: bytes) -> str:
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def _comments(text: str) -> list[tuple[int, str, bool]]:
    """The line of each, its text, and whether it stands beside something. A # within a value is none."""
    values = [token for token in yaml.scan(text) if isinstance(token, yaml.ScalarToken)]
    gaps = zip(
        [0, *(v.end_mark.index for v in values)], [*(v.start_mark.index for v in values), len(text)], strict=True
    )
    found = []
    for start, end in gaps:
        while (position := text.find("#", start, end)) >= 0:
            start = text.index("\n", position)
            beside = bool(text[text.rfind("\n", 0, position) + 1 : position].strip())
            found.append((text.count("\n", 0, position), text[position:start].rstrip(), beside))
    return found


def _lines(text: str) -> dict[Place, int]:
    return dict(_walk(yaml.compose(text, yaml.CSafeLoader), ()))


def _walk(node: yaml.Node | None, place: Place) -> Iterator[tuple[Place, int]]:
    if isinstance(node, yaml.MappingNode) and len(place) < 3:
        for key, value in node.value:
            yield (*place, key.value), key.start_mark.line
            yield from _walk(value, (*place, key.value))
    elif isinstance(node, yaml.SequenceNode) and len(place) == 1:
        yield from (((*place, str(item.value)), item.start_mark.line) for item in node.value)
