"""Repeats one saved failure.

The file may come from anyone. Unless this user saved it or vouches for it, it decides only what is sent: never what is
started, where it connects, which local file is read, or whether a server may be changed.
"""

import base64
import contextlib
import dataclasses
import json
import os
import shlex
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wireproof_conformance.engine.authoring.suite import Suite
from wireproof_conformance.engine.judging.judge import NOT_TRIED, Observer
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Flag, Scope, Use, flags_of, given_flags
from wireproof_conformance.engine.options.secrets import hide_secrets
from wireproof_conformance.engine.output.saved_failures import sealed_content
from wireproof_conformance.engine.output.seal import is_sealed, unlocked
from wireproof_conformance.engine.running.one_target import check
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.masking import REDACTED, Masker
from wireproof_reports.model import Report, Result, Status
from wireproof_reports.saved_failure import SavedFailure, SavedFile
from wireproof_reports.summary import explanation

_TARGETS = ("address", "exec", "image", "reference")
_OUR_OWN = ("reference", "defect")


@dataclass(frozen=True)
class Replay:
    report: Report
    result: Result

    @property
    def still_failing(self) -> bool:
        return self.result.status is Status.FAILED


def replay(
    suite: Suite,
    saved: SavedFailure,
    given: CheckOptions,
    *,
    trust: bool = False,
    tell: Callable[[str], None] = lambda remark: None,
    observer: Observer | None = None,
) -> Replay:
    """`given` overrides the saved options. Raises InputError unless the requirement can be judged again."""
    requirement_id = saved.result.id
    ids = [requirement.id for requirement in suite.catalogue]
    if requirement_id not in ids:
        raise InputError(f"the {suite.name} suite no longer has the requirement {requirement_id}.")
    overrides = {flag.name: flag for flag in given_flags(given)}
    if stray := [name for name, flag in overrides.items() if flag.use is Use.GATE and name not in ("out", "deadline")]:
        raise InputError(f"--{stray[0]} belongs to `wireproof check`. A replay judges one requirement.")
    own = is_sealed(sealed_content(saved), saved.seal)
    if own and saved.locked_options:
        saved = saved.model_copy(update={"options": saved.options | json.loads(unlocked(saved.locked_options))})
    new_target = any(name in overrides for name in _TARGETS)
    # The saved command is relative to where it ran, and whatever the user adds is relative to here.
    home = Path(saved.folder) if own and Path(saved.folder).is_dir() else Path()
    counterexample = saved.result.failure.counterexample if saved.result.failure else None
    with tempfile.TemporaryDirectory(prefix="wireproof-") as scratch:
        unpacker = _Unpacker(suite, saved, Path(scratch), home, trusted=own or trust, tell=tell)
        values = unpacker.options(new_target=new_target, overridden=set(overrides))
        values |= {flag.field: _absolute(getattr(given, flag.field)) for flag in overrides.values()}
        values.setdefault("out", Path(scratch, "report"))
        options = suite.options(**values, only=[id_ for id_ in ids if id_ in (requirement_id, saved.seen_during)])
        if not new_target and (program := options.command or options.image):
            hide_secrets(masker := Masker(), options)
            tell(f"Starting {masker.text(program)}")
        with contextlib.chdir(Path() if new_target else home):
            known = {} if counterexample is None else {requirement_id: counterexample}
            report = check(suite, options, observer, counterexamples=known)
    return _judged(report, report[requirement_id])


def _judged(report: Report, result: Result) -> Replay:
    if report.interrupted:
        raise KeyboardInterrupt
    if result.status.open:
        raise InputError(f"{result.id} is {result.status}, so it is not known to be fixed: {explanation(result)}")
    if misfit := next((note for note in report.notes if note.endswith(NOT_TRIED)), None):
        raise InputError(f"{result.id} passed on newly generated values only. {misfit}")
    # Those commands would name copies of the inputs that are gone by now.
    failure = result.failure and result.failure.model_copy(update={"repeat": "", "saved_as": ""})
    return Replay(report, result.model_copy(update={"failure": failure}))


def _absolute(value: Any) -> Any:
    return (
        list(map(_absolute, value))
        if isinstance(value, list)
        else value.absolute()
        if isinstance(value, Path)
        else value
    )


