"""Saves a failure with a copy of its inputs, from which the secrets are taken out."""

import base64
import hashlib
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from wireproof_conformance.engine.option_table import Flag, files_at, flags_of, given_flags, named_paths
from wireproof_conformance.engine.options import CheckOptions
from wireproof_conformance.engine.seal import seal
from wireproof_conformance.engine.secrets import with_stand_ins
from wireproof_conformance.engine.suite import Suite
from wireproof_protos.documents import dump_documents, parse_documents
from wireproof_protos.errors import InputError
from wireproof_protos.plain import Masker
from wireproof_reports.files import write_atomically
from wireproof_reports.model import Result
from wireproof_reports.saved_failure import SavedFailure, SavedFile

MAX_INPUT_BYTES = 4 * 1024 * 1024
"""A larger file or folder is saved by its name alone."""

NOT_SAVED = ("only", "skip", "level", "require-complete", "baseline", "update-baseline", "out")
_DATA = ("seed", "timeout", "wait")
_REACHING = re.compile("COMMAND|CMD|ADDR|HOST|IMAGE|URL|FLAG|^$")


def is_data(suite: Suite, flag: Flag) -> bool:
    """Whether it only says what to send. The others choose what is started or reached, or what may be done to it."""
    if flag.name in flags_of(CheckOptions):
        return flag.name in _DATA
    return flag.name not in suite.reaching and not (flag.kind is str and _REACHING.search(flag.metavar))


def saved_setting(
    suite: Suite, as_given: CheckOptions, in_effect: CheckOptions, masker: Masker
) -> Callable[..., SavedFailure]:
    """All of a saved failure but its result.

    The data is that `in_effect`, so that the samples behind --reference can go to another target.
    """
    options: dict[str, JsonValue] = {}
    for source, data in ((as_given, False), (in_effect, True)):
        for flag in given_flags(source):
            if flag.name not in NOT_SAVED and is_data(suite, flag) == data:
                value = flag.dump(source)
                options[flag.name] = value if flag.names_paths else masker.data(value, whole=True)
    copies = {str(path): _copy(path, masker) for path in named_paths(in_effect)}
    inputs = {path: copy for path, copy in copies.items() if copy}
    return partial(SavedFailure, suite=suite.name, options=options, inputs=inputs, folder=str(Path.cwd()))


def _copy(path: Path, masker: Masker) -> SavedFile | dict[str, SavedFile] | None:
    try:
        files = files_at(path)
        if not files or sum(file.stat().st_size for file in files) > MAX_INPUT_BYTES:
            return None
        copies = {str(file.relative_to(path)): _copy_file(file, masker) for file in files}
    except OSError:
        return None
    whole = {name: copy for name, copy in copies.items() if copy}
    return None if len(whole) < len(copies) else whole if path.is_dir() else whole["."]


def _copy_file(file: Path, masker: Masker) -> SavedFile | None:
    content = file.read_bytes()
    text = content.decode(errors="replace")
    clean = masker.text(text, sys.maxsize) == text
    try:
        documents = [document.data for document in parse_documents(content, file, repeated_keys=True)]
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


def save_failure(saved: SavedFailure, path: Path) -> None:
    sealed = saved.model_copy(update={"seal": seal(sealed_content(saved))})
    write_atomically(path, sealed.model_dump_json(by_alias=True, indent=2) + "\n")
