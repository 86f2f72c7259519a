"""What clients see, against values that are worked out by hand."""

import pytest

from wireproof_simulator.worlds.prophet.popularity import KEYS, rank_at, written_places
from wireproof_simulator.worlds.prophet.section import Prophet

LOAD = "writes: {rate: 100KiB/s, hot_keys: 6}, reads: {rate: 100/s, skew: 2}"


def scenario(*, faults="", machines="", prophet=""):
    return f"""{{duration: 100s, machines: {{count: 3, zones: 3, {machines}}}, faults: [{faults}],
        network: {{latency: {{cross_zone: 10ms}}}}, prophet: {{shards: 3, balance: false, {LOAD}, {prophet}}}}}"""


def test_a_request_takes_two_round_trips_and_a_write_also_a_sync(run):
    calm = run(scenario(machines="disk_latency: 30ms"))

    # Each link is up to a fifth slower than stated.
    assert 0.04 <= calm.figures["read_latency_median"] <= calm.figures["read_latency_p99"] <= 0.048
    assert 0.07 <= calm.figures["write_latency_median"] <= 0.08
    assert (calm.failed, calm.figures["read_availability"], calm.figures["writes_acknowledged"]) == ([], 1, 1)
    assert {each.status for each in calm.summary.invariants} == {"passed"}


def test_a_slow_disk_delays_the_writes_that_it_leads_and_no_others(run):
    slow = run(scenario(machines="disk_latency: 10ms", faults="{at: 0s, slow_disk: {machine: 0}, by: 20x}"))

    assert slow.figures["write_latency_median"] < 0.06
    assert 0.02 + 0.2 <= slow.figures["write_latency_p99"] <= 0.024 + 0.21
    assert slow.figures["read_latency_p99"] <= 0.048


def test_requests_fail_while_there_is_no_quorum_less_the_time_that_they_wait(run):
    outage = run(scenario(faults="{at: 20s, crash: {machine: [0, 1, 2]}, for: 30s}", prophet="clients: {timeout: 2s}"))

    back = [each["time"] for each in outage.events("elected")]
    for name in ("read_availability", "writes_acknowledged"):
        assert (min(back) - 20 - 3) / 100 < 1 - outage.figures[name] < (max(back) - 20) / 100
    assert (outage.failed, outage.figures["read_latency_p99"]) == ([], pytest.approx(2))


def test_clients_that_cannot_hear_prophet_follow_leaders_but_not_splits(run):
    cut = "{at: 1s, partition: {service: prophet}, from: {zone: 3}, for: 99s}"
    text = f"""{{duration: 100s, machines: {{count: 4, zones: 4}}, faults: [{cut}, FAULT],
        prophet: {{shards: 1, stores: 3, shard_size: SIZE, reads: {{rate: 2/s}}, clients: {{zones: [3]}}}}}}"""
    moved = run(text.replace("FAULT", "{at: 5s, crash: {machine: [0]}, for: 30s}").replace("SIZE", "1MiB"))
    split = run(text.replace(", FAULT", "").replace("SIZE", "100MiB"))

    assert moved.figures["read_availability"] > 0.84
    assert split.figures["read_availability"] == pytest.approx((split.events("split")[0]["time"] + 5) / 100, abs=0.02)


def test_clients_see_the_same_in_an_exact_run(run):
    text = scenario(faults="{at: 10s, pause: {zone: 0}, for: 25s}, {at: 50s, loss: {zone: 1}, rate: 30%, for: 20s}")
    both = [run(text, exact=exact) for exact in (False, True)]

    assert both[0].figures | {"heartbeat_load": 0} == both[1].figures | {"heartbeat_load": 0}


@pytest.mark.parametrize("defect", ["acknowledges-before-commit", "followers-serve-reads"])
def test_a_violation_comes_with_the_messages_that_led_to_it(run, defect):
    text = scenario(faults="{at: 10s, partition: {zone: 0}, for: 40s}", prophet="clients: {zones: all, samples: 1000}")
    broken = run(text, defect=defect)

    violation = broken.violation(*broken.failed)
    assert "of which a client was told at" in violation.message
    assert {"done", "append"} <= {each.text.split()[0] for each in violation.messages}
    assert all(each.sender.startswith(("machine-", "clients in zone-")) for each in violation.messages)
    assert run(text).failed == []


def test_keys_and_bytes_follow_zipfs_law():
    ranks = [rank_at((number + 0.5) / 10_000, KEYS, 1) for number in range(10_000)]
    section = Prophet.model_validate({"writes": {"rate": "110B/s", "hot_keys": 3, "skew": 1}})

    harmonic = 12.09
    assert [ranks.count(rank) / 10_000 for rank in (0, 1, 9)] == pytest.approx(
        [1 / n / harmonic for n in (1, 2, 10)], rel=0.02
    )
    assert [rate for _, rate in written_places(section, 1)] == pytest.approx([60, 30, 20])


def test_an_answer_for_a_client_that_has_crashed_since_is_dropped(run):
    faults = "{at: 10s, pause: {machine: [0, 1, 2]}, for: 4s}, {at: 12s, crash: {zone: 3}, for: 1s}"
    text = scenario(faults=faults, prophet="stores: 3, clients: {zones: 3}").replace("3, zones: 3", "4, zones: 4")

    ran = run(text)

    # Of the 200 reads, those between 10 and 13 s are lost with the client, or never begin.
    assert (ran.failed, ran.figures["read_availability"], ran.counters["reads_sampled"]) == ([], 1, 194)
