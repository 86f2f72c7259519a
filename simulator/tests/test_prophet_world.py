"""What the simulated stores and the reference Prophet do together, seen through a run's trace and figures."""

import json
from collections import Counter

import pytest

from wireproof_protos.errors import InputError
from wireproof_simulator.worlds.prophet.store.commands import Commands

MIB = 2**20


def test_an_idle_cluster_delivers_no_heartbeat_and_counts_them_all(run):
    idle = run("{duration: 100s, machines: {count: 6}, prophet: {shards: 60, balance: false}}")

    assert (idle.failed, idle.outcome.kind) == ([], "repaired")
    assert (idle.counters["heartbeats_delivered"], idle.counters["heartbeats_elided"]) == (0, 60 * 50)
    assert idle.figures["time_to_repair"] == 0


@pytest.mark.parametrize(("joint", "commands"), [(False, "add add remove"), (True, "add enter leave remove")])
def test_a_dead_replica_is_replaced_after_max_down_time(run, joint, commands):
    repair = run(f"""
        duration: 3m
        machines: {{count: 4}}
        prophet: {{shards: 4, max_down_time: 1m, joint_consensus: {joint}, store_limit: 600, balance: false}}
        faults: [{{at: 10s, crash: {{machine: 0}}}}]""")

    assert (repair.failed, repair.counters["replicas_added"]) == ([], 3)
    first = repair.events("command")[0]["subject"]
    steps = [each["details"][0].split()[0] for each in repair.events("command") if each["subject"] == first]
    assert " ".join(steps) == commands
    # A shard that loses its leader too starts counting only after the election.
    assert 60 <= repair.figures["time_to_repair"] <= 85
    assert repair.figures["bytes_moved"] == 3 * 32 * MIB


def test_a_snapshot_takes_as_long_as_the_link_needs(run):
    slow = run("""
        duration: 2m
        machines: {count: 4}
        network: {bandwidth: 1MiB/s}
        prophet: {stores: 3, shards: 1, max_down_time: 30s, join: [{at: 1s, stores: 1}]}
        faults: [{at: 10s, crash: {machine: 1}}]""")

    [installed], added = slow.events("snapshot-installed"), slow.events("changed")[0]
    assert installed["time"] - added["time"] == pytest.approx(32, abs=0.1)


def test_the_store_limit_paces_a_repair(run):
    paced = run("""
        duration: 5m
        machines: {count: 8}
        prophet: {shards: 80, max_down_time: 30s, balance: false}
        faults: [{at: 10s, crash: {machine: 0}}]""")

    assert paced.figures["time_to_repair"] == pytest.approx(30 + 30 * 4, abs=10)


def test_losing_a_majority_stops_writes_until_it_is_back(run):
    outage = run("""
        duration: 200s
        machines: {count: 3}
        prophet: {shards: 3, writes: {rate: 30KiB/s, hot_keys: 3}}
        faults: [{at: 50s, crash: {machine: [0, 1]}, for: 50s}]""")

    assert (outage.failed, outage.outcome.kind) == ([], "unavailable")
    assert (outage.figures["shards_without_quorum"], outage.figures["longest_without_quorum"]) == (3, 50)
    assert 0.6 < outage.figures["write_availability"] < 0.8


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ("{at: 5s, crash: {machine: [0, 1, 2]}}", "a majority of the voters is out of reach"),
        ("{at: 5s, crash: {machine: 0}}", "which takes max_down_time"),
        ("{at: 5s, crash: {service: prophet}}", "no node of Prophet leads"),
    ],
)
def test_the_outcome_names_what_blocked_the_repair(run, faults, reason):
    stuck = run(f"{{duration: 1m, settle: 10s, machines: {{count: 4}}, prophet: {{shards: 4}}, faults: [{faults}]}}")

    assert (stuck.summary.verdict, stuck.outcome.kind) == ("failed", "not-repaired")
    assert reason in stuck.outcome.detail
    assert (stuck.figures["time_to_repair"] is None) == ("machine" in faults)


def test_a_parent_outlives_its_split_until_every_replica_has_split(run):
    split = run("""
        duration: 10s
        machines: {count: 3}
        prophet: {shards: 1, shard_size: 150MiB}
        faults: [{at: 1s, crash: {machine: 2}, for: 2m}]""")

    [event], deleted = split.events("split"), split.events("replica-deleted")
    assert (split.failed, len(event["details"])) == ([], 3)
    assert event["time"] < 60 < 121 < split.events("destroying")[0]["time"] < deleted[0]["time"]
    assert [each["subject"] for each in deleted] == [event["subject"]] * 3


