"""Rewrites a YAML file in place, so that the comments that people wrote in it stay."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarfloat import ScalarFloat


class _Representer(RoundTripRepresenter):
    """Imitating a number's spelling can change its last digit."""


_Representer.add_representer(ScalarFloat, lambda representer, value: representer.represent_float(float(value)))


def with_comments(text: str, earlier: bytes) -> str:
    """The data of `text`. A comment stays with the key or item that it stands above or beside, and goes with it."""
    yaml, written = YAML(), io.StringIO()
    yaml.Representer, yaml.preserve_quotes, yaml.width = _Representer, True, 100
    tree = yaml.load(earlier)
    at_the_end = _update(tree, yaml.load(text), depth=0)
    yaml.dump(tree, written)
    return written.getvalue() + "".join(f"# {line}\n" for line in at_the_end)


def _update(old: Any, new: Any, depth: int) -> list[str]:
    """Returns the comments below the last entry, which belong to whatever follows."""
    is_map = isinstance(old, CommentedMap)
    above, below = {}, list[str]()
    for key, name in list(zip(old if is_map else range(len(old)), old, strict=True)):
        above[name] = below
        nested = is_map and depth == 0 and name in new and old[key] and type(old[key]) is type(new[key])
        nested = nested and isinstance(old[key], CommentedMap | CommentedSeq)
        below = _update(old[key], new[key], 1) if nested and new[key] else _take_comments_below(old, key)
        if is_map and name in new and not (nested and new[key]) and old[key] != new[key]:
            old[key] = new[key]
    for name in [name for name in old if name not in new]:
        del old[name if is_map else old.index(name)]
    for position, name in enumerate(new):
        if name not in old:
            old.insert(position, *((name, new[name]) if is_map else (name,)))
    for position, name in enumerate(old):
        if above.get(name):
            indent = 2 * depth if is_map else 0
            old.yaml_set_comment_before_after_key(name if is_map else position, "\n".join(above[name]), indent)
    old.fa.set_block_style()
    return below


def _take_comments_below(parent: Any, key: Any) -> list[str]:
    """ruamel.yaml keeps them with the value before them, where they would share its fate."""
    value = parent[key]
    if isinstance(value, CommentedMap | CommentedSeq) and value and not value.fa.flow_style():
        return _take_comments_below(value, list(value)[-1] if isinstance(value, CommentedMap) else len(value) - 1)
    slots, slot = parent.ca.items.get(key), 2 if isinstance(parent, CommentedMap) else 0
    if not slots or not (token := slots[slot]):
        return []
    beside, _, rest = (
        ("", "", token.value) if getattr(value, "style", "") in ("|", ">") else token.value.partition("\n")
    )
    token.value, slots[slot] = f"{beside}\n", token if beside else None
    return [line.strip().removeprefix("#").strip() for line in rest.splitlines() if line.strip()]
