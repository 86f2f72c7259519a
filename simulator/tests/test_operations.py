"""Drains, rolling restarts and changed settings."""

import pytest

from wireproof_protos.errors import InputError

SIX = "duration: 2m\nsettle: 2m\nmachines: {count: 6, zones: 3}\n"


def test_a_drain_with_nowhere_to_go_says_so(run):
    stuck = run(
        "{duration: 1m, settle: 1m, machines: {count: 3}, prophet: {shards: 5}, "
        "operations: [{at: 5s, drain: {machine: 0}}]}"
    )

    assert (stuck.outcome.kind, stuck.figures["time_to_drain"]) == ("not-repaired", None)
    assert (
        stuck.outcome.detail == "drain machine-0: replicas of 5 shards are left (5 shards: no store can take a replica)"
    )
    assert list(stuck.seconds_by_key("drain")) == ["machines.count, machines.disk, prophet.rules"]


def test_a_slow_drain_is_followed_to_its_end_whatever_the_time_to_settle(run):
    slow = run(
        f"{SIX}prophet: {{shards: 60, store_limit: 1, balance: false}}\noperations: [{{at: 5s, drain: {{machine: 0}}}}]"
    )

    assert (slow.failed, slow.figures["time_to_drain"]) == ([], pytest.approx(6 * 60 + 6, abs=6))


def test_a_drain_outlasts_prophets_crash_and_empties_a_store_that_is_down(run):
    drain = run(f"""{SIX}prophet: {{shards: 12}}
faults: [{{at: 1s, crash: {{service: prophet}}, for: 20s}}, {{at: 2s, crash: {{machine: 0}}}},
    {{at: 30s, crash: {{service: prophet}}, for: 5s}}]
operations: [{{at: 5s, drain: {{machine: 0}}}}]""")

    assert (drain.failed, drain.events("store-offline")[0]["time"]) == ([], pytest.approx(24, abs=1))
    assert drain.figures["time_to_drain"] < 90


def test_a_restart_that_waits_for_health_stops_at_a_dead_machine_and_one_that_does_not_loses_quorum(run):
    scenario = SIX + "prophet: {shards: 12, location_labels: [zone]}\nfaults: [{at: 1s, crash: {machine: 0}}]\n"
    careful, blind = (
        run(scenario + f"operations: [{{at: 30s, rolling_restart: {{zone: 1}}, down: 30s, wait: {wait}}}]")
        for wait in ("healthy", "10s")
    )

    assert careful.violation("operations-finish").message == (
        "after 0 of 2 machines it waits for the cluster to be healthy, and 6 shards have too few replicas in reach"
    )
    assert (careful.figures["shards_without_quorum"], blind.figures["shards_without_quorum"]) == (0, 6)
    assert blind.figures["time_to_restart"] == 30 + 10 + 30


def test_a_restart_waits_until_the_machine_has_caught_up(run):
    restart = run(f"""{SIX}network: {{bandwidth: 4MiB/s}}
prophet: {{shards: 1, shard_capacity: 1GiB, stores: 3, writes: {{rate: 1MiB/s}}, clients: {{samples: 0}}}}
operations: [{{at: 10s, rolling_restart: {{machine: 2}}, down: 1m}}]""")

    # 60 MiB were written meanwhile, and the leader also keeps the other follower up to date.
    assert 60 + 60 / 4 < restart.figures["time_to_restart"] < 60 + 60 / 2 + 10


@pytest.mark.parametrize(("at_once", "seconds"), [(4, 2 * 20), ("zone", 3 * 20), ("Rack", 3 * 20)])
def test_machines_restart_in_batches(run, at_once, seconds):
    entry = f"{{at: 1s, rolling_restart: {{zone: [0, 1, 2]}}, down: 20s, wait: 0s, at_once: {at_once}}}"

    assert run(f"{SIX}prophet: {{shards: 3}}\noperations: [{entry}]").figures["time_to_restart"] == seconds


@pytest.mark.parametrize("setting", ["{prophet.replicas: 5}", "{prophet: {rules: [{id: default, count: 5}]}}"])
def test_more_replicas_are_made_while_it_runs_and_survive_prophets_restart(run, setting):
    more = run(f"""{SIX}prophet: {{shards: 6}}
faults: [{{at: 12s, crash: {{service: prophet}}, for: 5s}}]
operations: [{{at: 10s, set: {setting}}}]""")

    assert (more.failed, sum(each.replicas[-1] for each in more.summary.stores)) == ([], 30)
    assert more.figures["time_to_repair"] > 0


