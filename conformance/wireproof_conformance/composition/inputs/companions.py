"""The files of a repository that go with one XR and its Composition."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from wireproof_conformance.composition.inputs.manifests import name_of, nearest_by_name, of_kind, paths_in, read
from wireproof_conformance.composition.inputs.repository import Repository
from wireproof_protos.crossplane import RESOURCE_NAME_ANNOTATION
from wireproof_protos.plumbing.documents import Document
from wireproof_reference.crossplane.apiserver.kinds import CRD, XRD, kinds_defined
from wireproof_reference.crossplane.apiserver.refusals import leaves
from wireproof_reference.crossplane.objects import group_and_kind, text


class Companions:
    def __init__(self, repository: Repository, xr: Document, composition: Document) -> None:
        self._repository = repository
        self._xr = xr
        self._folders = {xr.path.parent, composition.path.parent}
        self._words = set(re.findall(r"[\w.-]+", " ".join(str(value) for _, value in leaves(composition.data))))

    def observed(self) -> list[Path]:
        """Not in a folder with XRs of several kinds, where nothing says whose they are."""
        kinds = {each.data["kind"] for each in self._repository.examples if each.path.parent in self._folders}
        return [] if len(kinds) > 1 else files_of(self._filed_under("observed"))

    def required(self) -> list[Path]:
        beside = (each for each in self._repository.documents if each.path.parent in self._folders)
        documents = [
            *self._filed_under("required", "extra", "environment"),
            *self._nearest("EnvironmentConfig"),
            *self._mentioned(each for each in beside if each.data["kind"] in self._words),
            *self._mentioned(self._nearest("Secret")),
        ]
        return files_of(each for each in documents if _stands_alone(each) and each.path != self._xr.path)

    def secrets(self, *beginnings: str) -> list[Path]:
        return files_of(of_kind(self._filed_under(*beginnings), "Secret"))

    def functions(self) -> list[Path]:
        return files_of(self._mentioned(self._nearest("Function")))

    def schemas(self) -> Path | None:
        for folder in sorted(each / "schemas" for each in self._folders):
            if any(b"x-kubernetes-group-version-kind" in read(path).content for path in folder.rglob("*.json")):
                return folder
        return None

    def definitions(self, given: Sequence[Path], xrd: Document | None) -> list[Path]:
        """Of other kinds than the XR's. A folder stands for its files if they are all that it holds."""
        candidates = [*paths_in(given), *(file.path for file in self._repository.definition_files)]
        paths = [path for path in candidates if self._defines_others(path) and not (xrd and path == xrd.path)]
        counts = Counter(path.parent for path in set(paths))
        whole = {folder for folder, count in counts.items() if count > 1 and count == len(paths_in([folder]))}
        return list(dict.fromkeys(path.parent if path.parent in whole else path for path in paths))

    def _defines_others(self, path: Path) -> bool:
        if (file := read(path)).holds_only_crds:
            return True
        definitions = [*of_kind(file.documents, CRD), *of_kind(file.documents, XRD)]
        return any(group_and_kind(self._xr.data) not in kinds_defined(each.data) for each in definitions)

    def _filed_under(self, *beginnings: str) -> list[Document]:
        """In a file or a folder of such a name. A folder with a Composition is an example of its own."""
        examples = {each.path.parent for each in self._repository.compositions}
        return [
            document
            for document in self._repository.documents
            for entry in (document.path, document.path.parent)
            if entry.parent in self._folders and entry.name.lower().startswith(beginnings) and entry not in examples
        ]

    def _nearest(self, kind: str) -> Iterable[Document]:
        return nearest_by_name(of_kind(self._repository.documents, kind), self._xr.path)

    def _mentioned(self, documents: Iterable[Document]) -> list[Document]:
        return [each for each in documents if name_of(each) in self._words]


def files_of(documents: Iterable[Document]) -> list[Path]:
    return list(dict.fromkeys(each.path for each in documents))


def _stands_alone(document: Document) -> bool:
    composed = text(document.data, "metadata", "annotations", RESOURCE_NAME_ANNOTATION)
    return not composed and document.data["kind"] not in ("Composition", "Function")
