"""The client suite's state: one operation at a time, and whether the client still serves."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator

from wireproof_conformance.coala import settings_file
from wireproof_conformance.coala.calls import Reply
from wireproof_conformance.coala.client.jobs import Done, Job, Mailbox
from wireproof_conformance.coala.client.options import SERVER_PLACEHOLDER, ClientOptions
from wireproof_conformance.coala.options import SHAPE_OPTION
from wireproof_conformance.coala.patience import QUIET, Patience
from wireproof_conformance.coala.session import CoalaSession
from wireproof_conformance.coala.specimens import NOT_A_PICKLE, Specimen, layout_failure, shapes
from wireproof_conformance.engine import Failed, Inconclusive, NotRun, Run, TargetLost, once
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_protos.address import Address
from wireproof_protos.coala.models import Model, read_model
from wireproof_protos.coala.performance import read_performance
from wireproof_protos.coala.pickles import Unreadable
from wireproof_protos.pb import coala as pb

ORDINARY = Job()


class ClientSession(CoalaSession):
    role = "client"
    ability = "does an ordinary operation"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert isinstance(run.options, ClientOptions)
        self.options = run.options
        self.specimen = Specimen.chosen(self.options)
        self.mailbox, self.patience = Mailbox(), Patience(run)
        self.tracking = self.options.track
        self.variable = settings_file.PLACEHOLDER in self.options.launch_text
        self.used = False
        """Whether this process has had an operation from us."""
        self._settings = run.scratch / "settings.yaml"
        self._ever_uploaded = False
        self._last_upload = -math.inf
        self._latest_reply: Reply | None = None

    def open(self) -> None:
        asked = Address.parse(self.options.server_addr or "")
        receive, most = self.mailbox.receive, self.specimen.most_message_bytes
        bound = self.listen("the server", "ServerService", receive, most, asked, "--server-addr", self.resources)
        self.resources.callback(self.mailbox.answering.set)
        self.fill_in(SERVER_PLACEHOLDER, bound)
        self.fill_in(settings_file.PLACEHOLDER, self._settings)
        self._write_settings()
        super().open()

    def revive(self) -> None:
        self._write_settings()
        super().revive()
        self.patience.forget()
        if self.restartable:
            self.used = False

    def recover(self) -> None:
        if self.lost:
            raise self.lost
        if (culprit := self.doubted_since) in ("", self.run.requirement_id):
            return
        self.doubted_since = ""
        if self.restartable:
            self.restart()
        elif not self.still_works():
            raise self.lost_since(culprit)
        self.run.transcript.start_exchange()

    def still_works(self) -> bool:
        if self._ever_uploaded:
            try:
                self.perform(Job(epochs=0))
            except Outcome:
                return False
        return True

    @contextlib.contextmanager
    def fresh_process(self, *, tracking: bool | None = None) -> Iterator[None]:
        """A client that has seen no operation, and that no later check gets."""
        usual = self.tracking
        self.tracking = usual if tracking is None else tracking
        try:
            if self.used or self.tracking != usual:
                self.restart()
            yield
        finally:
            self.tracking = usual
            self.doubt()

    def send(self, job: Job) -> tuple[pb.OperateRequest, Reply]:
        self.recover()
        config = pb.OperateConfig(
            batch_size=job.batch_size,
            seed=self.options.seed % 2**31,
            task_id=job.task_id,
            round_id=next(self.mailbox.rounds),
            track=self.tracking if job.track is None else job.track,
        )
        if job.test:
            config.test_batch_size = job.batch_size
        else:
            # With no epoch a client never runs the model, which then need not fit its data.
            config.local_epoch = int(self.options.describes_data) if job.epochs is None else job.epochs
            config.optimizer.CopyFrom(pb.Optimizer(type=job.optimizer, lr=job.lr, momentum=0.5))
        request = pb.OperateRequest(
            type=pb.OP_TYPE_TEST if job.test else pb.OP_TYPE_TRAIN,
            model=(job.model or self.usual_model).pickle if job.payload is None else job.payload,
            data_index=self.options.data_index if job.index is None else job.index,
            config=config,
        )
        self.used = True
        title = f"Operate {'TEST' if job.test else 'TRAIN'} for round {config.round_id}"
        reply = self._latest_reply = self.caller.call("Operate", request, title)
        if not self.restartable and (job.payload is not None or not reply.ok):
            self.doubt()
        return request, reply

    def perform(self, job: Job = ORDINARY) -> Done:
        """Fails the running check unless an upload comes of it."""
        self.recover()
        self.mailbox.take_all()
        began = time.monotonic()
        request, reply = self.send(job)
        if not reply.ok and not self.mailbox.wait(3 * QUIET):
            if reply.refused and began - self._last_upload < QUIET:
                # A client may count as busy until it has dealt with our answer to its last upload.
                return self.perform(job)
            raise reply.failure("SC_OK and then an upload")
        step = f"{request.type}/{request.data_index}/{request.config.local_epoch}/{len(request.model).bit_length()}"
        self.await_uploads(1, step, f"Operate for round {request.config.round_id}")
        with self.mailbox.changed:
            upload, arrived = self.mailbox.uploads.pop(0)
        self._ever_uploaded = True
        self.caller.require_alive()
        self._last_upload = time.monotonic()
        return Done(
            job.model or self.usual_model, request, reply, upload, arrived - began, self.run.transcript.exchange()
        )

    def await_uploads(self, count: int, step: str, after: str) -> None:
        waited = self.patience.seconds(step)
        if not self.patience.wait(step, self.mailbox.changed, lambda: len(self.mailbox.uploads) >= count):
            self.doubt()
            self.caller.require_alive()
            expected = "an Upload at --server-addr" if count == 1 else f"{count} uploads"
            received = f"{len(self.mailbox.uploads) or 'none'} within {waited:.0f} s"
            raise Failed(
                f"What follows {after}", expected=expected, received=received, exchange=self.run.transcript.exchange()
            )

    @once
    def usual_model(self) -> Model:
        return self.specimen.nudged(self.run.random("usual model"))

    @property
    def training(self) -> Done:
        """An ordinary TRAIN. Checks ask for it before their own, so that a client that does none fails only once."""
        return self._outcome_of("FL-CLI-002", self._training)

    @property
    def test(self) -> Done:
        """An ordinary TEST."""
        if not self.options.describes_data:
            self.require_fit()
        return self._outcome_of("FL-CLI-003", self._test)

    def require_fit(self) -> None:
        """For a check in which the client has to run the model on its data."""
        _ = self.training, self._fit

    def model_in(self, done: Done, blaming: str = "FL-PAY-003") -> Model:
        """With the names and shapes of the model that was sent."""
        try:
            model = read_model(done.upload.content.data)
        except Unreadable as error:
            expected = "a pickle of a whole module"
            failure = Failed(
                "The data of a PARAMS upload", expected=expected, received=str(error), exchange=done.exchange
            )
            raise self.run.blame("FL-PAY-001", failure) from None
        if shapes(model) != shapes(done.model):
            changed = layout_failure(model, done.model, "in the upload", done.exchange)
            assert changed
            raise self.run.blame(blaming, changed)
        return model

    def results_in(self, done: Done) -> dict[str, float]:
        try:
            return read_performance(done.upload.content.data, self.dialect)
        except Unreadable as error:
            subject, expected = "The data of a PERFORMANCE upload", "a pickle of a Performance message"
            failure = Failed(subject, expected=expected, received=str(error), exchange=done.exchange)
            raise self.run.blame("FL-PAY-004", failure) from None

    def do_ordinary_work(self) -> list[Reply]:
        return [self.training.reply]

    def send_undecodable(self) -> Reply:
        return self.send(Job(payload=NOT_A_PICKLE))[1]

    def expect_to_serve_after_undecodable(self) -> None:
        _ = self.training
        self.send_undecodable()
        self.mailbox.wait(QUIET)
        self.perform()

    @once
    def _training(self) -> Done | Failed:
        return self._first(ORDINARY, pb.DATA_TYPE_PARAMS)

    @once
    def _test(self) -> Done | Failed:
        return self._first(Job(test=True), pb.DATA_TYPE_PERFORMANCE)

    @once
    def _fit(self) -> None:
        if self.options.describes_data:
            return
        try:
            self.perform(Job(epochs=1))
        except TargetLost:
            raise
        except Failed as failure:
            # A real client accepts a model that does not fit, and stays silent.
            if (reply := self._latest_reply) and (reply.ok or reply.speaks_of_a_misfit):
                raise self._unfit from None
            raise Inconclusive(f"The client did not train: {failure.received}.", option=SHAPE_OPTION) from None

    @property
    def _unfit(self) -> NotRun:
        return NotRun("The client does not take a model for 4 inputs and 2 classes.", option=SHAPE_OPTION)

    def _first(self, job: Job, kind: int) -> Done | Failed:
        try:
            done = self._perform_inferring_tracking(job)
        except TargetLost as lost:
            self.doubt()
            if self.restartable:
                self.restart()
            return Failed(lost.subject, expected=lost.expected, received=lost.received)
        except Failed as failure:
            reply = self._latest_reply
            if reply and reply.speaks_of_a_misfit and not self.options.describes_data:
                raise self._unfit from None
            return failure
        if done.upload.content.type != kind:
            expected, received = (_type_name(each) for each in (kind, done.upload.content.type))
            return Failed("The type of the upload", expected=expected, received=received, exchange=done.exchange)
        return done

    def _perform_inferring_tracking(self, job: Job) -> Done:
        """A real client that was started with tracking stays silent unless the operation has the flag too."""
        try:
            return self.perform(job)
        except Failed as failure:
            if isinstance(failure, TargetLost) or self._ever_uploaded or self.tracking or self.variable:
                raise
            with self.trying(otherwise=failure):
                done = self.perform(dataclasses.replace(job, track=True))
        self.tracking, self.run.facts["inferred settings"] = True, "client.track true"
        return done

    def _outcome_of(self, requirement_id: str, first: Done | Failed) -> Done:
        if isinstance(first, Failed):
            raise self.run.blame(requirement_id, first)
        return first

    def _write_settings(self) -> None:
        if self.variable:
            settings_file.write_tree(self._settings, {"client": {"track": self.tracking}})


def _type_name(kind: int) -> str:
    names: dict[int, str] = {pb.DATA_TYPE_PARAMS: "PARAMS", pb.DATA_TYPE_PERFORMANCE: "PERFORMANCE"}
    return names.get(kind, f"type {kind}")
