"""Runs a core on an asyncio loop: its timers, durable state and jobs. A transport carries its messages."""

import asyncio
import signal
import time
from collections.abc import Hashable, Iterable
from typing import Any, Protocol

from wireproof_protos.address import Address
from wireproof_reference.core import (
    Compute,
    Computed,
    Core,
    Effect,
    Event,
    Peer,
    Persist,
    Received,
    Send,
    SetTimer,
    Started,
    TimerFired,
    Write,
)
from wireproof_reference.drivers.state import StateFolder
from wireproof_reference.drivers.transcript import Transcript


class Transport(Protocol):
    """Neither method may deliver an event before it returns."""

    def send(self, peer: Peer, message: Any) -> None: ...

    def close(self, peer: Peer) -> None: ...


class Host:
    def __init__(
        self, core: Core, transport: Transport, state: StateFolder | None = None, transcript: Transcript | None = None
    ) -> None:
        self.transcript = transcript
        self._core = core
        self._transport = transport
        self._state = state
        self._loop = asyncio.get_running_loop()
        self._epoch = time.time() - self._loop.time()
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._broken = False

    def start(self) -> None:
        self.deliver(Started(self._state.load() if self._state else {}))

    def deliver(self, *events: Event) -> None:
        """Hand events to the core. Those delivered together share one commit."""
        if self._broken:
            return
        if self.transcript:
            for event in events:
                if isinstance(event, Received):
                    self.transcript.record(event.peer, event.message, received=True)
        now = self._epoch + self._loop.time()
        effects = [effect for event in events for effect in self._core.handle(event, now)]
        writes = [write for effect in effects if isinstance(effect, Persist) for write in effect.writes]
        if not writes or self._commit(writes):
            self._carry_out(effects)

    def stop(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def stop_on(self, signals: Iterable[int] = (signal.SIGTERM, signal.SIGINT)) -> None:
        for number in signals:
            self._loop.add_signal_handler(number, self.stop)

    async def stopped(self) -> None:
        """Wait for `stop`. Raises the error if the state could not be written."""
        await self._ended

    def _commit(self, writes: list[Write]) -> bool:
        try:
            if self._state:
                self._state.write(writes)
        except Exception as error:
            # The core's memory is now ahead of the disk, so nothing more may be acknowledged.
            self._broken = True
            if not self._ended.done():
                self._ended.set_exception(error)
        return not self._broken

    def _carry_out(self, effects: list[Effect]) -> None:
        for effect in effects:
            if isinstance(effect, Send):
                if self.transcript:
                    self.transcript.record(effect.peer, effect.message, received=False)
                self._transport.send(effect.peer, effect.message)
            elif isinstance(effect, SetTimer):
                self._set_timer(effect)
            elif isinstance(effect, Compute):
                self._compute(effect)
            elif not isinstance(effect, Persist):
                self._transport.close(effect.peer)

    def _set_timer(self, timer: SetTimer) -> None:
        if earlier := self._timers.pop(timer.key, None):
            earlier.cancel()
        if timer.seconds is not None:
            self._timers[timer.key] = self._loop.call_later(timer.seconds, self._fire, timer.key)

    def _fire(self, key: Hashable) -> None:
        del self._timers[key]
        self.deliver(TimerFired(key))

    def _compute(self, compute: Compute) -> None:
        key = compute.key

        def run() -> Computed:
            try:
                return Computed(key, compute.job())
            except Exception as error:
                return Computed(key, error=error)

        self._loop.run_in_executor(None, run).add_done_callback(lambda done: self.deliver(done.result()))


def announce(address: Address) -> None:
    """The first line of every server's output, which launchers wait for."""
    print(f"listening on {address}", flush=True)
