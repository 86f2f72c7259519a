"""Selection, quorums, strategies and traces of devices, against values that are worked out by hand."""

from pathlib import Path

import numpy as np
import pytest

import wireproof
from wireproof_protos.errors import InputError
from wireproof_reference.coala.server.aggregation import Update
from wireproof_simulator.worlds.coala.devices import Device, read_devices
from wireproof_simulator.worlds.coala.servers import BufferingServer
from wireproof_simulator.worlds.coala.strategies import AdamServer, FedAdam

EXAMPLE = Path(__file__).parents[2] / "examples/simulator/federation.py"
ONE_SLOW = {"d.csv": "device,speed\na,1\nb,1\nc,1\nslow,0.4\n"}
"""They train for 10, 10, 10 and 25 s."""


def scenario(keys, rounds=4):
    return f"""{{duration: 5m, machines: {{count: 4}},
        coala: {{rounds: {rounds}, round_timeout: 40s, data: {{size_skew: 0}}, {keys}}}}}"""


def column(ran, name):
    [table] = [table for table in ran.summary.tables if table.name == "rounds"]
    position = [each.name for each in table.columns].index(name)
    return [row[position] for row in table.rows]


def test_a_round_waits_for_the_slowest_device_unless_it_has_a_quorum(run):
    waiting, quorate = (run(scenario(f"devices: d.csv, {keys}"), ONE_SLOW) for keys in ("", "quorum: 3"))

    assert (column(waiting, "seconds"), column(waiting, "slowest_client")) == (
        pytest.approx([25] * 4, abs=0.1),
        ["slow"] * 4,
    )
    assert (column(quorate, "seconds"), column(quorate, "counted")) == (pytest.approx([10] * 4, abs=0.1), [3] * 4)
    assert (quorate.failed, column(quorate, "refused")) == ([], [0, 0, 1, 0])


def test_a_device_that_goes_away_loses_its_work_and_is_not_asked_while_it_is_away(run):
    files = {"d.csv": "device,from,until\na,,\nb,0,15s\nb,55s,\n"}
    blind, aware = (run(scenario(f"devices: d.csv, selection: {name}"), files) for name in ("random", "available"))

    # It leaves in the second round, which then waits for its timeout, and is back for the fourth.
    for ran in (blind, aware):
        assert (column(ran, "counted"), column(ran, "seconds")) == (
            [2, 1, 1, 2],
            pytest.approx([10, 40, 10, 10], abs=0.1),
        )
    assert (column(blind, "selected"), column(aware, "selected")) == ([2, 2, 2, 2], [2, 2, 1, 2])


def test_buffered_rounds_count_a_slow_upload_later(run):
    buffered = run(scenario("devices: d.csv, strategy: fedbuff, quorum: 3"), ONE_SLOW)

    late = [each["details"] for each in buffered.events("accepted") if each["details"][0] == "slow"]
    assert (buffered.failed, late, column(buffered, "counted")) == ([], [["slow", 0]], [3] * 4)
    assert column(buffered, "seconds")[:3] == pytest.approx([10] * 3, abs=0.1)
    assert {each.status for each in buffered.summary.invariants} == {"passed"}


def test_the_invariants_judge_buffered_rounds(run, monkeypatch):
    text = scenario("devices: d.csv, strategy: fedbuff, quorum: 3, fedbuff: {max_staleness: 1}")
    assert run(text, ONE_SLOW).counters["fl_uploads_refused"] >= 1

    monkeypatch.delattr(BufferingServer, "add_model")

    assert run(text.replace("ness: 1", "ness: 2"), ONE_SLOW).failed == ["aggregate-is-weighted-mean"]


@pytest.mark.parametrize("keys", ["strategy: fedbuff", "strategy: fedadam, quorum: 3, selection: available"])
def test_they_survive_chaos(run, keys):
    text = scenario(f"clients: 8, clients_per_round: 4, dropouts: 5%, duplicate_uploads: 20%, {keys}", "endless")

    for seed in (1, 2):
        assert run(text[:-1] + ", chaos: {faults_per_hour: 150}}", seed=seed).failed == []


def test_fedprox_keeps_the_clients_near_the_model_and_is_fedavg_without_mu(run):
    plain, none, strong = (
        column(run(scenario(f"clients: 3, training: {{epochs: 5}}, {keys}", 1)), "loss")
        for keys in ("strategy: fedavg", "strategy: fedprox, fedprox: {mu: 0}", "strategy: FedProx, fedprox: {mu: 4}")
    )

    assert plain == none < strong


def test_fedadams_first_step():
    updates = [Update("a", 1, {"w": np.array([2.0, 0.0])}), Update("b", 3, {"w": np.array([6.0, 0.0])})]

    stepped = AdamServer(FedAdam())({"w": np.array([1.0, 1.0])}, updates)

    # The mean is (5, 0). Each value moves by eta * sqrt(1 - 0.99^2) / (1 - 0.9^2), towards it.
    assert stepped["w"] == pytest.approx([1 + 0.074246, 1 - 0.074246], abs=1e-6)


