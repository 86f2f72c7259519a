"""Where a signal or a deadline ends the work, and what it must leave alone."""

import signal
import threading
import time
from unittest import mock

import pytest

from wireproof_conformance.engine import grpc_client
from wireproof_conformance.engine.sockets import free_address, wait_for
from wireproof_protos.plumbing import interrupts


def terminate():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)


def test_work_ends_at_a_checkpoint_and_its_clean_up_does_not(monkeypatch):
    monkeypatch.setattr(interrupts, "GRACE_SECONDS", 600)
    steps = []

    def work():
        try:
            terminate()
            wait_for(lambda: False, 600)
            steps.append("went on")
        finally:
            terminate()
            wait_for(lambda: False, 0.2)
            steps.append("cleaned up")

    with pytest.raises(KeyboardInterrupt):
        interrupts.run(work, on_stop=lambda: steps.append("told"))

    assert steps == ["told", "cleaned up"]


@pytest.mark.parametrize("ending", [KeyboardInterrupt, interrupts.OutOfTime])
def test_work_that_is_stuck_is_left_behind(monkeypatch, ending):
    monkeypatch.setattr(interrupts, "GRACE_SECONDS", 0.01)
    never, by_signal = threading.Event(), ending is KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as raised:
        interrupts.run(
            lambda: (by_signal and terminate(), never.wait()), time.monotonic() + (600 if by_signal else 0.1)
        )

    never.set()
    assert raised.type is ending


def test_the_result_or_the_error_of_the_work_comes_back():
    assert interrupts.run(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        interrupts.run(lambda: 1 / 0)


def test_a_signal_that_had_to_wait_is_raised_once_and_starts_no_work():
    steps, before = [], signal.getsignal(signal.SIGTERM)

    with interrupts.held():
        signal.raise_signal(signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt):
            interrupts.run(lambda: steps.append("worked"))

    assert (steps, signal.getsignal(signal.SIGTERM)) == ([], before)


@pytest.mark.parametrize(("patience", "expected"), [(600, ["first", "second"]), (0.01, ["first"])])
def test_a_clean_up_is_interrupted_only_when_it_is_stuck(monkeypatch, patience, expected):
    monkeypatch.setattr(interrupts, "PATIENCE_SECONDS", patience)
    steps = []

    @interrupts.held()
    def clean_up():
        for step in ("first", "second"):
            signal.raise_signal(signal.SIGTERM)
            steps.append(step)
            time.sleep(0.02)

    with pytest.raises(KeyboardInterrupt):
        clean_up()

    assert steps == expected


def test_a_connection_closes_although_a_call_was_interrupted_at_its_start(monkeypatch):
    monkeypatch.setattr(grpc_client, "CLOSE_SECONDS", 0.1)
    connection, closed = grpc_client.Connection(free_address()), threading.Event()

    # Where gRPC has begun the call, and not yet the thread that would see it end.
    with mock.patch("threading.Thread.start", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        connection.knock(600)
    threading.Thread(target=lambda: connection.close() or closed.set(), daemon=True).start()

    assert closed.wait(120)
