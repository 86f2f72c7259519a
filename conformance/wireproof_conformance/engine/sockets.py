"""Free ports, plain connections and waiting for conditions."""

import socket
import time
from collections.abc import Callable
from typing import TypeVar

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.dialing import dial

Value = TypeVar("Value")


def free_address() -> Address:
    with socket.socket() as listener:
        listener.bind((LOOPBACK, 0))
        return Address(LOOPBACK, listener.getsockname()[1])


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


def wait_for(condition: Callable[[], Value], seconds: float, interval: float = 0.02) -> Value:
    """The first true value of `condition`, or its last one when the time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(interval)
    return value
