"""Generated sequences of writes and reads, judged by a dictionary of what was acknowledged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from wireproof_conformance.coala.metrics import close, differing_fields, expect_fields
from wireproof_conformance.coala.tracker.session import TrackerSession
from wireproof_conformance.coala.tracker.views import cost
from wireproof_conformance.engine import expect, run_machine

TASKS = st.integers(0, 1)
# Few enough to collide, and past 9, where the order of text and of numbers part.
ROUNDS = st.sampled_from([0, 1, 2, 3, 10, 11])
CLIENT_ROUNDS = st.sampled_from([0, 1, 10])
CLIENTS = st.sampled_from(["a", "b", "ab", "A", "o'neil", "%", "ü 1"])


class Ledger:
    """What has been written, and what each read should therefore return."""

    def __init__(self, session: TrackerSession) -> None:
        self._session = session
        self._inventor = session.inventor()
        self._tasks: dict[int, str] = defaultdict(session.new_task)
        # Every version of a row: which one a repeat leaves is for FL-TRK-011 to judge.
        self._rounds: dict[int, dict[int, list[Any]]] = defaultdict(dict)
        self._clients: dict[tuple[int, int], dict[str, list[Any]]] = defaultdict(dict)

    def write_round(self, task: int, round_id: int, *, may_repeat: bool = False) -> None:
        metric, rows = self._inventor.round_metric(self._tasks[task], round_id), self._rounds[task]
        if round_id not in rows:
            self._session.store_rounds(metric)
            rows[round_id] = [metric]
        elif may_repeat and self._session.write_round(metric).ok:
            rows[round_id].append(metric)

    def write_clients(self, task: int, round_id: int, client_ids: Iterable[str]) -> None:
        rows = self._clients[task, round_id]
        new = [self._inventor.client_metric(self._tasks[task], round_id, id_) for id_ in client_ids if id_ not in rows]
        if new:
            self._session.store_clients(*new)
            rows.update({metric.client_id: [metric] for metric in new})

    def check_rounds(self, task: int, listed: Sequence[int]) -> None:
        rows = self._session.read_rounds(self._tasks[task], listed).expect().metrics
        _expect_keys(rows, "round_id", self._rounds[task], listed)

    def check_round_fields(self, task: int) -> None:
        rows = self._session.read_rounds(self._tasks[task], sorted(self._rounds[task])).expect().metrics
        _expect_rows(rows, "round_id", self._rounds[task])

    def check_clients(self, task: int, round_id: int, listed: Sequence[str]) -> None:
        rows = self._session.read_clients(self._tasks[task], round_id, listed).expect().metrics
        _expect_keys(rows, "client_id", self._clients[task, round_id], listed)

    def check_client_fields(self, task: int, round_id: int) -> None:
        written = self._clients[task, round_id]
        rows = self._session.read_clients(self._tasks[task], round_id, sorted(written)).expect().metrics
        _expect_rows([row for row in rows if row.round_id == round_id] or rows, "client_id", written)

    def check_times(self, task: int, rounds: int, interval: int) -> None:
        entries = self._session.read_times(self._tasks[task], rounds, interval).expect().train_test_times
        expect(entries, "The entries").to(entries, "at least one")
        for entry in entries:
            below = [versions[0] for round_id, versions in self._rounds[task].items() if round_id < entry.round_id]
            expect(entry.time, f"The time at entry {entry.round_id}").to(
                close(entry.time, cost(*below), terms=1 + 2 * len(below)),
                f"{cost(*below):g}, the train and test times of rounds {sorted(m.round_id for m in below)}",
            )


def _expect_keys(rows: Sequence[Any], key: str, written: dict[Any, list[Any]], listed: Sequence[Any]) -> None:
    wanted = sorted(value for value in written if not listed or value in listed)
    expect(sorted(getattr(row, key) for row in rows), f"The {key} of the rows returned").to_be(wanted)


def _expect_rows(rows: Sequence[Any], key: str, written: dict[Any, list[Any]]) -> None:
    for value, versions in written.items():
        found = [row for row in rows if getattr(row, key) == value]
        expect([getattr(row, key) for row in rows], f"The {key} of the rows returned").to(
            found, f"{value!r} among them"
        )
        # Surplus rows are the failure of another requirement.
        if all(any(differing_fields(row, version)) for row in found for version in versions):
            expect_fields(found[0], versions[0], f"the row with {key} {value!r}")


class _Machine(RuleBasedStateMachine):
    def __init__(self, session: TrackerSession) -> None:
        super().__init__()
        self.ledger = Ledger(session)


class _WritesRounds(_Machine):
    @rule(task=TASKS, round_id=ROUNDS)
    def write_round(self, task: int, round_id: int) -> None:
        self.ledger.write_round(task, round_id, may_repeat=True)


class _WritesClients(_Machine):
    @rule(task=TASKS, round_id=CLIENT_ROUNDS, client_ids=st.lists(CLIENTS, min_size=1, max_size=4, unique=True))
    def write_clients(self, task: int, round_id: int, client_ids: list[str]) -> None:
        self.ledger.write_clients(task, round_id, client_ids)


class RoundFields(_WritesRounds):
    @rule(task=TASKS)
    def read(self, task: int) -> None:
        self.ledger.check_round_fields(task)


class RoundFilters(_WritesRounds):
    @rule(task=TASKS, listed=st.lists(ROUNDS, max_size=4))
    def read(self, task: int, listed: list[int]) -> None:
        self.ledger.check_rounds(task, listed)


class ClientFields(_WritesClients):
    @rule(task=TASKS, round_id=CLIENT_ROUNDS)
    def read(self, task: int, round_id: int) -> None:
        self.ledger.check_client_fields(task, round_id)


class ClientFilters(_WritesClients):
    @rule(task=TASKS, round_id=CLIENT_ROUNDS, listed=st.lists(CLIENTS, max_size=3, unique=True))
    def read(self, task: int, round_id: int, listed: list[str]) -> None:
        self.ledger.check_clients(task, round_id, listed)


class Times(_Machine):
    @rule(task=TASKS, round_id=ROUNDS)
    def write_round(self, task: int, round_id: int) -> None:
        self.ledger.write_round(task, round_id)

    @rule(task=TASKS, rounds=st.integers(1, 13), interval=st.integers(1, 5))
    def read(self, task: int, rounds: int, interval: int) -> None:
        self.ledger.check_times(task, rounds, interval)


def explore(session: TrackerSession, machine: type[_Machine]) -> None:
    run_machine(session.run, lambda: machine(session), examples=10, steps=16)
