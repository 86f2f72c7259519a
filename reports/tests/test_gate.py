import pytest

from wireproof_reports.baseline import Baseline
from wireproof_reports.gate import decide
from wireproof_reports.model import Level, Report, Result


def report_of(status, level="MUST", **fields):
    results = [Result(id="A", level=level, status=status), Result(id="B", level="MUST", status="passed")]
    return Report(suite="demo", target="t", seed=0, results=results, **fields)


def kinds(report, baseline=None, **options):
    return [p.kind for p in decide(report, baseline and Baseline(suite="demo", **baseline), **options).problems]


@pytest.mark.parametrize(
    ("status", "level", "verdict"),
    [
        ("passed", "MUST", "conformant"),
        ("unsupported", "MUST", "conformant"),
        ("failed", "MUST", "nonconformant"),
        ("not-run", "MUST", "partial"),
        ("inconclusive", "MUST", "partial"),
        ("failed", "SHOULD", "conformant"),
        ("not-run", "SHOULD", "conformant"),
    ],
)
def test_only_musts_decide_the_verdict(status, level, verdict):
    assert report_of(status, level).verdict == verdict


@pytest.mark.parametrize(
    ("status", "level", "baseline", "expected"),
    [
        ("failed", "MUST", None, ["failure"]),
        ("failed", "SHOULD", None, []),
        ("not-run", "MUST", None, []),
        ("failed", "MUST", {"known_failures": {"A": "why"}}, []),
        ("passed", "MUST", {"known_failures": {"A": "why"}}, ["fixed"]),
        ("failed", "MUST", {"waivers": {"A": "why"}}, []),
        ("passed", "MUST", {"waivers": {"A": "why"}}, []),
        ("failed", "SHOULD", {"passed": ["A"]}, ["failure"]),
        ("not-run", "MUST", {"passed": ["A"]}, ["lost-coverage"]),
        ("unsupported", "MAY", {"passed": ["A"]}, ["lost-coverage"]),
        ("passed", "MUST", {"passed": ["Z"], "waivers": {"Y": "why"}}, ["unknown-id", "unknown-id"]),
    ],
)
def test_the_gate(status, level, baseline, expected):
    assert kinds(report_of(status, level), baseline) == expected


def test_the_gate_can_be_made_stricter():
    assert kinds(report_of("failed", "SHOULD"), level=Level.SHOULD) == ["failure"]
    assert kinds(report_of("inconclusive"), require_complete=True) == ["incomplete"]
    assert kinds(report_of("not-run", "SHOULD"), require_complete=True) == []


def test_an_empty_or_interrupted_run_never_passes():
    nothing = Report(suite="demo", target="t", seed=0, results=[Result(id="A", level="MUST", status="unsupported")])

    assert (kinds(nothing), nothing.verdict) == (["nothing-ran"], "partial")
    assert kinds(report_of("passed", interrupted=True)) == ["interrupted"]


def test_an_update_keeps_reasons_and_waivers_and_drops_what_is_fixed():
    known = Baseline(suite="demo", known_failures={"A": "ours"}, waivers={"B": "theirs"})

    assert known.updated(report_of("failed")) == known
    assert known.updated(report_of("not-run")) == known
    assert known.updated(report_of("passed")) == Baseline(suite="demo", passed=["A"], waivers={"B": "theirs"})
