import pytest

from wireproof_reports.badge import render_badge
from wireproof_reports.baseline import Baseline
from wireproof_reports.gate import decide
from wireproof_reports.junit import render_junit
from wireproof_reports.markdown import render_job_summary
from wireproof_reports.model import LEFT_OUT, Level, Report, Result


def report_of(status, level="MUST", **fields):
    first = Result(id="A", level=level, status=status, option="--disposable")
    return report_with(first, Result(id="B", level="MUST", status="passed"), **fields)


def report_with(*results, **fields):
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


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"status": "not-run", "option": "--xr"}, []),
        ({"status": "not-run", "message": LEFT_OUT}, []),
        ({"status": "unsupported"}, []),
        ({"status": "inconclusive", "level": "SHOULD"}, []),
        ({"status": "inconclusive"}, ["not-judged"]),
        ({"status": "inconclusive", "option": "--timeout"}, ["not-judged"]),
        ({"status": "not-run"}, ["not-judged"]),
        ({"status": "not-run", "option": "--exec", "blocked_by": "B"}, ["not-judged"]),
        ({"status": "not-run", "level": "SHOULD", "target_gone": True}, ["target-gone"]),
        ({"status": "failed", "level": "SHOULD", "target_gone": True}, ["target-gone"]),
        ({"status": "unsupported", "level": "MAY", "target_gone": True}, ["target-gone"]),
    ],
)
def test_only_the_users_own_options_or_a_waiver_excuse_what_was_not_judged(fields, expected):
    report = report_with(Result(**{"id": "A", "level": "MUST"} | fields), Result(id="B", level="MUST", status="passed"))

    assert kinds(report) == expected
    assert kinds(report, {"waivers": {"A": "why"}}) == []


@pytest.mark.parametrize(
    ("blocker", "baseline", "expected"),
    [
        ({}, None, ["failure"]),
        ({"status": "inconclusive"}, None, ["nothing-ran", "not-judged"]),
        ({"level": "SHOULD"}, None, ["not-judged"]),
        ({}, {"known_failures": {"A": "why"}}, []),
        ({"level": "SHOULD"}, {"waivers": {"A": "why"}}, []),
        ({"target_gone": True}, {"known_failures": {"A": "why"}}, ["target-gone", "not-judged"]),
        ({"target_gone": True}, {"waivers": {"A": "why"}}, ["not-judged"]),
    ],
)
def test_a_blocked_must_stands_or_falls_with_its_blocker(blocker, baseline, expected):
    first = Result(**{"id": "A", "level": "MUST", "status": "failed"} | blocker)

    assert (
        kinds(report_with(first, Result(id="B", level="MUST", status="not-run", blocked_by="A")), baseline) == expected
    )


def test_every_format_shows_a_gate_that_an_undecided_must_failed():
    report = report_of("inconclusive")
    report = report.model_copy(update={"gate": decide(report)})

    assert "partial, gate failed, 1/2 MUSTs judged" in render_badge(report)
    assert '<failure type="not-judged" message="A could not be decided.' in render_junit(report)
    assert "- Gate: failed\n- A: could not be decided" in render_job_summary(report)


def test_the_gate_can_be_made_stricter():
    assert kinds(report_of("failed", "SHOULD"), level=Level.SHOULD) == ["failure"]
    assert kinds(report_of("inconclusive"), require_complete=True) == ["incomplete"]
    assert kinds(report_of("not-run", "SHOULD"), require_complete=True) == []


def test_an_empty_or_interrupted_run_never_passes():
    nothing = Report(suite="demo", target="t", seed=0, results=[Result(id="A", level="MUST", status="unsupported")])

    assert (kinds(nothing), nothing.verdict) == (["nothing-ran"], "partial")
    assert kinds(report_of("passed", interrupted=True)) == ["interrupted"]
    assert kinds(report_of("inconclusive", out_of_time=True)) == ["out-of-time"]


def test_an_update_keeps_reasons_and_waivers_and_drops_what_is_fixed():
    known = Baseline(suite="demo", known_failures={"A": "ours"}, waivers={"B": "theirs"})

    assert known.updated(report_of("failed")) == known
    assert known.updated(report_of("not-run")) == known
    assert known.updated(report_of("passed")) == Baseline(suite="demo", passed=["A"], waivers={"B": "theirs"})
