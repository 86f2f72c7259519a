"""`wireproof report`."""

import json
from pathlib import Path

from rich.console import Console

from wireproof_protos.errors import InputError
from wireproof_reports.files import UnreadableReportError, load_report, report_schema, write_report
from wireproof_reports.terminal import print_report


def render_saved(file: Path, out: Path | None) -> None:
    try:
        report = load_report(file)
    except UnreadableReportError as error:
        raise InputError(str(error)) from None
    print_report(report, Console(highlight=False))
    if out:
        try:
            write_report(report, out)
        except OSError as error:
            raise InputError(f"{out}: cannot write reports there: {error.strerror}. Choose another --out.") from None


def print_schema() -> None:
    print(json.dumps(report_schema(), indent=2))
