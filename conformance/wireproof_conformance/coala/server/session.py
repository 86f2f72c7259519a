"""The server suite's state: the settings in force, the undisturbed runs, and whether the server is still sound."""

import contextlib
import itertools
import json
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from wireproof_conformance.coala import settings_file
from wireproof_conformance.coala.calls import Reply
from wireproof_conformance.coala.patience import Patience
from wireproof_conformance.coala.server import knowledge as keys
from wireproof_conformance.coala.server.diagnosis import diagnose
from wireproof_conformance.coala.server.evidence import aggregates
from wireproof_conformance.coala.server.knowledge import Knowledge
from wireproof_conformance.coala.server.options import TRACKER_PLACEHOLDER, Aggregation, ServerOptions
from wireproof_conformance.coala.server.profiles import Profiles
from wireproof_conformance.coala.server.stage import Stage
from wireproof_conformance.coala.server.survey import Survey
from wireproof_conformance.coala.server.tracker import MOST_REPORT_BYTES, Reports
from wireproof_conformance.coala.server.training import Setup, Stalled, Training
from wireproof_conformance.coala.server.uploads import Habits
from wireproof_conformance.coala.session import CoalaSession
from wireproof_conformance.coala.settings_file import Flat
from wireproof_conformance.coala.specimens import NOT_A_PICKLE, Specimen
from wireproof_conformance.engine import Failed, Inconclusive, NotRun, Run, TargetLost, Unsupported
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.engine.sockets import wait_for
from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb

MOST_CLIENTS = 32
SPARE_CLIENTS = 2
"""In the undisturbed run, so that the server has a choice."""
LONGEST_HOLD = 10
ORDINARY = Habits()
_DEFAULTS = settings_file.in_effect({})


