"""Baselines on disk: YAML, or JSON if the file's name ends in .json."""

import json
from pathlib import Path

import yaml

from wireproof_protos.documents import read_document
from wireproof_protos.errors import InputError
from wireproof_reports.baseline import Baseline
from wireproof_reports.files import write_atomically


def load_baseline(path: Path, suite: str, *, may_be_new: bool = False) -> Baseline:
    if not path.exists():
        if may_be_new:
            return Baseline(suite=suite)
        raise InputError(f"{path}: there is no such baseline. Add --update-baseline to create it.")
    document = read_document(path)
    schema = str(document.data.get("schema", "")) if isinstance(document.data, dict) else ""
    if schema and schema != Baseline.model_fields["format"].default:
        newer = schema.startswith("wireproof.baseline/")
        raise document.error(["schema"], f"{schema} is {'from a newer wireproof' if newer else 'not a baseline'}.")
    baseline = document.parse(Baseline)
    if baseline.suite != suite:
        raise document.error(["suite"], f"this baseline is for {baseline.suite}, not {suite}.")
    return baseline


def save_baseline(baseline: Baseline, path: Path) -> None:
    data = baseline.model_dump(mode="json", by_alias=True)
    for known in data["known_failures"].values():
        if known["counterexample"] is None:
            del known["counterexample"]
    if path.suffix.lower() == ".json":
        text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    else:
        text = yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100)
    try:
        write_atomically(path, text)
    except OSError as error:
        raise InputError(f"{path}: cannot write the baseline: {error.strerror}.") from None
