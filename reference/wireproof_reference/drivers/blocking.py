"""Runs a core that only makes calls, one at a time, until it has none left to make."""

import time
from collections import deque
from collections.abc import Callable

from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.core import Core, Peer, Received, Send, Started


def run_calls(core: Core, call: Callable[[Peer, Call], Reply | Failure]) -> None:
    effects = deque(core.handle(Started(), time.time()))
    epoch = time.time() - time.monotonic()
    while effects:
        effect = effects.popleft()
        assert isinstance(effect, Send), f"this driver only makes calls, but the core wants {effect}"
        answer = call(effect.peer, effect.message)
        effects.extend(core.handle(Received(effect.peer, answer), epoch + time.monotonic()))