class ServerSession(CoalaSession):
    role = "server"
    ability = "completes an ordinary run"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert isinstance(run.options, ServerOptions)
        self.options = run.options
        self.specimen = Specimen.chosen(self.options)
        self.profiles = Profiles(run, self.options)
        self.patience = Patience(run)
        self.custom = self.options.aggregation == Aggregation.CUSTOM
        self._surveys: dict[str, Survey] = {}
        self._reports = Reports()
        self._trainings: list[Training] = []
        self._latest: Training | None = None
        self._reports_in_full = False
        # Upstream remembers a client's address by its id for as long as it runs.
        self._ids = map(f"wp{secrets.token_hex(2)}-{{}}".format, itertools.count())
        self._wedged = self._repeatable = False

    def open(self) -> None:
        if self.options.tracker_addr:
            asked = Address.parse(self.options.tracker_addr)
            bound = self.listen(
                "the tracker",
                "TrackingService",
                self._report,
                MOST_REPORT_BYTES,
                asked,
                "--tracker-addr",
                self.resources,
            )
            self.fill_in(TRACKER_PLACEHOLDER, bound)
        with ExitStack() as trial:
            self._open_stage(1, trial)
        self.fill_in(settings_file.PLACEHOLDER, self.profiles.file)
        self.profiles.write(self.profiles.base)
        super().open()

    def revive(self) -> None:
        super().revive()
        self.patience.forget()
        if self.restartable:
            self._wedged, self._latest = False, None

    @property
    def knowledge(self) -> Knowledge:
        return self.profiles.knowledge

    @property
    def per_round(self) -> int:
        """The size of a roster of which every client is selected."""
        self.survey.started()
        return int(min(self.knowledge.get(keys.PER_ROUND), MOST_CLIENTS))

    def require(self, settings: Flat) -> None:
        """Get the server these settings, or end a check that says nothing about a server without them."""
        self.profiles.ask_for(settings)
        for key, wanted in settings.items():
            if key not in self.knowledge.stated:
                self.survey.started()
            actual = self.knowledge.get(key)
            if actual is None:
                self.survey.completed()
                raise keys.unknown(key)
            if actual == wanted:
                continue
            setting = f"{key} {json.dumps(actual)}"
            if key in self.knowledge.stated or wanted != _DEFAULTS[key]:
                raise Unsupported(f"The server runs with {setting}.")
            reason = f"The server acts as with {setting}, which is right only if it was set so."
            raise NotRun(reason, option="--settings")

    def require_several_clients(self) -> None:
        if self.per_round < 2:
            raise NotRun("This check needs a server with at least 2 clients in a round.", option="--settings")

    @property
    def survey(self) -> Survey:
        """The undisturbed run under the settings that the running check has asked for."""
        if self.profiles.wanted not in self._surveys:
            self._take_survey()
        return self._surveys[self.profiles.wanted]

    @contextlib.contextmanager
    def stage(self, size: int | None = None) -> Iterator[Stage]:
        """Clients for runs of a check's own. Whatever goes wrong in those is that check's failure."""
        self.survey.completed()
        limit = self.knowledge.get(keys.ROUND_TIMEOUT)
        if limit and limit < LONGEST_HOLD and self.profiles.wanted == self.profiles.base:
            reason = f"This check may hold uploads back, so it needs a round_timeout of at least {LONGEST_HOLD} s."
            raise NotRun(reason, option="--settings")
        self.recover()
        with self._stage(self.per_round if size is None else size) as stage:
            yield stage

    @contextlib.contextmanager
    def training(self, habits: Habits = ORDINARY, size: int | None = None) -> Iterator[Training]:
        with self.stage(size) as stage:
            yield self.begin(stage, habits)

    def prepare(self, stage: Stage, habits: Habits = ORDINARY, roster: Sequence[pb.Client] | None = None) -> Training:
        """A run that has yet to begin."""
        if self._reports_in_full and (latest := self._latest) and latest.phases and latest.reply and latest.reply.ok:
            # Or the last run's reports could be taken for this one's.
            self._wait_for_reports(latest)
        self._reports = Reports()
        setup = Setup(self.run, self.caller, self.patience, self.knowledge, self.specimen, self._reports)
        self._latest = Training(setup, stage, stage.clients if roster is None else roster, habits)
        self._trainings.append(self._latest)
        return self._latest

    def begin(self, stage: Stage, habits: Habits = ORDINARY, roster: Sequence[pb.Client] | None = None) -> Training:
        training = self.prepare(stage, habits, roster)
        training.begin()
        return training

    def expect_as_undisturbed(self, training: Training, despite: str = "", number: int = 0) -> None:
        """Play it out. It should end as the undisturbed run did, with the same aggregate in that round."""
        self.survey.expect_same_ending(training)
        if self._repeatable or not self.custom:
            self.survey.expect_same_aggregate(training, number, despite)

    def require_repeatable(self) -> None:
        """For a check that rests on equal uploads giving equal aggregates, which a rule that adds noise does not."""
        self.survey.aggregates()
        if self.custom and not self._repeatable:
            with self.training() as training:
                self.survey.expect_same_ending(training)
            with self.trying(otherwise=Inconclusive("The server's rule gives other aggregates for the same uploads.")):
                self.survey.expect_same_aggregate(training)
            self._repeatable = True

    def recover(self) -> None:
        if self.lost:
            raise self.lost
        if self.profiles.wanted != self.profiles.running:
            self._switch_settings()
        elif culprit := self.doubted_since:
            sound = not (self._wedged and self.restartable) and self.still_works()
            self.doubted_since, self._wedged = "", False
            if not sound and self.restartable:
                self.restart()
            elif not sound:
                raise self.lost_since(culprit)

    def do_ordinary_work(self) -> list[Reply]:
        training = self.survey.completed()
        if training.reply and not training.reply.ok:
            raise training.ended_too_soon(expected="SC_OK from Run")
        calls = [upload.call for phase in training.phases for upload in phase.uploads]
        return [call.reply for call in calls if call and call.reply]

    def send_undecodable(self) -> Reply:
        self.recover()
        with self._stage(1) as stage:
            self.doubt()
            return self.run_undecodable(stage)

    def run_undecodable(self, stage: Stage) -> Reply:
        training = self.prepare(stage)
        training.begin(NOT_A_PICKLE)
        training.play_out()
        assert training.reply
        return training.reply

    def expect_to_serve_after_undecodable(self) -> None:
        with self.stage() as stage:
            with self.judging("FL-RUN-006"):
                self.survey.expect_same_ending(self.begin(stage))
            self.run_undecodable(stage)
            upload = pb.UploadRequest(client_id="nobody", content=pb.UploadContent(data=NOT_A_PICKLE, data_size=1))
            self.caller.call("Upload", upload)
            self.survey.expect_same_ending(self.begin(stage))

    def await_reports(self, training: Training) -> None:
        """A server may report after Run has answered."""
        if self._wait_for_reports(training):
            self._reports_in_full = True
        training.exchange = self.run.transcript.exchange()

    def _wait_for_reports(self, training: Training) -> bool:
        if not (self.options.tracker_addr and self.knowledge.get(keys.SERVER_TRACK)):
            return False
        self._latest = None
        last = [upload.header for upload in training.phases[-1].uploads]
        return wait_for(lambda: training.reports.cover(len(training.trainings), last), self.run.deadline(5.0))

    def _report(self, request: object) -> pb.Status:
        status = self._reports.accept(request)
        if isinstance(request, pb.TrackTaskMetricRequest) and not self.knowledge.stated:
            self.knowledge.stated.update(self._reports.settings)
        return status

    def _take_survey(self) -> None:
        self.recover()
        size = self.knowledge.get(keys.PER_ROUND) or _DEFAULTS[keys.PER_ROUND]
        survey = self._play_undisturbed(min(size + SPARE_CLIENTS, MOST_CLIENTS))
        offered = len(survey.training.roster)
        wants_more = offered <= self.knowledge.stated.get(keys.PER_ROUND, MOST_CLIENTS) and offered < MOST_CLIENTS
        if wants_more and survey.obstacle is None and len(survey.training.trainings[0].operations) == offered:
            # It took the whole roster. A larger one shows how many it wants, if it will run again.
            larger = self._play_undisturbed(MOST_CLIENTS)
            survey = survey if larger.obstacle else larger
        self._surveys[self.profiles.wanted] = survey
        if isinstance(survey.obstacle, Failed):
            self.run.charge(survey.culprit, survey.obstacle)
            self.doubted_since = self.doubted_since and survey.culprit
            if survey.culprit == "FL-TEST-002":
                self.patience.hopeless.add("test")
        survey.infer()
        if survey.obstacle is None:
            self.await_reports(survey.training)
        if self.profiles.wanted == self.profiles.base:
            self.run.facts.update(self.knowledge.summary())

    def _play_undisturbed(self, size: int) -> Survey:
        trouble: Failed | None = None
        try:
            with self._stage(size) as stage:
                survey = Survey(self, self.begin(stage), self.knowledge)
                survey.training.play_out()
        except (Stalled, TargetLost) as error:
            trouble = error
        varied = self.profiles.wanted != self.profiles.base
        diagnose(survey, trouble, self.options, self.run.requirement_id if varied else "")
        if isinstance(trouble, TargetLost) and self.restartable:
            self.restart()
        return survey

    def _switch_settings(self) -> None:
        self.profiles.write(self.profiles.wanted)
        try:
            self.revive()
        except InputError as error:
            self.profiles.write(self.profiles.base)
            self.restart()
            raise Inconclusive(f"The server does not start with the settings that this needs: {error}") from None

    def still_works(self) -> bool:
        """Whether an ordinary run still goes as it did."""
        survey = self._surveys.get(self.profiles.running)
        if survey is None or survey.obstacle:
            # A run that failed for want of an option says nothing against a server.
            excused = survey is None or (not self.restartable and not isinstance(survey.obstacle, Failed))
            return excused and not self._wedged
        try:
            with self._stage(self.per_round) as stage:
                # A run whose caller has gone may still be ending.
                for _ in range(10):
                    training = self.begin(stage)
                    if not (training.await_reply_or_operation() and training.is_refused_as_busy):
                        break
                    time.sleep(0.3)
                survey.expect_same_ending(training)
                if not self.custom and aggregates(self, survey.training):
                    survey.expect_same_aggregate(training)
        except Outcome as outcome:
            # Being blocked says that the models cannot be compared, as was so before.
            return isinstance(outcome, NotRun) and outcome.blocked_by.startswith("FL-PAY")
        return True

    @contextlib.contextmanager
    def _stage(self, size: int) -> Iterator[Stage]:
        with ExitStack() as listeners:
            stage = self._open_stage(size, listeners)
            self.run.transcript.start_exchange()
            try:
                yield stage
            except Outcome as outcome:
                if isinstance(outcome, Failed) and outcome.exchange is None:
                    outcome.exchange = self.run.transcript.exchange()
                self.doubt()
                if not isinstance(outcome, TargetLost):
                    self._wind_down()
                raise
            else:
                self._wind_down()
            finally:
                while self._trainings:
                    self._trainings.pop().cancel()

    def _wind_down(self) -> None:
        for training in self._trainings:
            if not training.wind_down(rescue=not self.restartable):
                self.doubt()
                self._wedged |= training.reply is None

    def _open_stage(self, size: int, listeners: ExitStack) -> Stage:
        stage, options = Stage(), self.options
        advertised = options.advertise or LOOPBACK
        place, flag = Address(options.bind or advertised), "--bind" if options.bind else "--advertise"
        for position in range(size):
            client_id = next(self._ids)
            receive, most = stage.receiver(position), self.specimen.most_message_bytes
            bound = self.listen(f"client {client_id}", "ClientService", receive, most, place, flag, listeners)
            # No index is the client's position, and they are not in order.
            index = 40 + (7 * position + 5) % 71
            stage.clients.append(
                pb.Client(client_id=client_id, address=str(Address(advertised, bound.port)), index=index)
            )
        return stage
