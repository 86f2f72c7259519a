"""Finds and reads the Kubernetes objects in files and folders."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path

from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing.documents import MAX_FILE_BYTES, Document, parse_documents
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.kinds import CRD, XRD, kinds_defined
from wireproof_reference.crossplane.objects import group_and_kind, text

SUFFIXES = (".yaml", ".yml", ".json")
_NOT_THE_USERS = ("node_modules", "vendor", "site-packages")
_KIND = re.compile(rb"""^kind:[ \t]*["']?(\w+)""", re.MULTILINE)


@dataclass(frozen=True)
class File:
    path: Path
    content: bytes

    @cached_property
    def kinds(self) -> set[str]:
        """At a glance. Providers bring a thousand CRDs, of which a Composition needs a few parsed."""
        return {kind.decode() for kind in _KIND.findall(self.content)}

    @property
    def holds_only_crds(self) -> bool:
        return self.kinds == {CRD}

    @cached_property
    def documents(self) -> list[Document]:
        """Its objects. A List, as kubectl prints it, is unpacked. Raises InputError."""
        if len(self.content) > MAX_FILE_BYTES:
            raise InputError(f"{self.path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
        found = []
        for document in parse_documents(self.content, self.path, kubernetes=True):
            listed = text(document.data, "kind").endswith("List") and isinstance(document.data.get("items"), list)
            found += [Document(self.path, item) for item in document.data["items"]] if listed else [document]
        return [each for each in found if text(each.data, "kind") and text(each.data, "apiVersion")]


def read(path: Path) -> File:
    """Once for all cases, also from a pipe."""
    try:
        status = path.stat()
        return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size) if path.is_file() else (status.st_ino,))
    except OSError as error:
        near = suggestion(str(path), map(str, path.parent.glob("*")))
        raise InputError(f"{path}: cannot read it: {error.strerror}.{near or ' Check the path.'}") from None


@lru_cache(maxsize=8192)
def _read(path: Path, version: tuple[int, ...]) -> File:
    with path.open("rb") as file:
        return File(path, file.read(MAX_FILE_BYTES + 1))


def paths_in(roots: Iterable[Path], exclude: Sequence[str] = ()) -> list[Path]:
    """In depth, but not in hidden folders or the code of others."""

    def wanted(path: Path, root: Path) -> bool:
        spellings = (str(path), str(path.relative_to(root)), path.name)
        return not any(fnmatchcase(each, str(Path(glob))) for glob in exclude for each in spellings)

    found: dict[Path, Path] = {}
    for root in roots:
        if not root.is_dir():
            found.setdefault(root.resolve(), root)
        for folder, folders, names in os.walk(root):
            here = Path(folder)
            folders[:] = sorted(
                name
                for name in folders
                if not name.startswith(".") and name not in _NOT_THE_USERS and wanted(here / name, root)
            )
            for path in (here / name for name in sorted(names) if not name.startswith(".")):
                if path.suffix.lower() in SUFFIXES and path.is_file() and wanted(path, root):
                    found.setdefault(path.resolve(), path)
    return list(found.values())


def documents_in(roots: Iterable[Path | None]) -> list[Document]:
    return [document for path in paths_in(filter(None, roots)) for document in read(path).documents]


def of_kind(documents: Iterable[Document], kind: str) -> list[Document]:
    """Of Crossplane's or Kubernetes' own groups: others have a Function or a Composition too."""
    groups = ("apiextensions.crossplane.io", "pkg.crossplane.io", "apiextensions.k8s.io", "")
    return [each for each in documents if each.data["kind"] == kind and group_and_kind(each.data)[0] in groups]


def name_of(document: Document) -> str:
    return text(document.data, "metadata", "name")


def distance(path: Path, other: Path) -> tuple[int, int]:
    """Sorts the same file first, and then by how far up the common folder is."""
    path, other = path.absolute(), other.absolute()
    common = len(Path(os.path.commonpath([path, other])).parts)
    return len(path.parts) - common, len(other.parts) - common


def nearest_by_name(documents: Iterable[Document], place: Path) -> Iterator[Document]:
    """A cluster holds one object of a name, but a repository of examples holds many."""
    seen = set()
    for document in sorted(documents, key=lambda each: distance(place, each.path)):
        if (name := name_of(document)) not in seen:
            seen.add(name)
            yield document


class Definitions:
    """The CRDs and XRDs in some files."""

    def __init__(self, roots: Iterable[Path | None], place: Path) -> None:
        self._files = [read(path) for path in paths_in(filter(None, roots))]
        self._files.sort(key=lambda file: distance(place, file.path))

    def of(self, group: str, kind: str) -> Object | None:
        mention = re.compile(rb"kind\W+%b\b" % re.escape(kind.encode()))
        for file in self._files:
            if not file.holds_only_crds or (group.encode() in file.content and mention.search(file.content)):
                for document in (*of_kind(file.documents, CRD), *of_kind(file.documents, XRD)):
                    if (group, kind) in kinds_defined(document.data):
                        found: Object = document.data
                        return found
        return None
