"""Values for the options of a task, made up from the driver's schema, to find one that crashes it.

A driver acts on them with the rights of its user. So a string is a word that names no file, program or host, and an
option is left alone if its name speaks of the host's files, devices, network or privileges. No value of a bool or a
number is meaningless, so one is set only if its name is known to be harmless.
"""

import re
from collections.abc import Iterator
from typing import Any

from wireproof_protos.nomad.audit import audit
from wireproof_protos.nomad.config import Body
from wireproof_protos.nomad.hcl.types import Type
from wireproof_protos.nomad.schema import REPEATED, Node

WORD = "wireproof-nothing-7f3a9c"
MOST_DEPTH = 4

_REACHES_OUT = re.compile(
    r"mount|vol|bind|dev|disk|drive(?!r)|share|unveil|root|jail|sandbox|isolat|secur|seccomp|selinux|apparmor|cap|priv|"
    r"promise|sysctl|user|uid|gid|group|owner|sudo|admin|host(?!name)|net|port|publish|expose|listen|addr|dns|"
    r"server|url|uri|endpoint|remote|proxy|socket|iface|interface|bridge|vnc|ssh|image|pull|regist|repo|auth|"
    r"artifact|download|source|kernel|gpu|usb|pci|ipc|uts|namespace|pid(?!s)|mode|unsafe|allow|inherit|(^|_)(ip|ns|fd)"
)
_HARMLESS_BOOL = re.compile(r"tty|terminal|interactive|init|debug|verbose|quiet|cpu_hard_limit")
_HARMLESS_NUMBER = re.compile(
    r".*(limit|size|memory|cpu|swap|period|quota|weight|nice|priority|score|retries|timeout).*"
)
_NUMBERS = [1, 0, -1, 0.1]

Change = tuple[str, Any]


def changes(schema: Node, base: Body) -> list[Change]:
    """An option and a value for it, for those that `base` leaves unset. Each has a turn before any has its next."""
    columns = [[(reader.name, value) for value in _values(reader, 0)] for reader in _unset(schema, base)]
    return [column[row] for row in range(max(map(len, columns), default=0)) for column in columns if row < len(column)]


def left_alone(schema: Node, base: Body) -> list[str]:
    return [reader.name for reader in _unset(schema, base) if not _values(reader, 0)]


def _unset(node: Node, base: Body) -> Iterator[Node]:
    return (reader for reader in node.readers() if reader.name and reader.name not in (*base, "command", "args"))


def _values(node: Node, depth: int) -> list[Any]:
    if _REACHES_OUT.search(node.name.lower()) or depth > MOST_DEPTH or any(each.undecided for each in audit(node)):
        return []
    if node.kind == "Attr":
        return _of_type(node.declared_type, node.name.lower())
    if node.kind == "block_attrs":
        return [{WORD: value} for value in _of_type(node.declared_type, node.name.lower())]
    # Even an empty block could turn on what its name stands for, or undo a default for the whole of it.
    inner = [{each.name: value} for each in _unset(node.child("nested"), {}) for value in _values(each, depth + 1)]
    for _ in node.labels:
        inner = [{WORD: block} for block in inner]
    return [[block] for block in inner] if node.kind in REPEATED else inner


def _of_type(type_: Type, name: str) -> list[Any]:
    match type_.kind:
        case "string":
            return [WORD]
        case "any":
            return [WORD, [WORD]]
        case "bool":
            return [True, False] if _HARMLESS_BOOL.fullmatch(name) else []
        case "number":
            return _NUMBERS if _HARMLESS_NUMBER.fullmatch(name) else []
        case "list" | "set" if items := _of_type(type_.element, name):
            return [*([item] for item in items), []]
        case "map":
            return [{WORD: value} for value in _of_type(type_.element, name)]
    return []