LOSING_A_SPLIT_PARENT = """
    duration: 3m
    machines: {count: 4}
    prophet: {stores: 3, shards: 1, shard_size: 150MiB, max_down_time: 1m, balance: false, join: [{at: 1s, stores: 1}]}
    faults: [{at: 1s, %s: {machine: 2}, for: %s}, {at: 66s, disk_loss: {machine: 0}}, %s]"""


@pytest.mark.parametrize(
    ("fault", "away", "elections"),
    [("pause", "76s", 1), ("crash", "90s", 2)],
    ids=["just before it steps down", "in a later term"],
)
def test_a_parent_retires_though_its_leader_removes_the_last_member_that_answers(run, fault, away, elections):
    split = run(LOSING_A_SPLIT_PARENT % (fault, away, ""))

    [event] = split.events("split")
    [members] = [each["details"][0] for each in split.events("changed") if each["subject"] == event["subject"]]
    assert members.endswith("replicas 6 on machine-1, 7 on machine-0's lost disk")
    assert sum(each["subject"] == event["subject"] for each in split.events("elected")) == elections
    assert (split.failed, len(split.events("destroying"))) == ([], 1)


def test_a_parent_is_left_behind_if_a_restart_makes_its_leader_forget_who_has_split(run):
    split = run(LOSING_A_SPLIT_PARENT % ("crash", "90s", "{at: 80s, crash: {machine: 1}, for: 2s}"))

    assert split.failed == ["retired-shards-gone"]
    assert "its old replicas need a leader" in split.outcome.detail


def test_small_shards_merge_only_if_asked_to(run):
    text = "{{duration: 3m, machines: {{count: 5}}, prophet: {{shards: 16, shard_size: 4MiB, merge_time: 10s{}}}}}"

    plain, merging = run(text.format("")), run(text.format(", merge: true"))

    assert "merges" not in plain.counters
    assert merging.failed == []
    assert merging.series("Shards", "running")[-1] == 16 - merging.counters["merges"] <= 3
    assert merging.series("Disk in use", "mean")[-1] == pytest.approx(plain.series("Disk in use", "mean")[-1])


def test_writes_fill_the_disks_and_are_then_refused(run):
    full = run("""
        duration: 200s
        machines: {count: 3, disk: 132MiB}
        prophet: {shards: 1, shard_capacity: 1GiB, writes: {rate: 1MiB/s}}""")

    assert full.figures["write_availability"] == pytest.approx(0.5, abs=0.02)
    assert full.figures["fullest_disk"] > 0.98


def test_a_store_that_joins_while_prophet_is_down_gets_its_id_and_replicas_later(run):
    late = run("""
        duration: 3m
        machines: {count: 4}
        prophet: {shards: 24, join: [{at: 20s, stores: 1}]}
        faults: [{at: 10s, crash: {service: prophet}, for: 30s}]""")

    assert late.failed == []
    assert 40 < late.events("store-joined")[-1]["time"] < 50
    assert late.series("Replicas on a running store", "fewest")[-1] >= 15


@pytest.mark.parametrize("kind", ["crash", "pause", "partition"])
def test_another_node_of_prophet_takes_over_and_repairs(run, kind):
    failover = run(f"""
        duration: 2m
        machines: {{count: 6, zones: 3}}
        prophet: {{shards: 6, max_down_time: 30s, zones: [0, 1, 2]}}
        faults: [{{at: 5s, crash: {{machine: 4}}}}, {{at: 20s, {kind}: {{service: prophet}}}}]""")

    [elected] = failover.events("prophet-elected")
    assert (elected["time"], elected["details"]) == (23, ["prophet-1"])
    assert (failover.failed, failover.outcome.kind) == ([], "repaired")


def test_rules_are_met_from_the_start_and_after_a_loss(run):
    text = """
        duration: 3m
        machines: {count: 12, zones: 3}
        prophet:
          shards: 12
          max_down_time: 30s
          balance: false
          rules:
            - {id: default, count: 2, role: follower, constraints: [{key: zone, values: [1]}]}
            - {id: head, count: 1, role: leader, constraints: [{key: zone, values: [0]}]}
            - {id: copy, count: 1, role: learner, constraints: [{key: zone, op: not-in, values: [0, 1]}]}
    """

    calm, hit = run(text), run(text + "    faults: [{at: 5s, crash: {machine: [0, 2]}}]")

    assert (calm.failed, calm.events("command")) == ([], [])
    assert (hit.failed, hit.counters["replicas_added"]) == ([], 6)


