"""Recognises programs by the SDK that they depend on, and works out how each is built and started."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from wireproof.init.plan import BUILD_FOLDER, Plan, Program, free_name
from wireproof.init.sources import files_named, place, text_of
from wireproof_protos.errors import InputError
from wireproof_reference.crossplane.objects import dig

_PYTHON_SDK = re.compile(r"^[^#\n]*\bcrossplane[-_.]function[-_.]sdk[-_.]python\b", re.MULTILINE | re.IGNORECASE)
_TYPESCRIPT_SDK = "@crossplane-org/function-sdk-typescript"


def functions(plan: Plan) -> Iterator[Program]:
    yield from _go(plan, "github.com/crossplane/function-sdk-go", "github.com/crossplane/function-sdk-go")
    declared = files_named("pyproject.toml", "requirements.txt")
    for folder in dict.fromkeys(path.parent for path in declared if _PYTHON_SDK.search(text_of(path))):
        yield from _or_note(plan, _python, folder)
    for path in files_named("package.json"):
        if _TYPESCRIPT_SDK in text_of(path):
            yield from _or_note(plan, _typescript, path.parent)


def nomad_plugins(plan: Plan) -> Iterator[Program]:
    return _go(plan, "github.com/hashicorp/nomad", "github.com/hashicorp/nomad/plugins")


def _or_note(plan: Plan, recognise: Callable[[Path, str], Program], folder: Path) -> Iterator[Program]:
    try:
        plan.programs.append(program := recognise(folder, _name(folder, plan)))
    except InputError as error:
        plan.notes.append(f"The function in {place(folder)} is left out: {error} Add a target with your own `exec`.")
    else:
        yield program


def _name(folder: Path, plan: Plan) -> str:
    return free_name(folder.resolve().name, [each.name for each in plan.programs])


def _go(plan: Plan, module: str, package: str) -> Iterator[Program]:
    """Each main package that calls Serve of `package`."""
    required = re.compile(rf'^\s*(?:require\s+)?"?{re.escape(module)}"?\s+v(?!.*// indirect)', re.MULTILINE)
    for folder in (path.parent for path in files_named("go.mod") if required.search(text_of(path))):
        sources = (path for path in files_named("*.go", within=folder, stop_at="go.mod") if "_test." not in path.name)
        mains = list(dict.fromkeys(path.parent for path in sources if _serves(text_of(path), package)))
        if not mains:
            plan.notes.append(
                f"The Go module in {place(folder)} is left out: it requires {module}, but no main package calls Serve. "
                "If it is a server, add a target with your own `exec`."
            )
        for main in mains:
            output = BUILD_FOLDER / (name := _name(main, plan))
            way_up, inside = Path(*[".."] * len(folder.parts)), main.relative_to(folder)
            words = ["go", "build", *(["-C", _spelt(folder)] if folder.parts else []), "-o", way_up / output]
            plan.programs.append(Program(name, folder, "Go", [_line(*words, _spelt(inside))], _line(output)))
            yield plan.programs[-1]


def _serves(source: str, package: str) -> bool:
    is_main = re.search(r"^package\s+main\b", source, re.MULTILINE)
    return bool(is_main and f'"{package}"' in source and re.search(r"\bServe(Ctx)?\(", source))


def _python(folder: Path, name: str) -> Program:
    environment, project = BUILD_FOLDER / name, _parsed(folder / "pyproject.toml", tomllib.loads)
    install = [_line("python3", "-m", "venv", environment)]
    pip = [environment / "bin/pip", "install", "--quiet"]
    if (folder / "requirements.txt").exists():
        install.append(_line(*pip, "-r", _spelt(folder / "requirements.txt")))
    scripts = list(dig(project, "project", "scripts") or dig(project, "tool", "poetry", "scripts") or ())
    if "function" in scripts or len(scripts) == 1:
        # Editable, so that a check sees each change without another build.
        install.append(_line(*pip, "--editable", _spelt(folder)))
        script = "function" if "function" in scripts else scripts[0]
        return Program(name, folder, "Python", install, _line(environment / "bin" / script))
    if isinstance(dependencies := dig(project, "project", "dependencies"), list) and dependencies:
        install.append(_line(*pip, *dependencies))
    if len(install) == 1:
        raise InputError("neither [project] in pyproject.toml nor a requirements.txt lists what it needs.")
    main = _only([str(path) for path in files_named("*.py", within=folder) if _starts_a_server(text_of(path))])
    command = _line("env", f"PYTHONPATH={folder}", environment / "bin/python", _spelt(Path(main)))
    return Program(name, folder, "Python", install, command)


def _starts_a_server(source: str) -> bool:
    return "crossplane.function" in source and bool(re.search(r"\b(serve|cli\.run)\(", source))


def _typescript(folder: Path, name: str) -> Program:
    package = _parsed(folder / "package.json", json.loads)
    scripts = scripts if isinstance(scripts := dig(package, "scripts"), dict) else {}
    started = (re.match(r"node (\S+\.[cm]?js)\b", str(scripts.get(each))) for each in ("start", "local"))
    programs = programs if isinstance(programs := dig(package, "bin") or {}, dict) else {name: programs}
    main = next((found[1] for found in started if found), None) or _only(list(map(str, programs.values())))
    npm = ["npm", *(["--prefix", _spelt(folder)] if folder.parts else [])]
    build = [_line(*npm, "ci" if (folder / "package-lock.json").exists() else "install")]
    build += [_line(*npm, "run", "build")] if "build" in scripts else []
    return Program(name, folder, "TypeScript", build, _line("node", _spelt(folder / main)))


def _only(candidates: Sequence[str]) -> str:
    if len(candidates) != 1:
        raise InputError(f"it may be started by {' or by '.join(candidates)}." if candidates else "no file starts it.")
    return candidates[0]


def _parsed(path: Path, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(text_of(path)) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}.") from None


def _spelt(path: Path) -> str:
    """So that no program takes it for an option or for the name of a package."""
    return f"./{path}" if path.parts else "."


def _line(*words: object) -> str:
    return shlex.join(map(str, words))
