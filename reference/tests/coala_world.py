"""Hosts cores in one process, with a virtual clock and no sockets."""

import heapq
import itertools
from collections import deque

import numpy as np

from wireproof_protos.coala.dialects import COALA
from wireproof_protos.coala.writer import linear, write_model
from wireproof_reference.calls import Call, Failure
from wireproof_reference.core import Compute, Computed, Persist, Received, Send, SetTimer, Started, TimerFired

TESTER = "tester"


def constant_model(value, *, inputs=4, **buffers):
    weight, bias = np.full((2, inputs), value, "f4"), np.full(2, value, "f4")
    return write_model(linear(weight, bias, {name: np.asarray(each) for name, each in buffers.items()}))


class World:
    """A call to an address without a core stays in `unanswered`; one to an address in `down` fails."""

    def __init__(self, cores):
        self.cores, self.down, self.now = dict(cores), set(), 0.0
        self.unanswered, self.answers, self.durable, self.work = [], {}, {}, []
        self._events, self._timers, self._due, self._ids = deque(), {}, [], itertools.count()
        for address in cores:
            self.deliver(address, Started())

    def start_call(self, address, name, request, dialect=COALA):
        call = Call(next(self._ids), dialect.method(name), dialect.to_wire(request))
        self.deliver(address, Received(TESTER, call))
        return call.id

    def call(self, address, name, request, dialect=COALA):
        return dialect.from_wire(self.answers[self.start_call(address, name, request, dialect)])

    def take_calls(self):
        calls, self.unanswered = self.unanswered, []
        return calls

    def wait(self, seconds):
        end = self.now + seconds
        while self._due and self._due[0][0] <= end:
            self.now, number, timer = heapq.heappop(self._due)
            if self._timers.get(timer) == number:
                self.deliver(timer[0], TimerFired(timer[1]))
        self.now = end

    def deliver(self, address, event):
        self._events.append((address, event))
        while self._events:
            address, event = self._events.popleft()
            for effect in self.cores[address].handle(event, self.now):
                self._carry_out(address, effect)

    def _carry_out(self, address, effect):
        match effect:
            case Send(peer, reply) if peer == TESTER:
                self.answers[reply.id] = reply.body
            case Send(peer, Call(call_id)) if peer in self.down:
                self._events.append((address, Received(peer, Failure(call_id, "UNAVAILABLE"))))
            case Send(peer, message) if peer in self.cores:
                self._events.append((peer, Received(address, message)))
            case Send(peer, message):
                self.unanswered.append((peer, message))
            case SetTimer(key, seconds):
                number = self._timers[address, key] = next(self._ids)
                if seconds is not None:
                    heapq.heappush(self._due, (self.now + seconds, number, (address, key)))
            case Persist(writes):
                for write in writes:
                    self.durable.setdefault(write.table, {})[write.key] = write.value
            case Compute(key, job, work):
                self.work.append(work)
                try:
                    self._events.append((address, Computed(key, job())))
                except Exception as error:
                    self._events.append((address, Computed(key, error=error)))