def test_the_example_selection_learns_to_leave_the_slow_device_out(run):
    chosen = run(scenario(f"devices: d.csv, clients_per_round: 2, selection: '{EXAMPLE}:fastest_first'"), ONE_SLOW)

    assert sorted(column(chosen, "seconds")[:2]) + column(chosen, "seconds")[2:] == pytest.approx(
        [10, 25, 10, 10], abs=0.1
    )


def test_the_example_strategy_differs_from_the_mean_after_its_first_round(run):
    plain, own = (
        run(scenario(f"clients: 3, strategy: '{name}'", 2)) for name in ("fedavg", f"{EXAMPLE}:ServerMomentum")
    )

    assert column(own, "loss")[0] == pytest.approx(column(plain, "loss")[0])
    assert (own.failed, column(own, "loss")[1] < column(plain, "loss")[1]) == ([], True)


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ("selection: 'm.py:f'", "def f(round, clients, count): return 3", "coala.selection: m.py:f returned int"),
        ("selection: 'm.py:f'", "def f(round, clients, count): return [0]", "returned 0, which is none of `clients`"),
        ("selection: 'm.py:f'", "def f(round, clients, count): return clients * 2", "returned a client twice"),
        ("selection: 'm.py:f'", "def f(clients): pass", "m.py:f raised TypeError"),
        (
            "strategy: 'm.py:f'",
            "def f(previous, updates): return 1 / 0",
            "coala.strategy: m.py:f raised ZeroDivisionError",
        ),
        ("strategy: 'm.py:S'", "class S:\n proximal_mu = -1\n def aggregate(*_): pass", "has the proximal_mu -1"),
        ("strategy: fedadan", "", "Did you mean fedadam?"),
        ("strategy: fedadam, aggregation: median", "", "this strategy combines the uploads itself"),
        ("quorum: 11", "", "a round asks only 10 clients"),
    ],
)
def test_a_mistake_is_named(run, keys, code, words):
    with pytest.raises(InputError) as refusal:
        run(scenario(keys), {"m.py": code})

    assert words in str(refusal.value)


@pytest.mark.parametrize(
    "content",
    [
        b"device,speed,from,until\na,0.5,0,90s\na,,1m,2m\na,0.5,1h,\n",
        b"\xef\xbb\xbfPhones\r\nClient ID;Speed;Start (s);End (s)\r\n\r\na;0,5;3600;\r\n# night\r\na;50%;0;120\r\n",
        "Device\tspeed\tfrom_min\tuntil_min\na\t0.5x\t0\t2\na\t\t60\n".encode("utf-16"),
    ],
)
def test_a_trace_as_people_save_it(tmp_path, content):
    (tmp_path / "d.csv").write_bytes(content)

    assert read_devices(tmp_path / "d.csv") == [Device("a", 0.5, [(0, 120), (3600, float("inf"))])]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,1\n", "d.csv:1: found no header"),
        ("device,speed\n", "lists no device"),
        ("device,speed,untill\n", "unknown column 'untill'. Did you mean until?"),
        ("device,from\na,90\n", "d.csv:2: from: '90' has no unit"),
        ("device,speed,notes\na,1,old\nTotal,1\n", "d.csv:3: device: 'Total' may sum up the other rows"),
        ("device,speed\na\x1b[0m,1\n", "holds a control character"),
        ("device,speed\na,n/a\n", "'n/a' is not a speed"),
        ("device,speed\na,0\n", "a speed is above 0"),
        ("device,speed\na,1\na,2\n", "d.csv:3: speed: a has the speed 1 in a row above"),
        ("device,speed\na,1\nA,1\n", "'A' is nearly 'a' above"),
        ("device,from,until\na,2m,1m\n", "it must be later than `from`"),
        ("device,speed\na,0,5\n", "more cells than the header has"),
    ],
)
def test_a_trace_that_is_unclear_is_refused(tmp_path, text, words):
    (tmp_path / "d.csv").write_text(text)

    with pytest.raises(InputError) as refusal:
        read_devices(tmp_path / "d.csv")

    assert words in str(refusal.value)


def test_a_selection_is_told_what_the_server_has_seen(tmp_path):
    seen = []

    def pick(round_number, clients, count):
        seen.append({each.name: (round_number, each.counted, each.last_seconds, each.last_loss) for each in clients})
        return clients

    (tmp_path / "d.csv").write_text(ONE_SLOW["d.csv"])
    (tmp_path / "s.yaml").write_text(scenario("devices: d.csv", 2))
    wireproof.simulate(tmp_path / "s.yaml", {"coala.selection": pick})

    untrained = pytest.approx(np.log(10), rel=0.3)
    assert [each["slow"] for each in seen] == [(1, 0, None, None), (2, 1, pytest.approx(25, abs=0.1), untrained)]
