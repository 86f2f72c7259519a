"""Baselines on disk: YAML, or JSON if the file's name ends in .json."""

import json
from pathlib import Path

from wireproof_conformance.engine.output.comments import with_comments
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.atomic import write_atomically
from wireproof_protos.plumbing.documents import dump_documents, read_document
from wireproof_reports.baseline import Baseline
from wireproof_reports.model import split_key


def load_baseline(path: Path, suite: str, *, may_be_new: bool = False, project: bool = False) -> Baseline:
    """For a `project`, whose targets come and go, `suite` need only overlap with the file's."""
    if not path.exists():
        if may_be_new:
            return Baseline(suite=suite)
        raise InputError(f"{path}: there is no such baseline. Add --update-baseline to create it.")
    document = read_document(path)
    document.require_schema(Baseline.model_fields["format"].default, "a baseline")
    baseline = document.parse(Baseline)
    if not (set(baseline.suite.split("+")) & set(suite.split("+")) if project else baseline.suite == suite):
        raise document.error(["suite"], f"this baseline is for {baseline.suite}, not {suite}.")
    if not project and any(split_key(key)[1] for key in baseline.keys):
        raise InputError(f"{path}: this baseline has cases. Use it with a project: `wireproof check`, with no suite.")
    return baseline.model_copy(update={"suite": suite})


def save_baseline(baseline: Baseline, path: Path) -> None:
    data = baseline.model_dump(mode="json", by_alias=True)
    for known in data["known_failures"].values():
        if known["counterexample"] is None:
            del known["counterexample"]
    if path.suffix.lower() == ".json":
        text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    else:
        text = dump_documents([data])
    try:
        if path.suffix.lower() != ".json" and path.exists() and b"#" in (earlier := path.read_bytes()):
            text = with_comments(text, earlier)
        write_atomically(path, text)
    except OSError as error:
        raise InputError(f"{path}: cannot write the baseline: {error.strerror}.") from None
