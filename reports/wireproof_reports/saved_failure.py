"""One failure with all that it takes to repeat it: the format of failures/*.json."""

from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from wireproof_reports.files import load_versioned
from wireproof_reports.model import Record, Result


class SavedFile(Record):
    content: str
    encoding: Literal["utf-8", "base64"] = "utf-8"
    masked: bool = False
    """Its secrets were replaced by stand-ins."""
    seal: str = ""
    """For a masked file: lets the user who saved it recognise the original."""


class SavedFailure(Record):
    format: Literal["wireproof.failure/1"] = Field(default="wireproof.failure/1", alias="schema")
    wireproof_version: str = ""
    suite: str
    result: Result
    seen_during: str = ""
    """Another requirement, if it was that one's check that showed the failure."""
    options: dict[str, JsonValue] = Field(default={})
    """By flag, without the dashes."""
    locked_options: str = ""
    """Those from which a secret was taken, whole, and encrypted for the user who saved it."""
    inputs: dict[str, SavedFile | dict[str, SavedFile]] = Field(default={})
    """The files and folders that the options name, by the path as it stands there."""
    folder: str = ""
    """Where the run was started."""
    seal: str = ""
    """Lets the user who saved it recognise it as their own, unchanged."""


def load_failure(path: Path) -> SavedFailure:
    return load_versioned(path, SavedFailure, "a saved failure", "Give a file from the failures folder of a report.")
