"""`wireproof report`."""

import glob
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from rich.console import Console

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports import diff, matrix
from wireproof_reports.files import RENDERERS, UnreadableReportError, load_report, report_schema
from wireproof_reports.model import Implementation
from wireproof_reports.terminal import print_report

Saved = TypeVar("Saved")

_DIFF_FORMATS = {"text": diff.render_text, "markdown": diff.render_markdown, "json": diff.render_json}
_MATRIX_FORMATS = {".html": matrix.render_html, ".md": matrix.render_markdown}


def opened(load: Callable[[Path], Saved], file: Path) -> Saved:
    try:
        return load(file)
    except UnreadableReportError as error:
        raise InputError(str(error)) from None


def render_saved(file: Path, out: Path | None) -> None:
    report = opened(load_report, file)
    print_report(report, Console(highlight=False))
    if out:
        source = (file / "report.json" if file.is_dir() else file).resolve()
        OutFolder(out).write(
            {name: render(report) for name, render in RENDERERS.items() if (out / name).resolve() != source}
        )


def print_diff(old_file: Path, new_file: Path, format_: str) -> int:
    if format_ not in _DIFF_FORMATS:
        raise InputError(f"--format takes {', '.join(_DIFF_FORMATS)}, not {format_!r}.")
    old, new = opened(load_report, old_file), opened(load_report, new_file)
    if not set(old.suite.split("+")) & set(new.suite.split("+")):
        raise InputError(
            f"{old_file} is of the {old.suite} suite and {new_file} of {new.suite}. Give two of one suite."
        )
    changes = diff.compare(old, new)
    print(_DIFF_FORMATS[format_](changes))
    return 1 if changes.worse else 0


def write_matrix(arguments: list[str], out: Path) -> None:
    """`out` is a folder for both formats, or the name of one file."""
    paths = [out] if out.suffix in _MATRIX_FORMATS else [out / f"matrix{suffix}" for suffix in _MATRIX_FORMATS]
    folder = OutFolder(paths[0].parent)
    folder.clear(*(glob.escape(path.name) for path in paths))
    columns = [column for argument in arguments for column in _columns(argument)]
    folder.write({path.name: _MATRIX_FORMATS[path.suffix](columns) for path in paths})
    print(f"Matrix: {paths[0]}")


def _columns(argument: str) -> Iterator[matrix.Column]:
    """From a report, a folder of reports, or NAME=FILE."""
    label, _, name = argument.rpartition("=") if not Path(argument).exists() else ("", "", argument)
    path = Path(name)
    several = path.is_dir() and not (path / "report.json").exists()
    for file in (sorted(path.glob("*.json")) if several else None) or [path]:
        report = opened(load_report, file)
        place = file.resolve().parent.name if file.name == "report.json" else file.resolve().name.removesuffix(".json")
        named = Implementation(name=label) if label else report.implementation
        yield matrix.Column(named or Implementation(name=place), report)


def print_schema() -> None:
    print(json.dumps(report_schema(), indent=2))
