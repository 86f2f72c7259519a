"""One Run, with the suite as its driver and its clients."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wireproof_conformance.coala.calls import SILENCE, Caller, OpenCall, Reply
from wireproof_conformance.coala.patience import QUIET, Patience
from wireproof_conformance.coala.server.knowledge import (
    IN_SERVER,
    PER_ROUND,
    ROUND_TIMEOUT,
    ROUNDS,
    TEST_ALL,
    TEST_MODE,
    Knowledge,
)
from wireproof_conformance.coala.server.stage import Operation, Phase, Stage
from wireproof_conformance.coala.server.tracker import Reports
from wireproof_conformance.coala.server.uploads import Author, Habits, Upload
from wireproof_conformance.coala.specimens import Specimen
from wireproof_conformance.engine import Entry, Failed, Run
from wireproof_protos.pb import coala as pb

PAUSE = 0.05
"""Twice in each phase. Upstream hangs if the last upload comes before it has begun to wait."""
LONGEST_RUN, SAMPLE_ROUNDS = 12, 3
"""A run of more rounds than the first is stopped after the second."""
MOST_ROUNDS = 100
MOST_TESTS_IN_A_ROW = 3


class Stalled(Failed):
    """The server did not go on, or ended the run before its time."""


@dataclass(frozen=True)
class Setup:
    """What a run needs of the session."""

    run: Run
    caller: Caller
    patience: Patience
    knowledge: Knowledge
    specimen: Specimen
    reports: Reports


class Training:
    def __init__(self, setup: Setup, stage: Stage, roster: Sequence[pb.Client], habits: Habits) -> None:
        self.stage, self.roster, self.reports = stage, list(roster), setup.reports
        self.author = Author(setup.run, setup.caller.dialect, setup.specimen, habits)
        self.initial = self.author.initial_model()
        self.phases: list[Phase] = []
        self.exchange: list[Entry] = []
        """The whole run, once it is over."""
        self.answered_early = False
        self.stopped = self.stalled = self.over = False
        self._setup, self._knowledge, self._reverse = setup, setup.knowledge, habits.reverse
        self._came_short = False
        self._began = 0.0
        self._call: OpenCall | None = None

    def begin(self, model: bytes | None = None, deadline: float | None = None) -> None:
        request = pb.RunRequest(model=self.initial.pickle if model is None else model, clients=self.roster)
        self.stage.expect_models(len(self.initial.pickle))
        title, self._began = f"Run with {len(self.roster)} clients", time.monotonic()
        self._call = self._setup.caller.begin("Run", request, title, deadline, self.stage.wake)

    @property
    def reply(self) -> Reply | None:
        return self._call.reply if self._call else None

    @property
    def is_refused_as_busy(self) -> bool:
        return self.reply is not None and self.reply.has(pb.SC_ALREADY_EXISTS) and not self.stage.inbox

    @property
    def trainings(self) -> list[Phase]:
        return [phase for phase in self.phases if phase.is_training]

    @property
    def tests(self) -> list[Phase]:
        return [phase for phase in self.phases if not phase.is_training]

    @property
    def reached_its_end(self) -> bool:
        rounds = self._knowledge.get(ROUNDS)
        if not rounds or len(self.trainings) < rounds:
            return False
        return not self.phases[-1].is_training or self._knowledge.get(TEST_MODE) == IN_SERVER

    def await_reply_or_operation(self, step: str = "start") -> bool:
        return self._setup.patience.wait(step, self.stage.changed, lambda: self.stage.inbox or self.reply)

    def next_phase(self) -> Phase | None:
        """With all of its operations, or None if the run is over."""
        if self.over or not self._await_operation():
            self.over, self.exchange = True, self.exchange or self._setup.run.transcript.exchange()
            return None
        first = self.stage.inbox.pop(0)
        if self.phases and self._continues(self.phases[-1], first):
            phase = self.phases[-1]
            phase.operations.append(first)
            phase.in_instalments = True
        else:
            phase = Phase([first], len(self.trainings) - (not first.key[0]))
            self.phases.append(phase)
            self._gather(phase)
        self._pause()
        self._absorb(phase)
        if not phase.in_instalments:
            phase.operations.sort(key=lambda operation: operation.position)
        phase.exchange = self._setup.run.transcript.exchange()
        self._require_an_end_in_sight(phase)
        self.stage.expect_models(len(self.initial.pickle))
        return phase

    def next_training(self) -> Phase:
        """Plays any test that comes before it."""
        while phase := self.next_phase():
            if phase.is_training:
                return phase
            self.complete(phase)
        raise self.ended_too_soon()

    def prepare(self, phase: Phase, rank: int) -> Upload:
        operation = phase.operations[rank]
        client_id = self.stage.clients[operation.position].client_id
        return self.author.upload(operation.request, client_id, phase.round_number, rank % len(phase.operations))

    def upload(self, phase: Phase, rank: int) -> OpenCall:
        upload = phase.operations[rank].upload = self.prepare(phase, rank)
        upload.call = self.send(upload.request())
        return upload.call

    def send(self, request: pb.UploadRequest, remark: str = "") -> OpenCall:
        """Waits a little for the answer, to keep the order. A server may hold it back until the phase is full."""
        title = f"Upload from {request.client_id} for round {request.round_id}{remark}"
        call = self._setup.caller.begin("Upload", request, title, 2 * self._setup.run.timeout, self.stage.wake)
        self._watch(lambda: call.reply, 1.0)
        return call

    def answer_to(self, call: OpenCall) -> Reply:
        if not self._setup.patience.wait("upload", self.stage.changed, lambda: call.reply) or not call.reply:
            self._setup.caller.require_alive()
            waited = f"none within {self._setup.patience.seconds('upload'):.0f} s"
            raise Failed(
                "The answer to Upload", expected="an answer that does not wait for other clients", received=waited
            )
        return call.reply

    def complete(self, phase: Phase) -> None:
        """Upload what is outstanding, but nothing once the server has moved on: upstream would count it later."""
        ranks = [rank for rank, operation in enumerate(phase.operations) if not operation.upload]
        for rank in reversed(ranks) if self._reverse else ranks:
            sent = len(phase.uploads)
            if sent == len(phase.operations) - 1:
                self._pause()
            # With test_all, upstream waits only for as many results as a round has clients.
            overfull = not phase.is_training and sent == self._knowledge.get(PER_ROUND)
            if sent and self.moves_on(phase, QUIET if overfull else 0):
                return
            self.answered_early |= self.reply is not None
            self.upload(phase, rank)

    def moves_on(self, phase: Phase, seconds: float = QUIET) -> bool:
        """Whether the server leaves this phase within that time."""

        def left() -> bool:
            ended = self.reply is not None and not self.answered_early and not self._detached
            return ended or any(not self._continues(phase, operation) for operation in self.stage.inbox)

        return self._watch(left, seconds) if seconds else self.stage.wait(left, 0)

    def play_out(self) -> None:
        """To the end of the run, which is asked to stop if it is long."""
        if self.phases and not self.over and not self.moves_on(self.phases[-1], 0):
            self.complete(self.phases[-1])
        while phase := self.next_phase():
            if phase.is_training and not phase.in_instalments and phase.round_number == self._last_round_wanted():
                self.stop()
            self.complete(phase)

    def ended_too_soon(self, expected: str = "") -> Stalled:
        gave_up = self._detached or self.answered_early
        return self._stall("no further operation" if gave_up else f"Run's answer, {self.reply}", expected)

    def stop(self) -> Reply:
        reply = self._setup.caller.call("Stop", pb.StopRequest())
        self.stopped |= reply.ok
        return reply

    def wind_down(self, *, rescue: bool) -> bool:
        """Leave the server idle if that can be done, and say whether the run ended in the ordinary way."""
        if self._call is None:
            return True
        with contextlib.suppress(Stalled):
            if not self.stalled:
                self.play_out()
        if self.stalled and rescue and not self.reply:
            self._rescue()
        return not self.stalled and not self._detached and (not self.phases or bool(self.reply and self.reply.ok))

    def abandon(self) -> None:
        """Play no more of it."""
        self.stage.inbox.clear()
        self.over, self.stalled = True, self.reply is None

    def cancel(self) -> None:
        if self._call:
            self._call.cancel()

    def _require_an_end_in_sight(self, phase: Phase) -> None:
        if self._is_flooded(phase):
            raise self._stall(f"more than {len(phase.operations) - 1} operations for {phase}", "one for each client")
        if self.stage.room < 0:
            raise self._stall("far more bytes than that", "operations with models of the size given in Run")
        if phase.round_number > MOST_ROUNDS:
            raise self._stall(f"{phase}, long after Stop", "the end of the run")
        latest = self.phases[-MOST_TESTS_IN_A_ROW - 1 :]
        if len(latest) > MOST_TESTS_IN_A_ROW and not any(each.is_training for each in latest):
            raise self._stall("one TEST after another")

    def _is_flooded(self, phase: Phase) -> bool:
        return len(phase.operations) > 2 * len(self.stage.clients)

    def _rescue(self) -> None:
        """Upstream wakes up for a second set of uploads if it slept through the first."""
        self.stop()
        if self.phases and not self.moves_on(self.phases[-1]):
            for upload in self.phases[-1].uploads:
                self.send(upload.request(), ", again")
        if self.stage.wait(lambda: self.stage.inbox or self.reply, 2 * QUIET):
            with contextlib.suppress(Stalled):
                self.play_out()

    @property
    def _detached(self) -> bool:
        return self.reply is not None and self.reply.response.code == "DEADLINE_EXCEEDED"

    def _last_round_wanted(self) -> int:
        rounds = self._knowledge.get(ROUNDS)
        if rounds is None:
            return LONGEST_RUN
        # One round beyond the configured number is evidence enough.
        return int(rounds) if 0 < rounds <= LONGEST_RUN else SAMPLE_ROUNDS - 1

    def _await_operation(self) -> bool:
        patience, stage = self._setup.patience, self.stage
        step = "start" if not self.phases else "aggregate" if self.phases[-1].is_training else "test"
        if not self.await_reply_or_operation(step):
            self._setup.caller.require_alive()
            raise self._stall(f"nothing within {patience.seconds(step):.0f} s")
        if self.phases and (limit := self._knowledge.get(ROUND_TIMEOUT)):
            self.phases[-1].may_have_timed_out = time.monotonic() - self._began >= limit
        if (reply := self.reply) and not stage.inbox:
            if reply.response.code in SILENCE:
                self._setup.caller.require_alive()
            # A server may answer Run at once and train afterwards.
            unfinished = self._knowledge.get(ROUNDS) and not self.reached_its_end and not self.stopped
            if self._detached or (reply.ok and (self.answered_early or not self.phases)):
                stage.wait(lambda: stage.inbox, patience.seconds(step) if unfinished or not self.phases else 2 * QUIET)
            elif reply.ok and not self.reached_its_end:
                self._watch(lambda: stage.inbox, QUIET)
        return bool(stage.inbox)

    def _gather(self, phase: Phase) -> None:
        def has(count: int) -> bool:
            self._absorb(phase)
            return len(phase.operations) >= count or bool(self.stage.inbox)

        expected = None if self._came_short else self._expected_size(phase)
        if expected is None:
            while not has(len(self.roster)) and self._watch(lambda: self.stage.inbox, QUIET):
                pass
        elif not self._setup.patience.wait("distribute", self.stage.changed, lambda: has(expected)):
            self._came_short = True

    def _expected_size(self, phase: Phase) -> int | None:
        if not phase.is_training and self._knowledge.get(TEST_ALL):
            return len(self.roster)
        if per_round := self._knowledge.get(PER_ROUND):
            return int(min(per_round, len(self.roster)))
        return len(self.trainings[0].operations) if self.trainings and self.trainings[0] is not phase else None

    def _absorb(self, phase: Phase) -> None:
        """Operations that disagree on the round, or come twice, still belong together if no upload parts them."""
        while self.stage.inbox and not phase.in_instalments and not self._is_flooded(phase):
            waiting = self.stage.inbox[0]
            repeated = waiting.position in phase.positions
            if waiting.key[0] != phase.is_training or (repeated and phase.uploads):
                return
            phase.operations.append(self.stage.inbox.pop(0))

    @staticmethod
    def _continues(phase: Phase, operation: Operation) -> bool:
        return operation.key == phase.operations[0].key and operation.position not in phase.positions

    def _watch(self, seen: Callable[[], object], seconds: float) -> bool:
        """For what may never come. With a round trip halfway, no stall of either side can use up all of the time."""
        if self.stage.wait(seen, seconds / 2):
            return True
        self._setup.caller.require_alive()
        return self.stage.wait(seen, seconds / 2)

    def _pause(self) -> None:
        """The round trip makes sure that a busy machine has given the server some time too."""
        self._setup.caller.require_alive()
        self.stage.wait(lambda: False, PAUSE)
        self.answered_early |= self.reply is not None and not self.phases[-1].uploads

    def _stall(self, received: str, expected: str = "") -> Stalled:
        self.stalled, self.exchange = True, self.exchange or self._setup.run.transcript.exchange()
        if self.phases:
            subject = f"What follows the uploads for {self.phases[-1]}"
            usual = "the next operations, or SC_OK from Run after the last round"
        else:
            subject, usual = "What follows Run", "Operate at the addresses in the roster"
        return Stalled(subject, expected=expected or usual, received=received, exchange=self.exchange)