def test_rules_that_prophet_refuses_are_bad_input(run):
    with pytest.raises(InputError, match="needs at least one leader or voter"):
        run("{duration: 1m, machines: {count: 3}, prophet: {rules: [{id: default, count: 3, role: learner}]}}")


def test_replicas_spread_out_again_when_a_zone_returns(run):
    back = run("""
        duration: 3m
        machines: {count: 6, zones: 3}
        prophet: {shards: 6, max_down_time: 30s, location_labels: [zone], balance: false}
        faults: [{at: 5s, crash: {zone: 0}, for: 2m}]""")

    assert (back.failed, back.counters["replicas_added"]) == ([], 12)


def test_an_inventory_sets_where_the_replicas_are_and_who_has_room(run):
    rows = ["name,zone,rack,disk,used", "a,z,r,8GiB,7GiB", *(f"{name},z,r,8GiB,2GiB" for name in "bcdefg")]
    text = "{duration: 4m, machines: {inventory: m.csv}, prophet: {shards: 38, max_down_time: 30s, balance: false}"

    uneven = run(text + ", faults: [{at: 5s, crash: {machine: b}}]}", {"m.csv": "\n".join(rows)})

    assert uneven.series("Replicas on a running store", "most")[0] == 38
    assert uneven.series("Disk in use", "fullest")[0] == 7 / 8
    assert uneven.failed == []


def test_a_snapshot_sets_the_replicas_and_sizes_and_prophet_completes_them(run):
    shards = [
        {"id": 1, "end": "10", "size": 5 * MIB, "stores": [7, 8]},
        {"id": 2, "start": "10", "size": 9 * MIB, "stores": [7, 8, 9]},
    ]
    snapshot = json.dumps({"stores": [{"id": id_} for id_ in (7, 8, 9)], "shards": shards})

    live = run("{duration: 1m, prophet: {snapshot: live.json, balance: false}}", {"live.json": snapshot})

    assert (live.failed, live.figures["bytes_moved"]) == ([], 5 * MIB)
    assert live.series("Leaders on a running store", "most")[0] == 2
    assert Counter(each["subject"] for each in live.events("command")).most_common()[0][1] == 2


def test_a_slow_link_is_fast_again_once_it_has_healed(run):
    text = """
        duration: 2m
        machines: {count: 4}
        network: {bandwidth: 1MiB/s}
        prophet: {stores: 3, shards: 1, max_down_time: 30s, join: [{at: 1s, stores: 1}]}
        faults: [{at: 10s, crash: {machine: 1}}, {at: 30s, slow: {machine: [0, 2, 3]}, by: 100x, for: 50s}]"""

    slow = run(text)

    [installed], added = slow.events("snapshot-installed"), slow.events("changed")[0]
    assert installed["time"] == pytest.approx(80 + 32 - (80 - added["time"]) / 100, abs=0.2)


@pytest.mark.parametrize("shards", [45, 900], ids=["every shard is written", "some stand for all"])
def test_writes_go_to_all_keys_and_fail_where_shards_are_dead(run, shards):
    dead = run(f"""
        duration: 40s
        settle: 1s
        machines: {{count: 9, zones: 3}}
        prophet: {{shards: {shards}, location_labels: [zone], writes: {{rate: 50KiB/s}}}}
        faults: [{{at: 0s, crash: {{machine: [0, 1]}}}}]""")

    # Of the others, two in nine lose their leader, for 15 s on average.
    alive = 1 - dead.figures["shards_without_quorum"] / shards
    assert alive - 2 / 9 * 15 / 40 < dead.figures["write_availability"] < alive < 0.95


def test_the_run_goes_on_until_the_stores_are_balanced(run):
    text = "{duration: 20s, machines: {count: 6}, prophet: {shards: 40, join: [{at: 10s, stores: 2}]}"

    balanced, hurried = run(text + "}"), run(text + ", settle: 10s}")

    assert (balanced.outcome.kind, balanced.series("Replicas on a running store", "fewest")[-1]) == ("repaired", 20)
    assert hurried.outcome.kind == "not-repaired"
    assert "Prophet is still at work" in hurried.outcome.detail


