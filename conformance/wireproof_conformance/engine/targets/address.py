"""A server that is already running."""

from wireproof_conformance.engine.sockets import refusal, wait_for
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError


class NotListening(InputError):
    """The target did not come up."""


class NoTarget:
    """For a suite that reaches several programs, by options of its own."""

    wait = 0.0

    @property
    def address(self) -> Address:
        raise InputError("this suite has no single target.")

    def start(self) -> None:
        pass

    restart = close = start

    def died(self, within: float = 0.0) -> str | None:
        return None


class AddressTarget:
    def __init__(self, address: Address, wait: float) -> None:
        self.address = address
        self.wait = wait

    def start(self) -> None:
        """Wait until it accepts connections."""
        if not wait_for(lambda: not refusal(self.address, self.wait), self.wait, interval=0.1):
            raise NotListening(
                f"cannot connect to {self.address}: {refusal(self.address) or 'timed out'}. "
                "Start the server, correct the address, or allow more time with --wait."
            )

    def restart(self) -> None:
        """It is not ours to restart, but its supervisor may."""
        self.start()

    def died(self, within: float = 0.0) -> str | None:
        return None

    def close(self) -> None:
        pass
