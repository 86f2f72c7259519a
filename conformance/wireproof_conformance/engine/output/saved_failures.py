"""Saves a failure with a copy of its inputs, from which the secrets are taken out."""

import base64
import contextlib
import hashlib
import json
import re
import sys
from functools import cached_property
from pathlib import Path

from wireproof_conformance.engine.authoring.suite import Suite
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Use, given_flags
from wireproof_conformance.engine.options.input_files import input_files
from wireproof_conformance.engine.options.secrets import with_stand_ins
from wireproof_conformance.engine.output.seal import locked, seal
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import dump_documents, parse_documents
from wireproof_protos.plumbing.masking import Masker
from wireproof_reports.model import Result
from wireproof_reports.saved_failure import SavedFailure, SavedFile

MAX_INPUT_BYTES = 4 * 1024 * 1024
"""A larger file or folder is saved by its name alone."""

_NOTHING_SECRET = Masker()


class Snapshot:
    """The options and files of a run, taken at its start, since someone may edit them while the checks run."""

    def __init__(self, suite: Suite, as_given: CheckOptions, in_effect: CheckOptions, masker: Masker) -> None:
        self._suite = suite
        self._masker = masker
        self._folder = Path.cwd()
        # The data is that in effect, so that the samples behind --reference can go to another target.
        self._options = {
            flag: flag.dump(source)
            for source, data in ((as_given, False), (in_effect, True))
            for flag in given_flags(source)
            if flag.use is not Use.GATE and suite.is_data(flag) == data
        }
        self._contents: dict[Path, dict[Path, bytes]] = {}
        for path, files in input_files(in_effect).items():
            with contextlib.suppress(OSError):
                copied = files and path.suffix.lower() not in suite.never_copied
                if copied and sum(file.stat().st_size for file in files) <= MAX_INPUT_BYTES:
                    self._contents[path] = {file: file.read_bytes() for file in files}

    def with_failure(self, result: Result, seen_during: str) -> SavedFailure:
        options = {
            flag.name: (_NOTHING_SECRET if flag.path else self._masker).data(value, whole=True)
            for flag, value in self._options.items()
        }
        whole = {flag.name: value for flag, value in self._options.items() if value != options[flag.name]}
        return SavedFailure(
            suite=self._suite.name,
            result=result,
            seen_during=seen_during,
            options=options,
            locked_options=locked(json.dumps(whole).encode()) if whole else "",
            inputs=self._inputs,
            folder=_spelt(self._folder),
        )

    @cached_property
    def _inputs(self) -> dict[str, SavedFile | dict[str, SavedFile]]:
        inputs: dict[str, SavedFile | dict[str, SavedFile]] = {}
        for path, contents in self._contents.items():
            copies = {
                _spelt(file.relative_to(path)): copy
                for file, content in contents.items()
                if (copy := _copy(file, content, self._masker, kubernetes=self._suite.reads_manifests))
            }
            if len(copies) == len(contents):
                inputs[_spelt(path)] = copies.get(".", copies)
        return inputs


def _spelt(path: Path) -> str:
    """A path can hold bytes that are no text."""
    return _NOTHING_SECRET.text(str(path), sys.maxsize)


def _copy(file: Path, content: bytes, masker: Masker, *, kubernetes: bool) -> SavedFile | None:
    """None for a file with a secret that cannot be taken out."""
    text = content.decode(errors="replace")
    clean = masker.text(text, sys.maxsize) == text
    try:
        documents = [document.data for document in parse_documents(content, file, kubernetes=kubernetes)]
    except InputError:
        return SavedFile(content=base64.b64encode(content).decode(), encoding="base64") if clean else None
    masked = with_stand_ins(masker, documents)
    if masked != documents:
        return SavedFile(content=dump_documents(masked), masked=True, seal=seal(content))
    return SavedFile(content=text if clean and text.encode() == content else dump_documents(documents))


def file_name(result: Result) -> str:
    """Names of cases that differ only in their punctuation or far down still get files of their own."""
    name = re.sub(r"[^\w.@+-]", "-", result.key.replace("/", "+"), flags=re.ASCII)[:100]
    exact = name.replace("+", "/") == result.key
    return f"{name}.json" if exact else f"{name}-{hashlib.sha256(result.key.encode()).hexdigest()[:6]}.json"


def sealed_content(saved: SavedFailure) -> bytes:
    return saved.model_dump_json(exclude={"seal"}, exclude_defaults=True).encode()


def sealed_text(saved: SavedFailure) -> str:
    sealed = saved.model_copy(update={"seal": seal(sealed_content(saved))})
    return sealed.model_dump_json(by_alias=True, indent=2) + "\n"