@pytest.mark.parametrize(("before", "after", "begins"), [("30m", "40s", 41), ("20s", "90s", 91)])
def test_a_new_max_down_time_counts_from_the_start_of_the_silence(run, before, after, begins):
    scenario = f"""{SIX}prophet: {{shards: 6, max_down_time: {before}, store_limit: 0.5, balance: false}}
faults: [{{at: 1s, crash: {{machine: 5}}}}]
operations: [{{at: 15s, set: {{prophet.max_down_time: {after}, prophet.store_limit: 600}}}}]"""
    changed, exact = run(scenario), run(scenario, exact=True)

    assert changed.events("command")[0]["time"] == pytest.approx(begins, abs=4)
    assert (changed.failed, changed.summary.trace_hash) == ([], exact.summary.trace_hash)


def test_a_changed_setting_holds_for_the_node_of_prophet_that_takes_over(run):
    changed = run("""{duration: 1m, machines: {count: 6, zones: 3},
        prophet: {shards: 6, zones: [0, 1, 2], max_down_time: 30m, balance: false},
        faults: [{at: 5s, crash: {service: prophet}}, {at: 15s, crash: {machine: 5}}],
        operations: [{at: 1s, set: {prophet.max_down_time: 40s}}]}""")

    assert changed.events("command")[0]["time"] == pytest.approx(15 + 40, abs=4)
    assert changed.failed == []


def test_each_command_has_its_reason(run):
    busy = run("""{duration: 5m, machines: {count: 7}, faults: [{at: 1s, crash: {machine: 0}}],
        prophet: {shards: 12, max_down_time: 20s, store_limit: 60, join: [{at: 1m, stores: 1}]},
        operations: [{at: 2m, drain: {machine: 1}}, {at: 3m, set: {prophet.replicas: 4}}]}""")

    reasons = [(each["time"] // 60, each["details"][1]) for each in busy.events("command")]
    assert [{reason for minute, reason in reasons if minute == n} - {"balance"} for n in range(4)] == [
        {"repair"}, set(), {"drain"}, {"rule"}
    ]  # fmt: skip
    assert ((1, "balance") in reasons, busy.rows("reasons")["repair"][2], busy.rows("reasons")["rule"][2]) == (
        True,
        6,
        12,
    )


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{at: 1s, drian: {rack: 0}}", "operations[0].drian: unknown key. Did you mean drain?"),
        ("{drain: {rack: 0}}", "operations[0]"),
        ("{at: 2m, drain: {rack: 0}}", "at: this must be before `duration` is over"),
        ("{at: 1s, drain: {rack: 9}}", "there is no rack 9"),
        ("{at: 1s, drain: {service: prophet}}", "drain takes no service"),
        ("{at: 1s, drain: {rack: 0}, down: 1m}", "`down` goes with rolling_restart, not with drain"),
        ("{at: 1s, rolling_restart: {rack: 0}}", "rolling_restart needs `down`, as in down: 2m"),
        ("{at: 1s, rolling_restart: {rack: 0}, down: 1m, wait: helthy}", "you may mean healthy"),
        ("{at: 1s, rolling_restart: {rack: 0}, down: 1m, wait: 30}", "has no unit"),
        ("{at: 1s, rolling_restart: {rack: 0}, down: 1m, at_once: 0}", "give a number of machines"),
        ("{at: 1s, set: {prophet.shards: 5}}", "this cannot change during a run"),
        ("{at: 1s, set: {prophet.replica: 5}}", "Did you mean prophet.replicas?"),
        ("{at: 1s, set: {prophet.replicas: 7}}", "7 replicas need as many stores, and there are 6 machines"),
        ("{at: 1s, set: {prophet.max_down_time: 5}}", "has no unit"),
        ("{at: 1s, set: {prophet.replicas: 5, prophet: {replicas: 4}}}", "given twice"),
        ("{at: 1s, set: 5}", "give settings and their new values"),
    ],
)
def test_a_mistake_is_named(run, entry, words):
    with pytest.raises(InputError) as refusal:
        run(f"{SIX}prophet: {{shards: 3}}\noperations: [{entry}]")

    assert words in str(refusal.value)
    assert "scenario.yaml:5" in str(refusal.value)
