"""The built-in scenarios that answer an operator's questions, against values that are worked out by hand."""

from pathlib import Path

import pytest

STEP = 60 / 15
"""Seconds between two replicas that a store gains or loses, at the default store limit."""
EXAMPLE = Path(__file__).parents[2] / "examples/simulator/scheduler.py"


def test_can_i_drain_this_rack(built_in):
    drain = built_in("drain-rack", ["prophet.writes="])

    # Each store has 240 * 3 / 12 replicas. The first leaves at once, and Prophet looks for empty stores every 10 s.
    moving = (60 - 1) * STEP
    assert moving < drain.figures["time_to_drain"] <= moving + 10 + 2
    assert drain.seconds_by_key("drain")["prophet.store_limit"] == pytest.approx(moving, rel=0.02)
    assert drain.rows("reasons")["drain"][2:] == [120, 120 * 32 * 2**20]
    assert (drain.summary.verdict, drain.figures["read_availability"]) == ("passed", 1)
    last = {each.name: (each.replicas[-1], each.states[-1]) for each in drain.summary.stores if each.zone == "zone-2"}
    assert last == {
        "machine-2": (0, "gone"),
        "machine-8": (0, "gone"),
        "machine-5": (120, "up"),
        "machine-11": (120, "up"),
    }


def test_is_a_rolling_upgrade_safe(built_in):
    upgrade = built_in("rolling-upgrade", ["prophet.writes=", "prophet.clients.samples=15000"])

    assert 9 * 120 < upgrade.figures["time_to_restart"] <= 9 * (120 + 3)
    assert (upgrade.summary.verdict, upgrade.figures["shards_without_quorum"]) == ("passed", 0)
    # Each key loses its leader about once. The earlier of two waits of 10 to 20 s is 13.3 s on average, and counts
    # from a heartbeat that is 1 s old. A read that begins in the last 5 s of that still gets its answer.
    assert 1 - upgrade.figures["read_availability"] == pytest.approx((13.3 - 1 - 5) / 1200, rel=0.4)


def test_a_rolling_upgrade_of_two_zones_at_once_is_not_safe(built_in):
    both = "operations=[{at: 1m, rolling_restart: {machine: [0, 3, 6, 1, 4, 7]}, down: 2m, at_once: 6}]"
    upgrade = built_in("rolling-upgrade", ["duration=2m", "prophet.writes=", both])

    assert (upgrade.failed, upgrade.figures["shards_without_quorum"]) == (["shards_without_quorum"], 90)


def test_how_many_machines_do_i_need(built_in):
    twelve, thirteen = (built_in("capacity", [f"machines.count={count}"]) for count in (12, 13))

    # The lost store has 900 / 12 = 75 replicas, or 69 or 70 of 13. The first is replaced after max_down_time.
    assert twelve.figures["time_to_repair"] == pytest.approx(60 + 74 * STEP, abs=4)
    assert thirteen.figures["time_to_repair"] == pytest.approx(60 + 68.5 * STEP, abs=6)
    assert (twelve.failed, thirteen.failed) == (["time_to_repair"], [])
    held_up = twelve.seconds_by_key("repair")
    assert held_up["prophet.store_limit"] == pytest.approx(74 * STEP, rel=0.05)
    assert sum(seconds for seconds, *_ in twelve.rows("repair").values()) == pytest.approx(
        twelve.figures["time_to_repair"]
    )


def test_is_my_scheduler_better(built_in):
    quiet = ["prophet.writes=", "duration=3m", "prophet.shards=150"]
    ours, mine = (
        built_in("scale-out", [*quiet, f"prophet.scheduler={name}"]) for name in ("built-in", f"{EXAMPLE}:ByCount")
    )

    # Each new store must get 150 * 3 / 15 = 30 replicas, so nothing can be faster than the store limit allows.
    assert (ours.failed, mine.failed, mine.figures["replica_balance"]) == ([], [], 1)
    assert mine.figures["bytes_moved"] >= 6 * 30 * 64 * 2**20
    assert 29 * STEP <= mine.figures["time_to_balance"] <= 29 * STEP * 1.25
    assert ours.figures["time_to_balance"] >= 28 * STEP
    assert mine.summary.trace_hash != ours.summary.trace_hash
