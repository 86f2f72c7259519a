"""Where a signal may raise KeyboardInterrupt, and where it has to wait."""

import itertools
import queue
import selectors
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import grpc
import pytest

from wireproof_conformance import interrupts
from wireproof_conformance.engine import grpc_client
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.address import LOOPBACK, Address


@pytest.fixture
def server_address():
    server = grpc.server(ThreadPoolExecutor(2))
    port = server.add_insecure_port(f"{LOOPBACK}:0")
    server.start()
    yield Address(LOOPBACK, port)
    server.stop(0).wait()


def signalled_at(step, action, times=1):
    """As if SIGTERM came at that call or return, where Python runs handlers. False if `action` has fewer steps."""
    signalled = []

    def profile(frame, event, argument):
        if event in ("call", "c_return") and next(steps) == step:
            sys.setprofile(None)
            signalled.append(True)
            handler(signal.SIGTERM, frame)

    try:
        with interrupts.allowed():
            handler = signal.getsignal(signal.SIGTERM)
            for _ in range(times):
                steps = itertools.count()
                sys.setprofile(profile)
                try:
                    action()
                finally:
                    sys.setprofile(None)
    except KeyboardInterrupt:
        return True
    assert not signalled, "the signal was lost"
    return False


@pytest.fixture
def no_reminders(monkeypatch):
    """A real signal could land in the profile function, and so raise at a place where none can otherwise."""
    monkeypatch.setattr(interrupts, "REMINDER_SECONDS", 600)


@pytest.mark.usefixtures("no_reminders")
def test_a_connection_still_works_after_a_signal_at_any_point_of_a_call(server_address):
    connection = grpc_client.Connection(server_address)
    assert connection.knock(60).code == "UNIMPLEMENTED"

    step = 0
    while signalled_at(step, lambda: connection.knock(60)):
        assert connection.begin(grpc_client.NO_SUCH_METHOD, b"", 60).ends_within(30), f"stuck after step {step}"
        step += 1

    connection.close()
    assert step > 20


@pytest.mark.usefixtures("no_reminders")
@pytest.mark.parametrize("times", [1, pytest.param(10, id="a loop that is always met at one place")])
def test_no_lock_stays_taken_after_a_signal_at_any_point(times):
    event, step = threading.Event(), 0
    while signalled_at(step, event.set, times):
        other = threading.Thread(target=event.clear, daemon=True)
        other.start()
        other.join(30)
        assert not other.is_alive(), f"stuck after step {step}"
        step += 1

    assert step > 5


def wait_for_input():
    with selectors.DefaultSelector() as selector:
        selector.select(600)


@pytest.mark.parametrize(
    "wait",
    [
        pytest.param(lambda: time.sleep(600), id="sleep"),
        pytest.param(lambda: threading.Event().wait(600), id="event"),
        pytest.param(lambda: queue.Queue().get(timeout=600), id="queue"),
        pytest.param(wait_for_input, id="input"),
    ],
)
def test_one_signal_ends_a_long_wait(monkeypatch, wait):
    monkeypatch.setattr(interrupts, "PATIENCE_SECONDS", 6000)
    sender = threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGTERM))
    finished = []

    @interrupts.allowed()
    def waiting():
        sender.start()
        finished.append(wait())

    with pytest.raises(KeyboardInterrupt):
        waiting()

    assert finished == []


def test_a_signal_is_not_repeated_to_the_handler_that_follows():
    for step in range(3, 12):
        signalled_at(step, threading.Event().set)
        later = []
        earlier = signal.signal(signal.SIGTERM, lambda number, frame, later=later: later.append(number))
        time.sleep(3 * interrupts.REMINDER_SECONDS)
        signal.signal(signal.SIGTERM, earlier)

        assert later == []


def test_a_clean_up_that_is_stuck_can_still_be_interrupted(monkeypatch):
    monkeypatch.setattr(interrupts, "PATIENCE_SECONDS", 0.01)
    steps = []

    @interrupts.held()
    def clean_up():
        for step in ("first", "second"):
            signal.raise_signal(signal.SIGTERM)
            steps.append(step)
            time.sleep(0.02)

    with pytest.raises(KeyboardInterrupt):
        clean_up()

    assert steps == ["first"]


def test_an_interrupt_that_a_library_turns_into_an_error_still_counts():
    @interrupts.allowed()
    def library():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            raise RuntimeError("cannot release un-acquired lock")

    with pytest.raises(KeyboardInterrupt):
        library()


def test_a_connection_closes_although_a_call_was_interrupted_at_its_start(monkeypatch):
    monkeypatch.setattr(grpc_client, "CLOSE_SECONDS", 0.1)
    connection, closed = grpc_client.Connection(free_address()), threading.Event()

    # Where gRPC has begun the call, and not yet the thread that would see it end.
    with mock.patch("threading.Thread.start", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        connection.knock(600)
    threading.Thread(target=lambda: connection.close() or closed.set(), daemon=True).start()

    assert closed.wait(120)


@pytest.mark.usefixtures("no_reminders")
def test_a_signal_that_had_to_wait_is_raised_only_once():
    raised = []

    def in_a_library():
        event = threading.Event()
        sys.setprofile(lambda frame, *_: frame.f_code.co_name == "set" and handler(signal.SIGTERM, frame))
        event.set()
        sys.setprofile(None)

    try:
        with interrupts.held():
            handler = signal.getsignal(signal.SIGTERM)
            try:
                with interrupts.allowed():
                    in_a_library()
                    interrupts.raise_if_asked()
            except KeyboardInterrupt:
                raised.append("in the work")
    except KeyboardInterrupt:
        raised.append("after the clean-up")

    assert raised == ["in the work"]
