"""The port that a target is told to listen on must still be free when it gets there."""

import contextlib
import socket
import sys
from pathlib import Path

import pytest

from wireproof_conformance.engine import sockets
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import KEPT_CLAIMS, free_address, refusal
from wireproof_protos.address import LOOPBACK
from wireproof_protos.errors import InputError


def range_was_widened():
    setting = Path("/proc/sys/net/ipv4/ip_local_port_range")
    return setting.exists() and int(setting.read_text().split()[0]) < 32768


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.mark.skipif(range_was_widened(), reason="this system deals out low ports too")
def test_a_server_on_port_0_does_not_get_it():
    promised = {free_address().port for _ in range(KEPT_CLAIMS)}

    neighbours = set()
    for _ in range(5000):
        with socket.socket() as neighbour:
            neighbour.bind((LOOPBACK, 0))
            neighbours.add(neighbour.getsockname()[1])

    assert len(promised) == KEPT_CLAIMS
    assert not promised & neighbours


def test_another_wireproof_process_does_not_get_it(stack):
    promised = {free_address().port for _ in range(KEPT_CLAIMS)}
    code = f"from {sockets.__name__} import free_address; print(*(free_address().port for _ in range(3000)))"
    other = Process([sys.executable, "-c", code])
    stack.callback(other.stop)

    theirs = [int(port) for port in other.first_line(60).split()]

    assert len(theirs) == 3000
    assert not promised & set(theirs)


def test_it_is_closed_and_any_server_can_listen_there():
    address = free_address()

    assert refusal(address) == "Connection refused"
    # Without SO_REUSEADDR, and on UDP as well.
    with socket.socket() as stream, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        for each in (stream, datagrams):
            each.bind((address.host, address.port))
        stream.listen()
        assert refusal(address) is None


def test_a_port_in_use_is_not_given_out(monkeypatch, stack):
    taken = free_address().port
    stack.enter_context(socket.create_server((LOOPBACK, taken)))
    for _ in range(KEPT_CLAIMS):
        free_address()
    monkeypatch.setattr(sockets, "PORTS", range(taken, taken + 1))

    with pytest.raises(InputError, match=f"no port from {taken} to {taken} is free.*Address already in use"):
        free_address()


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_claims_do_not_pile_up():
    before = len(list(Path("/proc/self/fd").iterdir()))

    for _ in range(10 * KEPT_CLAIMS):
        free_address()

    assert len(list(Path("/proc/self/fd").iterdir())) < before + 2 * KEPT_CLAIMS
