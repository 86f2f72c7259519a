"""What the defects of the three services share."""

from typing import Any

from wireproof_reference.calls import Failure
from wireproof_reference.coala.unary import Caller, Refusal, UnaryCore
from wireproof_reference.core import Send


class RefusesOverGrpc(UnaryCore):
    def refuse(self, caller: Caller, refusal: Refusal) -> None:
        self.emit(Send(caller.peer, Failure(caller.call_id, "UNKNOWN", str(refusal))))


class DefaultMessageLimit(UnaryCore):
    max_message_bytes = 4 * 1024 * 1024


def as_is(core: type[Any]) -> type[Any]:
    return core
