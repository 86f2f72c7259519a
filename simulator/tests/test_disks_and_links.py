"""One-way and pairwise partitions, lost and slow disks, and the bandwidth between zones."""

import pytest

from wireproof_protos.errors import InputError

THREE = "duration: 2m\nmachines: {count: 3, zones: 3}\nprophet: {shards: 3, balance: false}\n"


@pytest.mark.parametrize(("direction", "earliest"), [("out", 9), ("in", 19)])
def test_a_leader_that_cannot_hear_holds_its_followers_until_it_steps_down(run, direction, earliest):
    scenario = THREE + f"faults: [{{at: 10s, partition: {{machine: 0}}, direction: {direction}, for: 1m}}]"
    cut, exact = run(scenario), run(scenario, exact=True)

    [elected] = cut.events("elected")
    assert earliest - 2 < elected["time"] - 10 < earliest + 12
    assert (cut.failed, cut.figures["shards_without_quorum"]) == ([], 0)
    assert cut.summary.trace_hash == exact.summary.trace_hash


def test_two_machines_that_cannot_reach_each_other_cause_no_election(run):
    scenario = THREE + "faults: [{at: 10s, partition: {machine: 0}, from: {machine: 1}, for: 1m}]"
    cut, exact = run(scenario), run(scenario, exact=True)

    assert (cut.failed, cut.counters["elections"], cut.figures["longest_without_leader"]) == ([], 0, 0)
    # The third machine's shard has all its replicas in reach of its leader.
    assert max(cut.series("Shards in trouble", "short of replicas")) == 2
    assert cut.summary.trace_hash == exact.summary.trace_hash
    assert cut.summary.faults[0].text == "partition machine-0 from machine-1"


def test_a_machine_that_lost_its_disk_comes_back_as_a_new_store(run):
    lost = run("""{duration: 1m, machines: {count: 3}, faults: [{at: 10s, disk_loss: {machine: 1}}],
        prophet: {shards: 4, max_down_time: 30s, balance: false, writes: {rate: 10KiB/s}, reads: {rate: 10/s}}}""")

    last = {each.name: (each.replicas[-1], each.states[-1]) for each in lost.summary.stores}
    assert (last["machine-1's lost disk"], last["machine-1"]) == ((0, "gone"), (4, "up"))
    assert (lost.failed, lost.counters["snapshots"], lost.events("store-joined")[-1]["time"]) == (
        [],
        4,
        pytest.approx(20, abs=1),
    )


@pytest.mark.parametrize(("machines", "outcome"), [("[0, 1]", "not-repaired"), ("[0, 1, 2]", "data-lost")])
def test_a_shard_that_loses_too_many_disks_is_not_repaired(run, machines, outcome):
    assert run(THREE + f"settle: 1m\nfaults: [{{at: 10s, disk_loss: {{machine: {machines}}}}}]").outcome.kind == outcome


@pytest.mark.parametrize(
    ("machines", "network", "key"),
    [
        ("disk_speed: 1MiB/s", "", "machines.disk_speed"),
        ("", "bandwidth: 1MiB/s", "network.bandwidth"),
        ("", "zone_bandwidth: 1MiB/s", "network.zone_bandwidth"),
    ],
)
def test_the_slowest_part_decides_how_long_a_copy_takes_and_is_named(run, machines, network, key):
    slow = run(f"""{{duration: 30s, machines: {{count: 4, zones: 4, {machines}}}, network: {{{network}}},
        prophet: {{shards: 1, shard_size: 80MiB, stores: 3, join: [{{at: 1s, stores: 1}}], max_down_time: 30s}},
        faults: [{{at: 5s, crash: {{machine: 2}}}}]}}""")

    assert slow.seconds_by_key("repair")[key] == pytest.approx(80, abs=2)


def test_transfers_between_two_zones_share_their_link(run):
    times = [
        run(f"""{{duration: 10s, machines: {{count: 8, zones: 2}}, network: {{{network}}},
            prophet: {{shards: 8, replicas: 1, store_limit: 600, balance: false}},
            operations: [{{at: 1s, drain: {{zone: 0}}}}]}}""").events("snapshot-installed")[-1]["time"]
        for network in ("bandwidth: 4MiB/s", "zone_bandwidth: 4MiB/s")
    ]

    assert times == [pytest.approx(1 + 32 / 4, abs=1), pytest.approx(1 + 4 * 32 / 4, abs=1)]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("crash: {machine: 0}, from: {machine: 1}", "`from` goes with partition, not with crash"),
        ("partition: {machine: 0}, from: {machine: 7}", "faults[0].from.machine: there is no machine 7"),
        ("partition: {machine: 0}, direction: up", "'up' is not one of in, out, both"),
        ("disk_loss: {service: prophet}", "disk_loss takes no service"),
        ("slow_disk: {machine: 0}", "slow_disk needs `by`, as in by: 20x"),
    ],
)
def test_a_mistake_is_named(run, fault, words):
    with pytest.raises(InputError) as refusal:
        run(THREE + f"faults: [{{at: 1s, {fault}}}]")

    assert words in str(refusal.value)
