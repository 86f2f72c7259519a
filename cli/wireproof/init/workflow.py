"""The workflow for GitHub Actions."""

import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from wireproof.init.plan import Program, as_yaml, free_name
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_protos.errors import InputError

VARIABLE = "WIREPROOF_SOURCE"

Step = dict[str, Any]


def repository_root() -> Path:
    """GitHub looks for workflows only there."""
    return next((each for each in (Path.cwd(), *Path.cwd().parents) if (each / ".git").exists()), Path.cwd())


def workflow_path() -> Path:
    inside = Path.cwd().relative_to(repository_root())
    name = free_name("-".join(["wireproof", *inside.parts]), [])
    return Path(*[".."] * len(inside.parts), ".github/workflows", f"{name}.yml")


def source_for_pip(given: str | None) -> str | None:
    """What a CI job can install wireproof from: `given`, or else what this installation came from."""
    if given and "://" in given:
        if urlsplit(given).password or (urlsplit(given).username and "ssh:" not in given):
            raise InputError("--source holds a login, which would be committed. Put it in a secret, not in the URL.")
        return given if given.startswith("git+") or given.endswith((".whl", ".tar.gz")) else f"git+{given}"
    if given:
        if not (path := _in_repository(Path(given))):
            raise InputError(f"--source: {given} is neither a URL nor a path inside this repository.")
        return path
    origin = json.loads(distribution("wireproof").read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    if url.scheme == "file":
        return _in_repository(Path(url2pathname(url.path)))
    if url.username not in (None, "git") or url.password:
        return None
    return f"git+{url.geturl()}@{origin['vcs_info']['commit_id']}" if "vcs_info" in origin else url.geturl() or None


def _in_repository(path: Path) -> str | None:
    root, whole = repository_root(), path.resolve()
    return f"./{whole.relative_to(root)}" if whole.exists() and whole.is_relative_to(root) else None


def simulation_commands(scenarios: Sequence[Path]) -> Iterator[str]:
    names: list[str] = []
    for path in scenarios:
        names.append(free_name(str(path.with_suffix("")), names))
        yield shlex.join(["wireproof", "simulate", f"./{path}", "--out", f"{CheckOptions.out}/scenarios/{names[-1]}"])


def workflow(source: str | None, programs: Sequence[Program], commands: Sequence[str], reports: Path) -> str:
    inside = Path.cwd().relative_to(repository_root())
    lines = [line for program in programs for line in program.build]
    if hostile := next((each for each in (source or "", str(inside), *lines, *commands) if "${{" in each), None):
        raise InputError(f"GitHub would run the ${{{{ in {hostile} as code. Rename that file.")
    here = {"working-directory": str(inside)} if inside.parts else {}
    steps: list[Step] = [
        {"uses": "actions/checkout@v6"} | ({"with": {"submodules": True}} if _is_in_a_submodule(source) else {}),
        {"uses": "actions/setup-python@v6", "with": {"python-version": "{}.{}".format(*sys.version_info)}},
        *_toolchains(programs, inside),
        _installing(source),
        *([{"name": "Build", **here, "run": "\n".join(lines) + "\n"}] if lines else []),
        # Each runs even if the one before it found a failure.
        *({**here, "run": each} | ({"if": "${{ !cancelled() }}"} if n else {}) for n, each in enumerate(commands)),
        {
            "if": "always()",
            "uses": "actions/upload-artifact@v6",
            "with": {"name": "wireproof-report", "path": str(inside / reports)},
        },
    ]
    rest = {"permissions": {"contents": "read"}, "jobs": {"wireproof": {"runs-on": "ubuntu-latest", "steps": steps}}}
    return f"{as_yaml({'name': workflow_path().stem})}on: [push, pull_request]\n{as_yaml(rest)}"


def _is_in_a_submodule(source: str | None) -> bool:
    return bool(source and source.startswith("./") and (repository_root() / source / ".git").is_file())


def _toolchains(programs: Sequence[Program], inside: Path) -> Iterator[Step]:
    if go := next((each for each in programs if each.language == "Go"), None):
        yield {"uses": "actions/setup-go@v6", "with": {"go-version-file": str(inside / go.folder / "go.mod")}}
    if any(each.language == "TypeScript" for each in programs):
        yield {"uses": "actions/setup-node@v6", "with": {"node-version": "lts/*"}}


def _installing(source: str | None) -> Step:
    """In an environment of its own, since an SDK may pin other versions of grpcio and protobuf."""
    script = f"""\
python -m venv "$RUNNER_TEMP/wireproof"
"$RUNNER_TEMP/wireproof/bin/pip" install --quiet "${{{VARIABLE}:?Set this repository variable to git+URL@COMMIT}}"
mkdir "$RUNNER_TEMP/bin"
ln -s "$RUNNER_TEMP/wireproof/bin/wireproof" "$RUNNER_TEMP/bin/"
echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
"""
    return {"name": "Install wireproof", "env": {VARIABLE: source or f"${{{{ vars.{VARIABLE} }}}}"}, "run": script}
