"""Sorts what the options' files and folders hold: XRDs, Compositions, examples, and what goes with them."""

import difflib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from wireproof_conformance.composition.inputs import selection
from wireproof_conformance.composition.inputs.manifests import File, documents_in, name_of, of_kind, paths_in, read
from wireproof_conformance.composition.options import CompositionOptions
from wireproof_conformance.engine import CheckOptions
from wireproof_protos.crossplane import RESOURCE_NAME_ANNOTATION
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing.documents import Document
from wireproof_reference.crossplane.apiserver.kinds import CRD, XRD, kinds_defined
from wireproof_reference.crossplane.apiserver.refusals import leaves
from wireproof_reference.crossplane.objects import dig, group_and_kind, text

# What kuttl and Chainsaw compare with, what render printed, and what a function is given besides its XR.
_NO_EXAMPLE = re.compile(r"(\d+-)?(assert|errors$|expected|golden|rendered|observed|required|extra-?resources)", re.I)
_FOR_A_CASE = re.compile(r"observed|required|extra|environment|credentials|connection", re.I)
_NEARLY = 0.96
_ASSERTION = re.compile(r"(\d+-)?assert.*|chainsaw-test")
_BINDING = re.compile(r"\(.*\$\w+.*\)")


class Repository:
    def __init__(self, options: CompositionOptions) -> None:
        self._options = options
        self.roots = options.paths or ([] if options.xr and options.composition else [Path()])
        self.unreadable: dict[Path, InputError] = {}
        self.templates: list[Path] = []
        """Files that a test tool or Helm still has to make whole."""
        self.files = list(self._files())
        self.documents = [each for file in self.files if not file.holds_only_crds for each in file.documents]
        own = documents_in([options.xr, options.composition])
        self.definitions = self._given(options.xrd, XRD) or of_kind([*own, *self.documents], XRD)
        self.compositions = self._given(options.composition, "Composition") or of_kind(self.documents, "Composition")
        if name := options.composition_name:
            known = list(map(name_of, self.compositions))
            self.compositions = [each for each in self.compositions if name_of(each) == name]
            if not self.compositions:
                raise InputError(f"--composition-name: there is no Composition {name}.{suggestion(name, known)}")
        self.kinds = {kind for each in self.definitions for kind in kinds_defined(each.data)}
        self.kinds |= set(map(selection.composed_kind, self.compositions))
        self.examples = list(self._examples())

    @property
    def definition_files(self) -> list[File]:
        return [f for f in self.files if f.holds_only_crds or of_kind(f.documents, CRD) or of_kind(f.documents, XRD)]

    def definitions_for(self, xr: Document) -> list[Document]:
        """Folders that each hold an XR with its Composition are separate examples, which share no XRD."""
        kind = group_and_kind(xr.data)
        composing = {each.path.parent for each in self.compositions if selection.composed_kind(each) == kind}
        separate = composing & {each.path.parent for each in self.examples}
        if self._options.xrd or xr.path.parent not in separate:
            return self.definitions
        return [each for each in self.definitions if each.path.parent not in separate - set(xr.path.parents)]

    def broken(self) -> Iterator[tuple[Path, InputError]]:
        """The unreadable files that were meant to take part."""
        ours = "|".join(map(re.escape, ("Composition", XRD, *(kind for _, kind in self.kinds))))
        for path, error in self.unreadable.items():
            try:
                meant = re.search(rf"kind\W+({ours})\b".encode(), read(path).content) is not None
            except InputError:
                meant = True
            if meant or path in self.roots or _FOR_A_CASE.match(path.name):
                yield path, error

    def strays(self) -> Iterator[Document]:
        """Objects that are nearly of a kind that is composed here."""
        known = ["/".join(kind) for kind in self.kinds]
        for document in self.documents:
            kind = group_and_kind(document.data)
            if kind not in self.kinds and difflib.get_close_matches("/".join(kind), known, 1, _NEARLY):
                yield document

    def _files(self) -> Iterator[File]:
        written = [path.resolve() for path in (self._options.expect, self._options.out) if path]
        for root in self.roots:
            if not root.exists():
                read(root)
        excluded = [str(CheckOptions.out), *(self._options.exclude or ())]
        for path in paths_in(self.roots, excluded):
            if any(path.resolve().is_relative_to(each) and each not in self._places for each in written):
                continue
            try:
                if (file := read(path)).holds_only_crds or file.documents:
                    yield file
            except InputError as error:
                # A chart's templates are no YAML until Helm has run.
                if path not in self.roots and any((folder / "Chart.yaml").exists() for folder in path.parents):
                    self.templates.append(path)
                else:
                    self.unreadable[path] = error

    @cached_property
    def _places(self) -> set[Path]:
        """The roots, and the folders around them. Reports may be written there too."""
        return {place for root in self.roots for place in (root.resolve(), *root.resolve().parents)}

    def _given(self, path: Path | None, kind: str) -> list[Document]:
        documents = documents_in([path])
        if path and not of_kind(documents, kind):
            found = ", ".join(each.data["kind"] for each in documents) or "no object"
            raise InputError(f"{path}: expected kind {kind}, found {found}.")
        return of_kind(documents, kind)

    def _examples(self) -> Iterator[Document]:
        options = self._options
        candidates = documents_in([options.xr]) if options.xr else self.documents
        given = (*(options.update or ()), *(options.observed_resources or ()), *(options.required_resources or ()))
        for_others = {path.resolve() for path in paths_in(given)}
        for document in candidates:
            named = not options.xr_name or options.xr_name in selection.spellings(document)
            meant = named and group_and_kind(document.data) in self.kinds
            if meant and (options.xr or (document.path.resolve() not in for_others and self._is_example(document))):
                yield document

    def _is_example(self, document: Document) -> bool:
        body, path = document.data, document.path
        if text(body, "metadata", "annotations", RESOURCE_NAME_ANNOTATION) or ("status" in body and "spec" not in body):
            return False
        if path in self.roots:
            return True
        within = next(path.relative_to(root) for root in self.roots if path.is_relative_to(root))
        if any(
            _NO_EXAMPLE.match(part) for part in (within.stem, *within.parent.parts[-1:])
        ) and not self._is_folder_of_examples(path):
            return False
        filled_in_later = any(isinstance(value, str) and _BINDING.fullmatch(value) for _, value in leaves(body))
        if filled_in_later or path.parent in self._test_folders:
            self.templates.append(path)
            return False
        return path.resolve() not in self._patches

    def _is_folder_of_examples(self, path: Path) -> bool:
        """Such as the example of how required resources are used."""
        beside = any(each.path.parent == path.parent for each in self.compositions)
        return beside and not _NO_EXAMPLE.match(path.stem)

    @cached_property
    def _test_folders(self) -> set[Path]:
        """The steps of a kuttl or Chainsaw test are patches and templates, which only that tool makes whole."""
        return {file.path.parent for file in self.files if _ASSERTION.fullmatch(file.path.stem)} - set(self.roots)

    @cached_property
    def _patches(self) -> set[Path]:
        """Kustomize's, which are only parts of an XR."""
        return {
            (each.path.parent / value).resolve()
            for each in self.documents
            if each.data["kind"] in ("Kustomization", "Component")
            for member in ("patches", "patchesStrategicMerge")
            for keys, value in leaves(dig(each.data, member))
            if isinstance(value, str) and "\n" not in value and (len(keys) == 1 or keys[-1:] == ("path",))
        }
