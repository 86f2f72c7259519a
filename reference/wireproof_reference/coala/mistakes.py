"""What the defects of the three services share."""

import os
import sys
from typing import Any, NoReturn

from wireproof_reference.calls import Failure
from wireproof_reference.coala.unary import Caller, Refusal, UnaryCore
from wireproof_reference.core import Send


def crash(cause: object) -> NoReturn:
    """As an uncaught panic does."""
    print(f"panic: {cause}", file=sys.stderr, flush=True)
    os._exit(2)


class RefusesOverGrpc(UnaryCore):
    def refuse(self, caller: Caller, refusal: Refusal) -> None:
        self.emit(Send(caller.peer, Failure(caller.call_id, "UNKNOWN", str(refusal))))


class DefaultMessageLimit(UnaryCore):
    max_message_bytes = 4 * 1024 * 1024


def as_is(core: type[Any]) -> type[Any]:
    return core