@pytest.mark.parametrize(
    ("fault", "kind", "detail"),
    [
        ("crash: {machine: 0}", "repaired", "for an election"),
        ("loss: {zone: 0}, rate: 99%", "unavailable", "had no leader for"),
        ("disk_full: {zone: 0}", "unavailable", "took no writes for"),
    ],
)
def test_shards_that_are_out_of_service_for_longer_than_an_election_are_unavailable(run, fault, kind, detail):
    hit = run(f"""
        duration: 2m
        machines: {{count: 3}}
        prophet: {{shards: 3, balance: false, writes: {{rate: 1KiB/s}}}}
        faults: [{{at: 10s, {fault}, for: 80s}}]""")

    assert (hit.figures["shards_without_quorum"], hit.outcome.kind) == (0, kind)
    assert detail in hit.outcome.detail


@pytest.mark.parametrize(
    ("fault", "note"),
    [
        ("clock_skew: {machine: 0}, by: 1h", "nothing that is simulated there goes by the time of day"),
        ("clock_skew: {service: prophet}, by: 1h", ""),
        ("disk_full: {service: prophet}", "nothing that is simulated there uses its disk"),
        ("disk_full: {machine: 0}", ""),
        ("crash: {machine: 3}", "nothing that is simulated runs there"),
        ("slow: {machine: [2, 3]}, by: 2x", ""),
    ],
)
def test_a_fault_that_could_have_no_effect_says_why(run, fault, note):
    text = "{duration: 5s, machines: {count: 4}, prophet: {stores: 3, shards: 1}, faults: [{at: 1s, for: 1s, %s}]}"

    [mark] = run(text % fault).summary.faults

    assert (mark.note.startswith(note), bool(mark.note)) == (True, bool(note))


@pytest.mark.parametrize(
    ("spare", "failed"),
    [
        ("c,north,r,100GiB,75%", ["rules-met"]),
        ("c,north,r,100GiB,90%", ["rules-met"]),  # It has few replicas, and more than 8 GiB free.
        ("c,north,r,10GiB,90%", []),
        ("c,east,other,100GiB,0", ["rules-met"]),
        ("c,east,r,100GiB,0", []),
    ],
)
def test_crowded_replicas_are_excused_only_if_prophet_had_no_better_store(run, monkeypatch, spare, failed):
    rows = ["name,zone,rack,disk,used", "a,east,r,1TiB,", "a2,east,r,1TiB,", "b,west,r,1TiB,", spare]
    text = """
        duration: 30s
        settle: 30s
        machines: {inventory: m.csv}
        prophet: {shards: 2, location_labels: [zone, rack], balance: false, join: [{at: 1s, stores: 1}]}"""

    obeying = run(text, {"m.csv": "\n".join(rows)})
    monkeypatch.setattr(Commands, "obey", lambda *_: None)

    assert (obeying.failed, obeying.counters["replicas_added"]) == ([], 2 * len(failed))
    assert run(text).failed == failed


def test_what_an_inventory_gives_as_used_is_moved_when_its_store_is_lost(run):
    rows = ["name,zone,rack,disk,used", *(f"db-{n},z{n % 3},r,4GiB,{320 << 20}B" for n in range(6))]
    text = """
        duration: 1m
        machines: {inventory: m.csv}
        prophet: {location_labels: [zone], max_down_time: 30s, balance: false}
        faults: [{at: 1s, crash: {machine: db-0}}]"""

    lost = run(text, {"m.csv": "\n".join(rows)})

    assert lost.figures["bytes_moved"] == 320 * MIB
    assert lost.summary.notes[-1] == "The replicas of 20 shards take 1.88 GiB, and the stores have 1.88 GiB in use."


def test_shards_split_and_are_repaired_jointly_while_a_zone_and_prophet_are_away(run):
    outage = run("""
        duration: 6m
        machines: {count: 8, zones: 4}
        prophet:
          shards: 24
          location_labels: [zone, rack]
          joint_consensus: true
          max_down_time: 1m
          writes: {rate: 4MiB/s, hot_keys: 2}
        faults:
          - {at: 30s, crash: {zone: 1}, for: 3m}
          - {at: 100s, crash: {service: prophet}, for: 30s}
          - {at: 4m, partition: {rack: 2}, for: 90s}""")

    assert outage.failed == []
    assert min(outage.counters[name] for name in ("splits", "elections", "replicas_added", "joint_left")) >= 10
