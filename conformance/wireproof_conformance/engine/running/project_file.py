"""Reads wireproof.yaml: a project's targets, their options and their cases."""

import contextlib
import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from wireproof_conformance.engine.authoring.suite import Suite, load_suite
from wireproof_conformance.engine.judging.judge import selected_ids
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Flag, Scope, flags_of
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing.documents import Document, read_document

SCHEMA = "wireproof.project/1"
FILE_NAMES = ("wireproof.yaml", "wireproof.yml", "wireproof.json")
MOST_CASES = 1000

_COMMON = flags_of(CheckOptions)
WHOLE_PROJECT = [name for name, flag in _COMMON.items() if flag.scope is Scope.RUN and name != "update-baseline"]
_CASE_KEYS = ("glob", "exclude", "case")
_FROM_ENVIRONMENT = ("address", "image")

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class ProjectCase:
    name: str
    options: CheckOptions
    keys: Keys
    """Where the file declares it."""
    refusal: str = ""
    """Why a case that its suite found cannot run."""


@dataclass(frozen=True)
class ProjectTarget:
    name: str
    """Empty in a file without `targets`."""
    suite: Suite
    cases: list[ProjectCase]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Project:
    """Every path in it is relative to `folder`."""

    document: Document
    gate: CheckOptions
    """The options that hold for the whole project."""
    targets: list[ProjectTarget]

    @property
    def folder(self) -> Path:
        return self.document.path.parent


def found_cases(suite: Suite, options: CheckOptions, prefix: str = "", keys: Keys = ()) -> ProjectTarget:
    """The cases that a suite finds by itself for these options."""
    assert suite.cases.find
    found = suite.cases.find(options)
    named = {f"{prefix}/{name}" if prefix else name: case for name, case in found.cases.items()}
    cases = [
        ProjectCase(name, options, keys, str(case)) if isinstance(case, InputError) else ProjectCase(name, case, keys)
        for name, case in named.items()
    ]
    return ProjectTarget(prefix, suite, cases, found.notes)


def find_project(folder: Path = Path()) -> Path:
    found = [folder / name for name in FILE_NAMES if (folder / name).exists()]
    if len(found) > 1:
        raise InputError(f"both {found[0]} and {found[1]} exist. Keep one, or choose with --project.")
    if not found:
        raise InputError(
            "there is no wireproof.yaml here. Write one, name it with --project, "
            "or check one target with `wireproof check SUITE ADDRESS`."
        )
    return found[0]


def output_folder(path: Path) -> Path:
    """Where the project's reports go, as far as that can be told from a file that may be broken."""
    file = find_project(path) if path.is_dir() else path
    with contextlib.suppress(InputError, KeyError, TypeError):
        data = read_document(file).data
        return file.parent / str((data if "out" in data else data["options"])["out"] or CheckOptions.out)
    return file.parent / CheckOptions.out


def load_project(path: Path) -> Project:
    document = read_document(find_project(path) if path.is_dir() else path)
    document.require_schema(SCHEMA, "a project")
    with contextlib.chdir(document.path.parent):
        return _Reader(document).project()


@dataclass(frozen=True)
class _Setting:
    value: Any
    keys: Keys


Settings = dict[str, _Setting]


