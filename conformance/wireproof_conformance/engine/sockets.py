"""Free ports, plain connections and waiting for conditions."""

import os
import random
import socket
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.dialing import dial
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts

Value = TypeVar("Value")

PORTS = range(25_000, 27_500)
"""Above the protocols' own, and below those that a system deals out to whichever program asks first."""
KEPT_CLAIMS = 32

_CLAIM_OFFSET = len(PORTS)
_claims: deque[int] = deque()


def free_address() -> Address:
    """One that no wireproof process is given until this one has ended, or has asked for KEPT_CLAIMS more."""
    # Seeded, runs side by side would all try the same ports.
    for port in random.SystemRandom().sample(PORTS, min(len(PORTS), 200)):
        with socket.socket() as claim, socket.socket() as probe:
            try:
                # The claim is on a twin, since a server without SO_REUSEADDR cannot bind a port that is held.
                claim.bind((LOOPBACK, port + _CLAIM_OFFSET))
                probe.bind((LOOPBACK, port))
            except OSError as error:
                cause = error.strerror
                continue
            _claims.append(claim.detach())
        if len(_claims) > KEPT_CLAIMS:
            os.close(_claims.popleft())
        return Address(LOOPBACK, port)
    raise InputError(f"no port from {PORTS[0]} to {PORTS[-1]} is free on {LOOPBACK}: {cause}.")


def refusal(address: Address, timeout: float = 1.0) -> str | None:
    """Why no connection can be made, or None if one can."""
    try:
        with dial(address, timeout) as connection:
            # With nothing listening on a local port, TCP can connect a socket to itself.
            if not address.path and connection.getsockname() == connection.getpeername():
                return "Connection refused"
    except (OSError, UnicodeError) as error:
        return getattr(error, "strerror", None) or str(error)
    return None


def is_held(address: Address) -> bool:
    """Whether some socket here listens on it. A connection would not tell, since a firewall may send that elsewhere."""
    with socket.socket() as probe:
        # So that the probe keeps nobody else from binding it.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((address.host, address.port))
        except OSError:
            return True
    return False


def wait_for(condition: Callable[[], Value], seconds: float, interval: float = 0.02) -> Value:
    """The first true value of `condition`, or its last one when the time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        interrupts.checkpoint()
        time.sleep(interval)
    return value
