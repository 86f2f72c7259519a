"""Turns files and folders into cases: each one XR with one Composition, and the options that name their files."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from wireproof_conformance.composition.inputs import selection
from wireproof_conformance.composition.inputs.companions import Companions, files_of
from wireproof_conformance.composition.inputs.manifests import (
    SUFFIXES,
    name_of,
    of_kind,
    read,
)
from wireproof_conformance.composition.inputs.repository import Repository
from wireproof_conformance.composition.options import CompositionOptions
from wireproof_conformance.composition.samples import shipped
from wireproof_conformance.engine import FoundCases, Use
from wireproof_conformance.engine.options.declaration import given_flags
from wireproof_conformance.engine.running.project_file import MOST_CASES
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import Document
from wireproof_reference.crossplane.objects import group_and_kind
from wireproof_reports.summary import some

_OF_A_CASE = ("only", "skip", "update-expected")


@dataclass(frozen=True)
class Pair:
    name: str
    xr: Document
    composition: Document
    xrd: Document | None


class Pairing:
    def __init__(self, options: CompositionOptions) -> None:
        self.repository = repository = Repository(options)
        self._options = options
        self.pairs: list[Pair] = []
        self.refused = {self._file_name(path): error for path, error in repository.broken()}
        self.uncomposed: list[Document] = []
        for xr in repository.examples:
            try:
                self.pairs += self._pairs(xr)
            except InputError as error:
                self.refused[self._name(xr)] = error
        if twice := [name for name, count in Counter(pair.name for pair in self.pairs).items() if count > 1]:
            first, second, *_ = (pair.xr for pair in self.pairs if pair.name == twice[0])
            self.refused[twice[0]] = second.error(
                ["metadata"], f"a second XR that is the case {twice[0]}, as in {first.path}."
            )
        if not (self.pairs or self.refused):
            raise self._nothing_found()
        if len(self.pairs) > MOST_CASES:
            raise InputError(
                f"{len(self.pairs):,} cases are more than the limit of {MOST_CASES:,}. Name fewer folders."
            )

    def _pairs(self, xr: Document) -> list[Pair]:
        options, repository = self._options, self.repository
        xrd = selection.definition_for(xr, repository.definitions_for(xr))
        if options.xrd and options.xr and not xrd:
            raise InputError(f"{options.xrd}: it does not define {xr.data['apiVersion']} {xr.data['kind']}.")
        if not (candidates := selection.compatible(xr, xrd, repository.compositions)):
            self.uncomposed.append(xr)
            return []
        insisted = options.xr and (options.composition or options.composition_name) and len(candidates) == 1
        chosen = candidates if insisted else selection.selected(xr, xrd, candidates)
        return [Pair(self._name(xr) + (f"+{name_of(each)}" if chosen[1:] else ""), xr, each, xrd) for each in chosen]

    def name_within_file(self, xr: Document) -> str | None:
        """None for the only XR of its file."""
        others = [each for each in read(xr.path).documents if group_and_kind(each.data) in self.repository.kinds]
        taken = {spelling for each in others if each is not xr for spelling in selection.spellings(each)}
        return next((name for name in selection.spellings(xr) if name not in taken), name_of(xr)) if taken else None

    def _name(self, xr: Document) -> str:
        return "/".join(filter(None, (self._file_name(xr.path), self.name_within_file(xr))))

    def _file_name(self, path: Path) -> str:
        """It does not depend on what else was found, so a new file renames no entry of the baseline."""
        whole, roots = Path(os.path.abspath(path)), [Path(os.path.abspath(root)) for root in self.repository.roots]  # noqa: PTH100
        bases = (Path.cwd(), *(root for root in roots if root != whole), whole.parent)
        relative = next(whole.relative_to(base) for base in bases if whole.is_relative_to(base))
        return os.fsencode(relative.with_suffix("")).decode(errors="backslashreplace")

    def _nothing_found(self) -> InputError:
        options, repository = self._options, self.repository
        where = str(options.xr or " and ".join(map(str, repository.roots)))
        if not repository.compositions:
            return InputError(f"there is no Composition in {' or '.join(map(str, repository.roots))}. Check the path.")
        kinds = " or ".join(sorted({"/".join(selection.composed_kind(each)) for each in repository.compositions}))
        named = f" named {options.xr_name}" if options.xr_name else ""
        claim = "" if repository.definitions else " A claim needs its XRD."
        return InputError(
            f"there is no XR{named} of kind {kinds} in {where}. Add an example, or name it with --xr.{claim}"
        )


def find_cases(options: CompositionOptions) -> FoundCases:
    if options.reference and not (options.paths or options.xr or options.composition):
        options = shipped(options)
    pairing = Pairing(options)
    cases: dict[str, Any] = {pair.name: _options_of(pair, pairing, options) for pair in pairing.pairs}
    return FoundCases(dict(sorted((cases | pairing.refused).items())), list(_notes(pairing)))


def only_case(options: CompositionOptions) -> CompositionOptions:
    """Under pytest, options have not been through `find_cases` yet."""
    if options.xr and options.composition and not options.paths:
        return options
    cases = find_cases(options).cases
    chosen = [cases[name] for name in cases if any(fnmatchcase(name, glob) for glob in options.case or ["*"])]
    if len(chosen) != 1:
        raise InputError(f"here only one case can run. Choose it with --case, from {some(list(cases))}.")
    if isinstance(chosen[0], InputError):
        raise chosen[0]
    assert isinstance(chosen[0], CompositionOptions)
    return chosen[0]


def _notes(pairing: Pairing) -> Iterator[str]:
    repository, used = pairing.repository, [pair.composition for pair in pairing.pairs]
    unused = [name_of(each) for each in repository.compositions if not any(each is other for other in used)]
    passed_over = {
        "No example XR uses these Compositions, so they were not checked": unused if repository.roots else [],
        "No Composition was found for the XRs in": [str(each.path) for each in pairing.uncomposed],
        "These files cannot be read": [
            str(path) for path in repository.unreadable.keys() - dict(repository.broken()).keys()
        ],
        "These have a kind or a group that may be misspelt": [str(each.path) for each in repository.strays()],
        "These belong to a chart or a test tool, and were passed over": list(map(str, repository.templates)),
    }
    return (f"{why}: {some(sorted(set(names)))}." for why, names in passed_over.items() if names)


def _options_of(pair: Pair, pairing: Pairing, options: CompositionOptions) -> CompositionOptions:
    xr, composition = pair.xr, pair.composition
    companions = Companions(pairing.repository, xr, composition)
    alike = (p.xr for p in pairing.pairs if p.composition is composition and p.xr.path.parent == xr.path.parent)
    shares_its_file = len(of_kind(read(composition.path).documents, "Composition")) > 1
    own: dict[str, Any] = {
        "xr": xr.path,
        "xr_name": pairing.name_within_file(xr),
        "composition": composition.path,
        "composition_name": shares_its_file and name_of(composition),
        "xrd": pair.xrd and pair.xrd.path,
        "crds": companions.definitions(options.crds or (), pair.xrd),
        "observed_resources": options.observed_resources or companions.observed(),
        "required_resources": list(dict.fromkeys([*(options.required_resources or ()), *companions.required()])),
        "required_schemas": options.required_schemas or companions.schemas(),
        "function_credentials": options.function_credentials or companions.secrets("credentials", "function-cred"),
        "connection_details": options.connection_details or companions.secrets("connection"),
        "neighbours": options.neighbours or files_of(each for each in alike if each.path != xr.path),
        "functions": options.functions or companions.functions(),
        "expect": options.expect and _expected(pair, pairing.pairs, options),
    }
    own = {field: value or None for field, value in own.items()}
    # What concerns the whole run is no part of a case.
    own |= {f.field: f.default for f in given_flags(options) if f.use is Use.GATE and f.name not in _OF_A_CASE}
    return dataclasses.replace(options, paths=None, exclude=None, **own)


def _expected(pair: Pair, pairs: Sequence[Pair], options: CompositionOptions) -> Path:
    """The case's own file, or a folder whose files are all for the only case."""
    assert options.expect
    place = options.expect
    if not (place.exists() or options.update_expected or place.suffix.lower() in SUFFIXES):
        raise InputError(f"--expect: there is no folder {place}. Add --update-expected to write it.")
    if place.is_dir() or not (place.exists() or place.suffix.lower() in SUFFIXES):
        own = place / f"{pair.name}.yaml"
        by_hand = not pairs[1:] and not own.exists() and not options.update_expected
        return place if by_hand else own
    if len(pairs) > 1 and len(options.chosen_cases) != 1:
        raise InputError(
            f"--expect {place} is one file, but there are {len(pairs)} cases. Name a folder, or one --case."
        )
    return place