@dataclass
class _Draft:
    keys: Keys
    match: Path | None = None
    settings: Settings = field(default_factory=dict)


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._error = document.error

    def project(self) -> Project:
        top = self._mapping(self._document.data, ())
        top.pop("schema", None)
        whole = {name: top.pop(name) for name in WHOLE_PROJECT if name in top}
        if empty := next((setting for setting in whole.values() if setting.value is None), None):
            raise self._error(empty.keys, "this key has no value. Give one, or remove it.")
        gate = CheckOptions(**{_COMMON[name].field: self._parsed(_COMMON[name], s) for name, s in whole.items()})
        seed = {name: setting for name, setting in whole.items() if name == "seed"}
        if "targets" not in top:
            return Project(self._document, gate, [self._target("", top | seed, ())])
        listed = top.pop("targets")
        if not isinstance(listed.value, dict) or not listed.value:
            raise self._error(listed.keys, "expected a mapping from each target's name to its suite and options.")
        targets = []
        for name, body in listed.value.items():
            keys = (*listed.keys, name)
            if not re.fullmatch(r"[\w.-]+", name):
                raise self._error(keys, "a target's name may hold only letters, digits and . _ -")
            targets.append(self._target(name, top | seed | self._mapping(body, keys), keys))
        return Project(self._document, gate, targets)

    def _mapping(self, data: Any, keys: Keys) -> Settings:
        if not isinstance(data, dict):
            raise self._error(keys, "expected a mapping of keys to values, such as `suite: crossplane`.")
        settings: Settings = {}
        for key, value in data.items():
            setting = _Setting(value, (*keys, key))
            name = key.removeprefix("--").replace("_", "-")
            for each, inner in (
                self._mapping(value or {}, setting.keys) if name == "options" else {name: setting}
            ).items():
                if settings.setdefault(each, inner) is not inner:
                    raise self._error(inner.keys, f"{each} is given twice.")
        return settings

    def _target(self, name: str, settings: Settings, keys: Keys) -> ProjectTarget:
        if not (named := settings.pop("suite", None)):
            meant = next((s for key, s in settings.items() if suggestion(key, ["suite", "targets"])), None)
            if meant and (hint := suggestion(str(meant.keys[-1]), ["suite", "targets"])):
                raise self._error(meant.keys, f"unknown key.{hint}")
            raise self._error((*keys, "suite"), "this key is required. `wireproof list suites` shows the names.")
        with self._blaming(named.keys):
            suite = load_suite(str(named.value))
        cases = settings.pop("cases", None)
        shared = self._known(suite, settings, ("suite", "cases", "targets", "schema"), in_case=False)
        drafts = self._drafts(suite, cases) if cases else {"": _Draft(keys)}
        declared = [self._case(suite, "/".join(filter(None, (name, c))), d, shared) for c, d in drafts.items()]
        if not suite.cases.find:
            return ProjectTarget(name, suite, declared)
        found = []
        for case in declared:
            with self._blaming(case.keys, case.name):
                found.append(found_cases(suite, case.options, case.name, case.keys))
        notes = [note for each in found for note in each.notes]
        return ProjectTarget(name, suite, [case for each in found for case in each.cases], notes)

    def _known(self, suite: Suite, settings: Settings, others: Collection[str], *, in_case: bool) -> Settings:
        """By the flags' own names."""
        names = {name: flag for flag in flags_of(suite.options).values() for name in flag.names}
        for name, setting in settings.items():
            if name not in names:
                hint = (
                    suggestion(name, [*names, *others]) or f" `wireproof check {suite.name} --help` lists the options."
                )
                raise self._error(setting.keys, f"unknown key for the {suite.name} suite.{hint}")
            if name.startswith("update-") and names[name].kind is bool:
                raise self._error(setting.keys, f"the gate could never fail. Give --{name} on the command line.")
            if name in ("case", "list-cases"):
                raise self._error(setting.keys, f"give --{name} on the command line.")
            if names[name].scope is Scope.RUN and setting.keys[0] in ("targets", "cases"):
                raise self._error(setting.keys, "this holds for the whole project. Move it to the top level.")
            if in_case and names[name].scope is Scope.TARGET:
                raise self._error(
                    setting.keys, "all cases share their target. Move this up, or add one under `targets`."
                )
        return {names[name].name: setting for name, setting in settings.items()}

    def _drafts(self, suite: Suite, cases: _Setting) -> dict[str, _Draft]:
        if not isinstance(cases.value, list) or not cases.value:
            raise self._error(cases.keys, "expected a list of cases, each with `glob: PATTERN` or `case: NAME`.")
        drafts: dict[str, _Draft] = {}
        named: dict[str, _Draft] = {}
        for position, body in enumerate(cases.value):
            keys = (*cases.keys, position)
            settings = {"glob": _Setting(body, keys)} if isinstance(body, str) else self._mapping(body, keys)
            pattern, exclude, name = (settings.pop(key, None) for key in _CASE_KEYS)
            settings = self._known(suite, settings, _CASE_KEYS, in_case=True)
            if pattern and not name:
                for match in self._matches(pattern, exclude):
                    found = _name_of(match, suite.cases.usual_name)
                    if found in drafts:
                        raise self._error(pattern.keys, f"{match} and {drafts[found].match} are both the case {found}.")
                    drafts[found] = _Draft(keys, match, dict(settings))
            elif name and not (pattern or exclude):
                if isinstance(name.value, dict | list) or not (text := str(name.value or "").strip().rstrip("/")):
                    raise self._error(name.keys, "expected the name of the case.")
                if named.setdefault(text, _Draft(keys, None, settings)).keys != keys:
                    raise self._error(name.keys, f"a second case named {text}.")
            else:
                raise self._error(keys, "give either `glob: PATTERN`, with or without `exclude`, or `case: NAME`.")
        return self._refined(suite, drafts, named, cases.keys)

    def _refined(
        self, suite: Suite, found: dict[str, _Draft], named: dict[str, _Draft], keys: Keys
    ) -> dict[str, _Draft]:
        """An entry with the name of a case that a glob found adds to that one."""
        drafts, flags = dict(found), flags_of(suite.options)
        for name, draft in named.items():
            if name in found:
                drafts[name] = _Draft(draft.keys, found[name].match, found[name].settings | draft.settings)
            elif found and not any(flags[key].kind is Path for key in draft.settings):
                problem = f"no glob found this case, and it names no file.{suggestion(name, found)}"
                raise self._error((*draft.keys, "case"), problem)
            else:
                drafts[name] = draft
        if len(drafts) > MOST_CASES:
            raise self._error(keys, f"{len(drafts):,} cases are more than the limit of {MOST_CASES:,}.")
        return drafts

    def _matches(self, pattern: _Setting, exclude: _Setting | None) -> list[Path]:
        texts = _COMMON["only"]
        matches: set[Path] = set()
        for each in self._parsed(texts, pattern) or [""]:
            if not (found := glob.glob(each, recursive=True)):  # noqa: PTH207  Unlike Path.glob, it skips .git.
                raise self._error(pattern.keys, f"{each} matches nothing in {Path.cwd()}.{_near(Path(each))}")
            matches.update(map(Path, found))
        for each in (exclude and self._parsed(texts, exclude)) or ():
            unwanted = {m for m in matches if any(fnmatchcase(str(p), str(Path(each))) for p in (m, *m.parents))}
            if exclude and (not unwanted or unwanted == matches):
                hint = suggestion(each, [str(p) for match in matches for p in (match, match.parent)])
                raise self._error(exclude.keys, f"{each} excludes {'every case.' if unwanted else f'nothing.{hint}'}")
            matches -= unwanted
        return sorted(matches)

    def _case(self, suite: Suite, name: str, draft: _Draft, shared: Settings) -> ProjectCase:
        flags, match = flags_of(suite.options), draft.match
        own = {key: _Setting(_filled(s.value, match), s.keys) for key, s in draft.settings.items()}
        if match and suite.cases.options_at:
            with self._blaming(draft.keys, name):
                found = suite.cases.options_at(match, {key: s.value for key, s in (shared | own).items()})
            own = {key: _Setting(value, draft.keys) for key, value in found.items()} | own
        elif match and own == draft.settings:
            problem = f'say which option of {suite.name} takes the match, with "{{file}}" or "{{folder}}".'
            raise self._error(draft.keys, problem)
        settings = shared | own
        if "skip" in shared and "skip" in own:
            both = [glob for s in (shared["skip"], own["skip"]) for glob in self._parsed(flags["skip"], s) or ()]
            settings["skip"] = _Setting(both, own["skip"].keys)
        options = suite.options(**{flags[key].field: self._parsed(flags[key], s) for key, s in settings.items()})
        with self._blaming(draft.keys, name):
            options.validate()
        with self._blaming(next((settings[key].keys for key in ("only", "skip") if key in settings), draft.keys)):
            selected_ids(suite, options)
        return ProjectCase(name, options, draft.keys)

    def _parsed(self, flag: Flag, setting: _Setting) -> Any:
        value = setting.value
        if flag.name in _FROM_ENVIRONMENT and isinstance(value, str):
            if unset := [name for name in re.findall(r"\$\{(\w+)\}", value) if not os.environ.get(name)]:
                raise self._error(setting.keys, f"the environment variable {unset[0]} is not set.")
            value = os.path.expandvars(value)
        try:
            parsed = flag.parse(value)
        except ValueError as error:
            raise self._error(setting.keys, str(error)) from None
        if flag.kind is Path and flag.name not in _COMMON and parsed:
            for path in parsed if flag.repeatable else [parsed]:
                if not os.path.lexists(path):
                    raise self._error(setting.keys, f"there is no {path}.{_near(path)}")
        return parsed

    @contextlib.contextmanager
    def _blaming(self, keys: Sequence[str | int], case: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self._error(keys, f"in {case}: {error}" if case else str(error)) from None


def _name_of(match: Path, usual: str) -> str:
    """It does not depend on what else was found, so a new file renames no entry of the baseline."""
    if match.is_file():
        match = match.parent if match.stem == usual and match.parent != Path() else match.with_suffix("")
    return os.fsencode(match).decode(errors="backslashreplace")


def _filled(value: Any, match: Path | None) -> Any:
    if value in ({"file": None}, {"folder": None}):
        # Without quotes, YAML takes a placeholder for a mapping.
        value = f"{{{next(iter(value))}}}"
    if isinstance(value, list):
        return [_filled(item, match) for item in value]
    if isinstance(value, Mapping):
        return {key: _filled(item, match) for key, item in value.items()}
    if match is None or not isinstance(value, str):
        return value
    return value.replace("{file}", str(match)).replace("{folder}", str(match if match.is_dir() else match.parent))


def _near(path: Path) -> str:
    """A suggestion for the first part of a path that does not exist."""
    if "\\" in str(path):
        return " Separate folders with /."
    missing = next((part for part in (*reversed(path.parents), path) if not os.path.lexists(part)), path)
    with contextlib.suppress(OSError):
        if not glob.has_magic(str(missing)):
            return suggestion(str(missing), map(str, missing.parent.iterdir()))
    return ""
