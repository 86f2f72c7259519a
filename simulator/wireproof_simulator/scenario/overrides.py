"""`--set key.path=value`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import Document, parse_documents
from wireproof_protos.plumbing.validation import Keys, key_path


@dataclass(frozen=True)
class _Overridden(Document):
    """Blames `--set`, and not a line of the file, for a value that came from it."""

    paths: Sequence[Keys] = ()
    original: Any = None

    def error(self, keys: Sequence[str | int], problem: str) -> InputError:
        keys = list(keys)
        for path in self.paths:
            within = keys[: len(path)] == path
            if within or (path[: len(keys)] == keys and not _has(self.original, keys)):
                return InputError(f"--set {key_path(keys if within else path)}: {problem}")
        return super().error(keys, problem)


def override(document: Document, assignments: Sequence[str]) -> Document:
    data, paths = document.data, []
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        if not equals or not re.fullmatch(r"[\w-]+(\.[\w-]+|\[\d+\]){0,10}", path.strip(), re.ASCII):
            raise InputError(f"--set {assignment}: expected key.path=value, as in --set prophet.shards=1000.")
        keys: Keys = [int(key) if key.isdecimal() else key for key in re.findall(r"[\w-]+", path)]
        values = parse_documents(text.encode(errors="surrogateescape"), Path(f"--set {path}"))
        try:
            data = _with(data, keys, values[0].data if values else None)
        except LookupError as error:
            raise InputError(f"--set {path}: {error.args[0]}") from None
        paths.append(keys)
    return _Overridden(document.path, data, document.node, paths, document.data)


def _with(data: Any, keys: Keys, value: Any) -> Any:
    """A copy, since aliases may share what is replaced. Nothing as the value removes the key."""
    if not keys:
        return value
    key, *rest = keys
    if isinstance(key, int):
        if not isinstance(data, list) or key >= len(data):
            raise LookupError(f"there is no entry {key}. Entries are numbered from 0.")
        changed = _with(data[key], rest, value)
        return [*data[:key], *([] if changed is None else [changed]), *data[key + 1 :]]
    if not isinstance(data, dict | None):
        raise LookupError(f"there is no mapping to put {key} in.")
    mapping = dict(data or {})
    mapping[key] = _with(mapping.get(key), rest, value)
    if mapping[key] is None:
        del mapping[key]
    return mapping


def _has(data: Any, keys: Keys) -> bool:
    try:
        for key in keys:
            data = data[key]
    except (LookupError, TypeError):
        return False
    return True
