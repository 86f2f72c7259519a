"""The three suites hold the protocol's requirements, and their results on the real services are those on record."""

import re
from collections import Counter
from pathlib import Path

import pytest

from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_reports.files import load_report
from wireproof_reports.model import Status

ROOT = Path(__file__).parents[2]
RECORD = ROOT.parent / "shared/spec/coala.md"
ROLES = ("server", "client", "tracker")
needs_record = pytest.mark.skipif(not RECORD.exists(), reason="the outside record is not beside the checkout")

# On record from the database, the source or a patched peer. Over the wire each stands behind another failure.
HIDDEN = {
    "easyfl": {"FL-TRK-012", "FL-TRK-017"},
    "coala": {"FL-TRK-016", "FL-TEST-004", "FL-TEST-006", "FL-STOP-002"},
}
# Requirements that the record lacks, or holds as a part of another.
ADDED = {
    "easyfl": {"FL-AGG-011": "no", "FL-TEST-006": "yes", "FL-TEST-007": "no", "FL-TRK-023": "no"},
    "coala": {"FL-AGG-011": "no", "FL-TEST-007": "-", "FL-TRK-023": "-", "FL-TRK-024": "-"},
}


def requirements():
    return [requirement for role in ROLES for requirement in load_suite(f"coala-{role}").requirements]


def recorded():
    rows = re.findall(r"^\| (FL-\S+) \| (\w+) \| .* \| (.*) \| (.*) \|$", RECORD.read_text(), re.MULTILINE)
    return {id_: {"level": level, "coala": coala, "easyfl": easyfl} for id_, level, coala, easyfl in rows}


def test_only_transport_and_payloads_are_in_several_suites_and_alike_in_each():
    counts = Counter(requirement.id for requirement in requirements())

    assert len(counts) == len({(each.id, each.level, each.text) for each in requirements()}) == 113
    assert {id_.rpartition("-")[0] for id_, count in counts.items() if count > 1} == {"FL-WIRE", "FL-PAY"}


@needs_record
@pytest.mark.parametrize("package", HIDDEN)
def test_the_published_results_are_those_on_record(package):
    reports = [load_report(ROOT / f"reports/published/coala-{role}-{package}.json") for role in ROLES]
    results = [result for report in reports for result in report.results]
    # A MAY that is not met is unsupported.
    unmet = {result.id for result in results if result.status in (Status.FAILED, Status.UNSUPPORTED)}
    blocked = {result.id for result in results if result.blocked_by}
    said = {id_: row[package] for id_, row in recorded().items()} | ADDED[package]

    assert blocked == HIDDEN[package] | {id_ for id_ in said if said[id_].startswith("-")}
    assert unmet == {id_ for id_ in said if said[id_].startswith(("no", "first"))} - blocked
    assert {result.status for result in results if result.id not in unmet | blocked} == {Status.PASSED}
