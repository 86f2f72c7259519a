"""Reports on disk."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports.badge import render_badge
from wireproof_reports.junit import render_junit
from wireproof_reports.markdown import render_markdown
from wireproof_reports.model import Report
from wireproof_reports.pages import render_html

MAX_FILE_BYTES = 256 * 1024 * 1024

Model = TypeVar("Model", bound=BaseModel)


class UnreadableReportError(Exception):
    """The file is not a report that this release can open. The message says why."""


def render_json(report: Report) -> str:
    return report.model_dump_json(by_alias=True, indent=2) + "\n"


RENDERERS: dict[str, Callable[[Report], str]] = {
    "report.json": render_json,
    "report.html": render_html,
    "report.md": render_markdown,
    "junit.xml": render_junit,
    "badge.svg": render_badge,
}


def report_schema() -> dict[str, Any]:
    schema = Report.model_json_schema(mode="serialization")
    schema["required"].insert(0, "schema")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def write_report(report: Report, folder: Path) -> None:
    OutFolder(folder).write({name: render(report) for name, render in RENDERERS.items()})


def load_report(path: Path) -> Report:
    """Open a report.json, or the one in a folder."""
    path = path / "report.json" if path.is_dir() else path
    return load_versioned(path, Report, "a wireproof report", "Give the report.json of a run.")


def load_versioned(path: Path, model: type[Model], what: str, remedy: str) -> Model:
    """A JSON file that wireproof wrote, whose `schema` is the default of the model's `format`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UnreadableReportError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
        data = json.loads(content)
    except OSError as error:
        raise UnreadableReportError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise UnreadableReportError(f"{path}: not JSON ({error}). {remedy}") from None
    schema, ours = str(data.get("schema")) if isinstance(data, dict) else "", model.model_fields["format"].default
    if schema.partition("/")[0] != ours.partition("/")[0]:
        raise UnreadableReportError(f"{path}: not {what}. {remedy}")
    if schema != ours:
        raise UnreadableReportError(f"{path}: format {schema} is from a newer wireproof. Upgrade to open it.")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UnreadableReportError(f"{path}: {'.'.join(map(str, fault['loc'][:8]))}: {fault['msg']}.") from None
