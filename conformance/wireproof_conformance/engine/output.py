"""The folder that a run writes to."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from wireproof_conformance.engine.transcript import MAX_STEPS_SHOWN, Entry, Redactor
from wireproof_protos.errors import writing_to
from wireproof_reports.files import RENDERERS, writing_atomically

TRANSCRIPT_FILE = "transcript.jsonl"
FAILURES_FOLDER = "failures"

Recorder = Callable[[Redactor, str, list[Entry]], None]
"""Takes the entries of one check, by its key."""


def clear(out: Path) -> None:
    """A run that fails must not leave an earlier report looking current."""
    with writing_to(out):
        for name in (*RENDERERS, TRANSCRIPT_FILE):
            (out / name).unlink(missing_ok=True)
        for path in (out / FAILURES_FOLDER).glob("*.json"):
            with path.open("rb") as file:
                ours = b'"wireproof.failure/' in file.read(64)
            if ours:
                path.unlink()


@contextlib.contextmanager
def transcript_file(out: Path) -> Iterator[Recorder]:
    def record(redactor: Redactor, key: str, entries: list[Entry]) -> None:
        for position, entry in enumerate(entries):
            body = redactor.body(entry) if len(entries) - position <= MAX_STEPS_SHOWN else None
            line = {"check": key, "direction": entry.direction, "title": redactor.text(entry.title), "body": body}
            print(json.dumps(line, ensure_ascii=False), file=file)

    with contextlib.ExitStack() as stack:
        with writing_to(out):
            file = stack.enter_context(writing_atomically(out / TRANSCRIPT_FILE))
        yield record
        with writing_to(out):
            stack.close()
