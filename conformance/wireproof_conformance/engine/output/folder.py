"""The folder that a run writes to."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from wireproof_conformance.engine.transcript import MAX_STEPS_SHOWN, Entry, Redactor
from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports.files import RENDERERS

TRANSCRIPT_FILE = "transcript.jsonl"
FAILURES_FOLDER = "failures"

Recorder = Callable[[Redactor, str, list[Entry]], None]
"""Takes the entries of one check, by its key."""


def clear(out: Path) -> None:
    """A run that fails must not leave an earlier report looking current."""
    OutFolder(out).clear(*RENDERERS, TRANSCRIPT_FILE, f"{FAILURES_FOLDER}/*.json")


@contextlib.contextmanager
def transcript_file(out: Path) -> Iterator[Recorder]:
    def record(redactor: Redactor, key: str, entries: list[Entry]) -> None:
        for position, entry in enumerate(entries):
            body = redactor.body(entry) if len(entries) - position <= MAX_STEPS_SHOWN else None
            line = {"check": key, "direction": entry.direction, "title": redactor.text(entry.title), "body": body}
            print(json.dumps(line, ensure_ascii=False), file=file)

    OutFolder(out).reserve(*RENDERERS)
    with OutFolder(out).streaming(TRANSCRIPT_FILE) as file:
        yield record
