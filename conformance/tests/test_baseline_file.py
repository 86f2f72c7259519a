import json
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from wireproof_conformance.engine.output.baseline_file import load_baseline, save_baseline
from wireproof_conformance.engine.output.comments import with_comments
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import dump_documents, parse_documents
from wireproof_reports.baseline import Baseline

SAMPLE = Path(__file__).parent / "samples/baseline-1.yaml"
TEXT = SAMPLE.read_text()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        json.dumps(yaml.safe_load(TEXT), indent="\t").encode(),
        json.dumps(yaml.safe_load(TEXT), indent="\t").encode() + b" # A comment.",
    ],
)
def test_the_sample_of_the_first_format_opens_and_is_rewritten_however_it_was_saved(tmp_path, content):
    path = tmp_path / "baseline.yaml"
    path.write_bytes(content)

    baseline = load_baseline(path, "crossplane", project=True)
    save_baseline(baseline, path)

    assert baseline.counterexamples("example/a") == {"XFN-DES-002": {"value": None}}
    assert baseline.known_failures["XFN-DES-006"].reason == "The SDK drops the readiness of the XR."
    assert (list(baseline.waivers), len(baseline.passed)) == (["XFN-DES-011@example/b"], 2)
    assert load_baseline(path, "crossplane", project=True) == baseline


def test_a_run_without_cases_cannot_overwrite_a_projects_baseline(tmp_path):
    with pytest.raises(InputError, match="this baseline has cases"):
        load_baseline(Path(shutil.copy(SAMPLE, tmp_path)), "crossplane", may_be_new=True)


def test_comments_stay_with_their_entries(tmp_path):
    path = tmp_path / "baseline.yaml"
    path.write_text(
        "# Ask first.\nsuite: toy\nknown_failures:\n  # Upstream.\n  A: 'see #12'  # Until May.\n"
        "  # Goes with B.\n  B: |\n    text\n    # not a comment\npassed:\n- C  # Fragile.\n# The end."
    )
    kept = load_baseline(path, "toy").only(lambda key: key != "B")

    for _ in range(2):
        save_baseline(kept, path)
        assert path.read_text() == (
            "# Ask first.\nschema: wireproof.baseline/1\nsuite: toy\nknown_failures:\n  # Upstream.\n"
            "  A:            # Until May.\n    reason: 'see #12'\nwaivers: {}\npassed:\n- C  # Fragile.\n# The end.\n"
        )


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = Path(shutil.copy(SAMPLE, tmp_path))
    monkeypatch.setattr("os.fsync", full)

    with pytest.raises(InputError, match="cannot write the baseline: No space left"):
        save_baseline(Baseline(suite="toy"), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [TEXT]


LOOK_ALIKES = st.sampled_from(["1e3", "12:30", "no", "~", "<<", "=", "2001-01-01", "0o7", "a\x85b", "# x", "\ufeff"])
TEXTS = st.text() | LOOK_ALIKES
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(TEXTS, SCALARS | st.lists(SCALARS, max_size=3), max_size=4))
def test_a_counterexample_reads_back_exactly(value):
    plain = dump_documents([{"known": {"A": value}}])

    for text in (plain, with_comments(plain, b"# A comment.\nknown: {}")):
        [document] = parse_documents(text.encode(), Path("x"))
        assert repr(document.data["known"]["A"]) == repr(value)
