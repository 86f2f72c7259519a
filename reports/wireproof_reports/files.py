"""Reports on disk."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wireproof_reports.junit import render_junit
from wireproof_reports.markdown import render_markdown
from wireproof_reports.model import Report
from wireproof_reports.pages import render_html


class UnreadableReportError(Exception):
    """The file is not a report that this release can open. The message says why."""


def render_json(report: Report) -> str:
    return report.model_dump_json(by_alias=True, indent=2) + "\n"


RENDERERS: dict[str, Callable[[Report], str]] = {
    "report.json": render_json,
    "report.html": render_html,
    "report.md": render_markdown,
    "junit.xml": render_junit,
}


def report_schema() -> dict[str, Any]:
    schema = Report.model_json_schema(mode="serialization")
    schema["required"].insert(0, "schema")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_report(report: Report, folder: Path) -> None:
    for name, render in RENDERERS.items():
        write_atomically(folder / name, render(report))


def load_report(path: Path) -> Report:
    """Open a report.json, or the one in a folder."""
    path = path / "report.json" if path.is_dir() else path
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise UnreadableReportError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise UnreadableReportError(f"{path}: not JSON ({error}). Give the report.json of a run.") from None
    schema = str(data.get("schema")) if isinstance(data, dict) else ""
    if not schema.startswith("wireproof.report/"):
        raise UnreadableReportError(f"{path}: not a wireproof report. Give the report.json of a run.")
    if schema != Report.model_fields["format"].default:
        raise UnreadableReportError(f"{path}: format {schema} is from a newer wireproof. Upgrade to open it.")
    try:
        return Report.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UnreadableReportError(f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
