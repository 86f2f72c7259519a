"""What the tracker returns. A plain case comes first, for a short failure, and then generated sequences."""

import math

from hypothesis import strategies as st

from wireproof_conformance.coala.tracker import machine
from wireproof_conformance.coala.tracker.checks.writes import WRITES
from wireproof_conformance.coala.tracker.machine import Ledger, explore
from wireproof_conformance.coala.tracker.session import TrackerSession
from wireproof_conformance.engine import MUST, SHOULD, expect, for_all, requirement


@requirement(
    "FL-TRK-005",
    MUST,
    "GetRoundMetrics returns every stored field, numbers within 1e-4 and extra as equal JSON.",
    impact=WRITES,
    consequence="Accuracy and loss cannot be read back: no other RPC returns them.",
)
def test_round_fields_come_back(session: TrackerSession) -> None:
    ledger = Ledger(session)
    ledger.write_round(0, 1)
    ledger.check_round_fields(0)
    explore(session, machine.RoundFields)


@requirement(
    "FL-TRK-006",
    MUST,
    "GetRoundMetrics returns the listed rounds that exist, or all for an empty list, once each.",
    impact=WRITES,
    consequence="A reader gets other rounds than it asked for.",
)
def test_rounds_are_filtered(session: TrackerSession) -> None:
    ledger = Ledger(session)
    for round_id in (0, 1, 2):
        ledger.write_round(0, round_id)
    for listed in ([], [1], [0], [2, 0, 7], [1, 1], [7]):
        ledger.check_rounds(0, listed)
    explore(session, machine.RoundFilters)


@requirement(
    "FL-TRK-007",
    MUST,
    "Every metric of a TrackClientMetric batch is returned by GetClientMetrics with its fields intact.",
    impact=WRITES,
    consequence="What the clients measured is lost: the server forwards it once and keeps no copy.",
)
def test_client_fields_come_back(session: TrackerSession) -> None:
    ledger = Ledger(session)
    ledger.write_clients(0, 1, ["a", "b", "c"])
    ledger.check_client_fields(0, 1)
    explore(session, machine.ClientFields)


@requirement(
    "FL-TRK-008",
    MUST,
    "GetClientMetrics returns that round's listed clients only, or all for an empty list.",
    impact=WRITES,
    consequence="A reader gets other clients or rounds than it asked for.",
)
def test_clients_are_filtered(session: TrackerSession) -> None:
    ledger = Ledger(session)
    ledger.write_clients(0, 0, ["a", "b", "ab"])
    ledger.write_clients(0, 1, ["a", "c"])
    for round_id, listed in ((0, []), (1, []), (0, ["a"]), (0, ["b", "c"]), (2, [])):
        ledger.check_clients(0, round_id, listed)
    explore(session, machine.ClientFilters)


@requirement(
    "FL-TRK-015",
    SHOULD,
    "Reading metrics of an unknown task gives an empty list under SC_OK.",
    consequence="A reader that asks before the first metric is stored gets an error.",
)
def test_unknown_task_has_no_metrics(session: TrackerSession) -> None:
    task_id = session.unknown_task()
    for reply in (session.read_rounds(task_id), session.read_clients(task_id, 0)):
        expect(list(reply.expect().metrics), f"The rows from {reply.method}").to_be([])


@requirement(
    "FL-TRK-018",
    MUST,
    "GetRoundTrainTestTime lists the multiples of interval in rising order, up to the first that is at least rounds.",
    impact=WRITES,
    consequence="A plot of time against rounds has points missing or out of place.",
)
def test_time_entries(session: TrackerSession) -> None:
    task_id = session.new_task()
    session.store_rounds(session.inventor().round_metric(task_id, 0))

    def check(query: dict[str, int]) -> None:
        entries = session.read_times(task_id, **query).expect().train_test_times
        multiples = [query["interval"] * (n + 1) for n in range(math.ceil(query["rounds"] / query["interval"]))]
        expect([entry.round_id for entry in entries], "The round_id of the entries").to_be(multiples)

    queries = st.fixed_dictionaries({"rounds": st.integers(1, 30), "interval": st.integers(1, 8)})
    edges = [{"rounds": rounds, "interval": interval} for rounds, interval in ((3, 1), (3, 2), (4, 2), (1, 5))]
    for_all(session.run, queries, check, always=edges)


@requirement(
    "FL-TRK-019",
    MUST,
    "Each time from GetRoundTrainTestTime is the sum of train and test time over all earlier rounds, in whatever "
    "order those were written.",
    impact=WRITES,
    consequence="The time to reach an accuracy is misreported.",
)
def test_times_add_up(session: TrackerSession) -> None:
    ledger = Ledger(session)
    for round_id in (2, 0, 1):
        ledger.write_round(0, round_id)
    for rounds, interval in ((4, 1), (3, 2), (1, 5)):
        ledger.check_times(0, rounds, interval)
    explore(session, machine.Times)


@requirement(
    "FL-TRK-020",
    SHOULD,
    "GetRoundTrainTestTime answers SC_OK with zero times for an unknown task, and with no entries for rounds 0.",
    consequence="A reader that asks before the first round is stored gets an error or a wrong time.",
)
def test_times_of_nothing(session: TrackerSession) -> None:
    task_id = session.unknown_task()
    times = [entry.time for entry in session.read_times(task_id, rounds=2, interval=1).expect().train_test_times]
    expect(times, "The times of an unknown task").to(times and not any(times), "entries of 0")
    entries = session.read_times(task_id, rounds=0, interval=1).expect().train_test_times
    expect(list(entries), "The entries for rounds 0").to_be([])


@requirement(
    "FL-TRK-021",
    SHOULD,
    "GetRoundTrainTestTime refuses an interval of 0 in the response's status field, and not with a gRPC error.",
    impact=WRITES,
    last=True,
    consequence="Real callers catch no gRPC error, so it ends the thread that made the call.",
)
def test_interval_of_zero(session: TrackerSession) -> None:
    reply = session.read_times(session.unknown_task(), rounds=3, interval=0)
    if reply.ok or reply.message is None:
        raise reply.failure("gRPC OK with an error code in status")
