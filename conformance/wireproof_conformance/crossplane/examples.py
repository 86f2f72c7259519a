"""Turns an example folder, as it is kept for `crossplane render`, into the options of a case."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import read_documents
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import text

# Any object can be observed or required, so only a file's name tells what it is for.
_BY_NAME = {
    "observed-resources": ("observed",),
    "required-resources": ("required", "extra", "environment"),
    "function-credentials": ("credentials", "function-credentials"),
    "connection-details": ("connection",),
}
_OPERATIONS = ("Operation", "CronOperation", "WatchOperation")
_DEFINITION = "CompositeResourceDefinition"


@dataclass(frozen=True)
class _File:
    path: Path
    objects: list[Object]

    def of_kind(self, *kinds: str) -> list[Object]:
        return [body for body in self.objects if text(body, "kind") in kinds]


def options_at(match: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """`match` is a folder, or a Composition, an XR or an Operation in one. What is `given` is not looked for."""
    folder = match if match.is_dir() else match.parent
    entries = sorted(entry for entry in folder.iterdir() if _is_yaml(entry) or entry.is_dir())
    files = []
    for entry in filter(Path.is_file, entries):
        # A folder may hold templates that are no YAML until they are rendered.
        with contextlib.suppress(InputError):
            files.append(_read(entry))
    chosen = (
        _only([f for f in files if f.of_kind("Composition", *_OPERATIONS)], "composition", folder)
        if match.is_dir() and not given.get("composition")
        else None
    )
    start = chosen or (None if match.is_dir() else _read(match))

    found: dict[str, Any]
    if start and start.of_kind(*_OPERATIONS):
        found = {"operation": start.path}
    else:
        found = _composition_and_composite(start, files, given, folder)
    options: dict[str, Any] = {flag: str(path) for flag, path in found.items()}
    for flag, beginnings in _BY_NAME.items():
        # A folder with a Composition in it is an example of its own.
        named = [
            e
            for e in entries
            if e.name.lower().startswith(beginnings) and e not in found.values() and not _is_example(e)
        ]
        if named and ("operation" not in found or flag in ("required-resources", "function-credentials")):
            options[flag] = list(map(str, named))
    if (folder / "schemas").is_dir():
        options["required-schemas"] = str(folder / "schemas")
    return options


def _composition_and_composite(
    start: _File | None, files: list[_File], given: Mapping[str, Any], folder: Path
) -> dict[str, Path]:
    definitions = [file for file in files if file.of_kind(_DEFINITION)]
    if isinstance(named := given.get("xrd"), str):
        definitions = [_read(Path(named))]

    def belongs(composition: _File, composite: _File) -> bool:
        return any(_composes(c, x, definitions) for c in composition.of_kind("Composition") for x in composite.objects)

    def pick(flag: str, candidates: list[_File]) -> _File:
        return _read(Path(str(given[flag]))) if given.get(flag) else _only(candidates, flag, folder)

    if start and not start.of_kind("Composition"):
        composite = start
        composition = pick("composition", [file for file in files if belongs(file, start)])
    else:
        composition = start or pick("composition", [])
        composite = pick("xr", [file for file in files if belongs(composition, file)])
    found = {"composition": composition.path, "xr": composite.path}
    kinds = {text(body, "kind") for body in composite.objects}
    defining = [f for f in definitions if any(kinds & set(_kinds_defined(d)) for d in f.of_kind(_DEFINITION))]
    return found | ({"xrd": defining[0].path} if defining else {})


def _composes(composition: Object, body: Object, definitions: list[_File]) -> bool:
    wanted = text(composition, "spec", "compositeTypeRef", "kind")
    pairs = [_kinds_defined(each) for file in definitions for each in file.of_kind(_DEFINITION)]
    return bool(kind := text(body, "kind")) and (kind == wanted or (wanted, kind) in pairs)


def _kinds_defined(definition: Object) -> tuple[str, str]:
    """Of the XR and of its claim."""
    return text(definition, "spec", "names", "kind"), text(definition, "spec", "claimNames", "kind")


def _only(candidates: list[_File], flag: str, folder: Path) -> _File:
    what = "XR of the Composition's kind" if flag == "xr" else "fitting Composition"
    if not candidates:
        # If the one that was meant is broken, that is the cause.
        for entry in sorted(folder.glob(f"{flag}*")):
            if _is_yaml(entry):
                _read(entry)
        raise InputError(
            f"{folder} holds no {what}. Add it, name it with `{flag}:`, or leave this out with `exclude:`."
        )
    usual = [file for file in candidates if file.path.stem == flag]
    if len(candidates) > 1 and len(usual) != 1:
        names = " and ".join(file.path.name for file in candidates)
        raise InputError(
            f"{folder} holds more than one {what}: {names}. Let the glob match them, or choose with `{flag}:`."
        )
    return (usual or candidates)[0]


def _read(path: Path) -> _File:
    return _File(path, [d.data for d in read_documents(path, kubernetes=True) if isinstance(d.data, dict)])


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json") and path.is_file()


def _is_example(path: Path) -> bool:
    return path.is_dir() and any(path.glob("composition*"))
