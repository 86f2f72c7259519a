"""The file that {settings} in --exec names. Rewriting it lets one run see a target under several settings."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from wireproof_protos.coala.settings import Settings
from wireproof_protos.plumbing.documents import dump_documents, read_document

PLACEHOLDER = "{settings}"

Flat = Mapping[str, Any]
"""Settings by dotted key, such as server.rounds."""


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


def read_tree(path: Path, note: Callable[[str], None]) -> dict[str, Any]:
    """As the user wrote it, with the keys that only the target reads."""
    document = read_document(path)
    known, added = Settings.split(document.data)
    dataclasses.replace(document, data=known).parse(Settings)
    if added:
        note(f"These keys of {path.name} are not upstream's, and are taken to change nothing: {', '.join(added)}.")
    return dict(document.data)


def changed(tree: Mapping[str, Any], changes: Flat) -> dict[str, Any]:
    result = copy.deepcopy(dict(tree))
    for key, value in changes.items():
        *sections, name = key.split(".")
        section = result
        for inner in sections:
            section = section.setdefault(inner, {})
        section[name] = value
    return result


def in_effect(tree: Mapping[str, Any]) -> dict[str, Any]:
    """With upstream's default for whatever the tree leaves out."""
    return flatten(Settings.model_validate(Settings.split(tree)[0]).model_dump())


def write_tree(path: Path, tree: Mapping[str, Any]) -> None:
    path.write_text(dump_documents([dict(tree)]), encoding="utf-8")
