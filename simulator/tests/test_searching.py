"""`sweep --find`, mostly on made-up results, and how settings compare seed by seed."""

from functools import partial
from xml.etree import ElementTree as Xml

import pytest

from simulator.tests.test_sweeping import Inline, ended
from wireproof_protos.errors import InputError
from wireproof_reports.sweep import Cause, RunResult
from wireproof_reports.sweep_files import render_html, render_junit
from wireproof_reports.sweep_text import answer
from wireproof_simulator.sweep.distributions import difference
from wireproof_simulator.sweep.job import Finished, run_job
from wireproof_simulator.sweep.ranges import Range
from wireproof_simulator.sweep.search import Search, first_variants
from wireproof_simulator.sweep.sweep import Plan
from wireproof_simulator.sweep.variants import Loss, variants_of

SLOW = Cause(name="time_to_repair", kind="limit", text="", detail="at 9 s, time_to_repair: it was 7 min")


def search(text, run, tmp_path, *, seeds=3, capacity=1, loss=None, assignments=()):
    load, values = partial(variants_of, "capacity", assignments, (), loss), Range.parse(text)
    found = Search(Plan("capacity", first_variants(values, load), range(1, seeds + 1), tmp_path), values, load)
    found.run(Inline(run, capacity), str)
    return found.summary()


def passing_if(holds):
    return lambda job: ended(job, *[SLOW] * (not holds(len(job.setup.sites), job.seed)))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k=3..5", [3, 4, 5]),
        (" k = 5 .. 3 ", [5, 4, 3]),
        ("k=7..7", [7]),
        ("k=0.8..1", [0.8, 0.9, 1.0]),
        ("k=1m..58s", ["60s", "59s", "58s"]),
        ("k=1022 GiB..1TiB", ["1022GiB", "1023GiB", "1024GiB"]),
        ("k=999Mbit/s..1Gbit/s", ["999Mbit/s", "1000Mbit/s"]),
        ("k=5%..6%", ["5%", "6%"]),
    ],
)
def test_a_range_goes_in_steps_of_its_last_digit(text, values):
    found = Range.parse(text)

    assert [found.value(position) for position in range(found.count)] == values


@pytest.mark.parametrize("text", ["k", "k=1", "k=1-5", "k=1...5", "k=a..b", "k=1..5m", "k=1m..5GiB", "k=1,000..2,000"])
def test_a_range_that_is_unclear_is_refused(text):
    with pytest.raises(InputError, match=r"^--find .*as in --find machines.count=6\.\.60"):
        Range.parse(text)


@pytest.mark.parametrize("capacity", [1, 4])
def test_the_nearest_value_is_found_even_if_larger_ones_fail(tmp_path, capacity):
    holds = passing_if(lambda machines, seed: machines in (9, 30) or (machines == 8 and seed != 3))

    sweep = search("machines.count=1..40", holds, tmp_path, capacity=capacity)

    assert (sweep.verdict, sweep.found.value, sweep.found.untried) == ("passed", 9, 0)
    assert [(each.label, each.verdicts) for each in sweep.variants] == [
        ("machines.count=8", {"failed": 1, "passed": 2}),
        ("machines.count=9", {"passed": 3}),
    ]
    assert "3 replicas need as many stores" in sweep.found.tried[0].why
    assert sweep.found.tried[7].why == "seed 3 fails time_to_repair: it was 7 min"
    assert [len(case) for case in Xml.fromstring(render_junit(sweep)).iter("testcase")] == [0] * 4
    assert "<h1>machines.count: 9</h1>" in render_html(sweep)


def test_a_long_range_is_stepped_through_and_says_so(tmp_path):
    sweep = search("machines.count=300..3", passing_if(lambda machines, _: machines <= 127), tmp_path)

    assert (sweep.found.value, sweep.variants[0].label) == (127, "machines.count=128")
    assert f"{sweep.found.untried} values between failing ones" in answer(sweep)
    assert len(sweep.found.tried) < 45


def test_without_an_answer_it_fails_and_shows_the_far_end(tmp_path):
    sweep = search("machines.count=3..6", passing_if(lambda *_: False), tmp_path)

    assert (sweep.verdict, sweep.found.value, [each.label for each in sweep.variants]) == (
        "failed",
        None,
        ["machines.count=6"],
    )
    assert [case[0].tag for case in Xml.fromstring(render_junit(sweep)).iter("testcase")] == ["failure"]


def test_a_value_must_pass_with_each_loss(tmp_path):
    def run(job):
        return ended(job, *[SLOW] * (job.setup.faults[0].targets == (2,) and len(job.setup.sites) < 5))

    assert search("machines.count=3..9", run, tmp_path, loss=Loss("machine")).found.value == 5


def test_an_error_of_the_simulator_is_no_failing_value(tmp_path):
    with pytest.raises(InputError, match=r"with machines\.count=3: every worker"):
        search("machines.count=3..6", lambda job: Finished(RunResult(seed=job.seed, verdict="lost")), tmp_path)


def test_a_wrong_key_is_named(tmp_path):
    with pytest.raises(InputError, match=r"^--find machines\.cuont: unknown key\. Did you mean count"):
        search("machines.cuont=3..6", run_job, tmp_path)


def test_the_lowest_store_limit_is_the_one_worked_out_by_hand(tmp_path):
    small = ["machines.count=6", "prophet.shards=22", "prophet.balance=false", "limits.time_to_repair.max=150s"]

    sweep = search("prophet.store_limit=5..30", run_job, tmp_path, seeds=2, assignments=small)

    # After a minute's silence, the ten replicas that follow the first take 600 s over the limit: 100 s at 6, 86 s at 7.
    assert sweep.found.value == 7


def test_two_settings_are_compared_on_the_same_seeds():
    first, second = (
        [RunResult(seed=seed, verdict="passed", figures={"t": value}) for seed, value in enumerate(values)]
        for values in ([10, 50, 90, None, 5], [9, 48, 89, 1, 5])
    )

    assert difference("t", second, first).model_dump() == {
        "lower": 3,
        "same": 1,
        "higher": 0,
        "min": -2,
        "median": -1,
        "max": 0,
    }