@dataclass
class _Unpacker:
    suite: Suite
    saved: SavedFailure
    scratch: Path
    home: Path
    trusted: bool
    tell: Callable[[str], None]

    def options(self, *, new_target: bool, overridden: set[str]) -> dict[str, Any]:
        """By field, with the inputs written out."""
        values = {flag: value for flag, value in self._parsed() if flag.name not in overridden}
        if new_target:
            values = {flag: value for flag, value in values.items() if self._suits_another_target(flag)}
        if guarded := {flag: value for flag, value in values.items() if not self._allowed(flag, value)}:
            wanted = shlex.join(word for flag, value in guarded.items() for word in flag.words(value))
            remedy = "Name your own target" if any(flag.name in _TARGETS for flag in guarded) else "Give these yourself"
            raise InputError(
                f"this failure was not saved by you on this machine, and it asks for: {wanted}. "
                f"Nothing was run. {remedy}, or read the file and add --trust."
            )
        for flag, value in values.items():
            if not self.suite.is_data(flag) and REDACTED in str(value):
                raise InputError(f"a secret was taken out of the saved --{flag.name}. Give that option again.")
        return {flag.field: self._unpacked(flag, value) for flag, value in values.items()}

    def _suits_another_target(self, flag: Flag) -> bool:
        """Permission to change one server, and commands that act on it, do not pass to another."""
        if flag.use is None:
            raise InputError(f"the saved {flag.flag} may belong to the old target. Give that option again.")
        of_the_target = flag.use is Use.COMMAND or flag.kind is bool or flag.scope is Scope.TARGET
        return self.suite.is_data(flag) or not of_the_target

    def _parsed(self) -> Iterator[tuple[Flag, Any]]:
        flags = flags_of(self.suite.options)
        for name, value in self.saved.options.items():
            if name not in flags or flags[name].use is Use.GATE:
                raise InputError(f"the saved failure has the option {name}, which this release does not replay.")
            try:
                if (parsed := flags[name].parse(value)) != flags[name].default:
                    yield flags[name], parsed
            except ValueError as error:
                raise InputError(f"the saved option {name}: {error}") from None

    def _allowed(self, flag: Flag, value: Any) -> bool:
        if self.trusted or flag.name in _OUR_OWN:
            return True
        paths = [path for item in (value if flag.repeatable else [value]) if (path := flag.path_in(item))]
        return self.suite.is_data(flag) and all(map(self._is_plain_input, paths))

    def _is_plain_input(self, path: str) -> bool:
        """Text that the file brings along, or a mere word such as a preset. A binary one may be a pickle."""
        copy = self.saved.inputs.get(path)
        if copy is None:
            return "/" not in path and not os.path.lexists(path)
        files = copy.values() if isinstance(copy, dict) else [copy]
        return all(file.encoding == "utf-8" for file in files)

    def _unpacked(self, flag: Flag, value: Any) -> Any:
        if flag.repeatable:
            return [self._unpacked(dataclasses.replace(flag, repeatable=False), item) for item in value]
        if not (path := flag.path_in(value)):
            return value
        return flag.kind(str(value).removesuffix(path) + self._restored(path))

    def _restored(self, path: str) -> str:
        original, copy = self.home / path, self.saved.inputs.get(path)
        if copy is None:
            if not os.path.lexists(original):
                return path
            self.tell(f"{path} is not in the saved failure, so it is read as it is now.")
            return str(original.absolute())
        place = Path(tempfile.mkdtemp(dir=self.scratch), Path(path).name.strip(".") or "input")
        for name, file in copy.items() if isinstance(copy, dict) else [("", copy)]:
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise InputError(f"the saved failure names a file outside its folder: {name}.")
            try:
                (place / name).parent.mkdir(parents=True, exist_ok=True)
                (place / name).write_bytes(self._content(file, original / name))
            except (OSError, ValueError) as error:
                raise InputError(f"the saved copy of {Path(path, name)} cannot be restored: {error}.") from None
        return str(place)

    def _content(self, file: SavedFile, original: Path) -> bytes:
        if file.masked:
            if self.trusted and original.is_file() and is_sealed(content := original.read_bytes(), file.seal):
                return content
            self.tell(f"The secrets of {original.name} were not saved, so stand-ins are sent.")
        return base64.b64decode(file.content) if file.encoding == "base64" else file.content.encode()
