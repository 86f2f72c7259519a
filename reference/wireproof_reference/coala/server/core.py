"""The server as a sans-IO core: runs and their rounds. Each round is train, aggregate, perhaps test, and report."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from google.protobuf.message import Message

from wireproof_protos.address import Address
from wireproof_protos.coala.models import Model, read_model
from wireproof_protos.coala.settings import Settings
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.learning.data import Samples
from wireproof_reference.coala.learning.network import Network
from wireproof_reference.coala.learning.training import evaluate
from wireproof_reference.coala.server.aggregation import (
    AggregationFunction,
    Aggregator,
    Custom,
    WeightedMean,
    mean_metrics,
)
from wireproof_reference.coala.server.phases import PhaseCore
from wireproof_reference.coala.server.reporting import Reporter, round_metric
from wireproof_reference.coala.server.state import Member, Phase, Round, Run
from wireproof_reference.coala.unary import Caller, Refusal
from wireproof_reference.core import Computed, Peer

BEFORE_TRAINING = -1
"""The round in which `test_all` tests the initial model."""


class ServerCore(PhaseCore):
    """The work of a job is the number of samples that it tests; aggregating counts as none."""

    service = "ServerService"

    def __init__(
        self,
        settings: Settings,
        *,
        tracker: Peer | None = None,
        test_samples: Samples | None = None,
        aggregate: AggregationFunction | None = None,
        on_round: Callable[[Round, Model], None] = lambda round_, model: None,
        log: Callable[[str], None] = lambda line: None,
    ) -> None:
        """`test_samples` serve `test_in_server`. `on_round` is told of each finished round and the model after it."""
        super().__init__(settings)
        self.reporter = Reporter(self, tracker, log) if tracker and settings.server.track else None
        self._test_samples = test_samples
        self._aggregate = aggregate
        self._on_round = on_round
        self._log = log
        self._runs = 0

    def dispatch(self, caller: Caller, request: Any) -> None:
        if caller.method.name == "Upload":
            self.upload(caller, request)
        elif caller.method.name == "Run":
            self.start(caller, request)
        else:
            self.stop(caller)

    def start(self, caller: Caller, request: pb.RunRequest) -> None:
        if self.run:
            raise Refusal("a run is under way. Stop it, or wait for its end", pb.SC_ALREADY_EXISTS)
        roster, model = self.roster(request), self.decode(request.model)
        run = self.run = Run(self._next_task_id(), caller, roster, model, Round(BEFORE_TRAINING, self.now))
        task = pb.TaskMetric(task_id=run.task_id, configuration=self.settings.model_dump_json())
        self.report(run, "TrackTaskMetric", pb.TrackTaskMetricRequest(task_metric=task))
        self._once_reported(partial(self.test if self.settings.server.test_all else self.advance, run))

    def _next_task_id(self) -> str:
        """With one id for all, a tracker would drop a later run's rounds, and an earlier run's uploads would count."""
        self._runs += 1
        return self.settings.task_id if self._runs == 1 else f"{self.settings.task_id or 'run'}-{self._runs}"

    def roster(self, request: pb.RunRequest) -> list[Member]:
        if not request.clients:
            raise Refusal("clients is empty, and clients are not looked up in etcd")
        try:
            return [Member(each.client_id, str(Address.parse(each.address)), each.index) for each in request.clients]
        except InputError as error:
            raise Refusal(f"clients: {error!s:.300}") from None

    def stop(self, caller: Caller) -> None:
        if not self.run:
            raise Refusal("no run is under way", pb.SC_NOT_FOUND)
        self.run.stopping = True
        self.accept(caller)

    def advance(self, run: Run) -> None:
        if run.stopping or self.is_last(run.round.id):
            self.finish(run)
        else:
            self.train(run, run.round.id + 1)

    def is_last(self, round_id: int) -> bool:
        return 0 < self.settings.server.rounds <= round_id + 1

    def train(self, run: Run, round_id: int) -> None:
        run.round = Round(round_id, self.now, aggregator=self.aggregator(run))
        run.round.training = self.open_phase(run, pb.OP_TYPE_TRAIN, self.select(run.roster, round_id))

    def select(self, roster: list[Member], round_id: int) -> list[Member]:
        count = min(self.settings.server.clients_per_round, len(roster))
        if not self.settings.server.random_selection:
            return roster[:count]
        # Upstream's very draw, so that an experiment meets the same clients under either server.
        return [roster[place] for place in np.random.RandomState(round_id).choice(len(roster), count, replace=False)]

    def aggregator(self, run: Run) -> Aggregator:
        if self._aggregate:
            return Custom(self._aggregate, run.model.tensors)
        return WeightedMean(
            sorted(run.model.buffers) if self.settings.server.aggregation_content == "parameters" else ()
        )

    def phase_ended(self, run: Run, phase: Phase) -> None:
        if not phase.training:
            self._tested(run, self.test_metrics(run.round))
        elif phase.uploads:
            run.empty_rounds = 0
            aggregator, run.round.aggregator = run.round.aggregator, None
            assert aggregator, "a training phase has an aggregator"
            self.compute(partial(self.next_model, run.model, aggregator), 0, partial(self._aggregated, run))
        else:
            run.empty_rounds += 1
            run.round.train_time = self.now - run.round.began
            if self.out_of_patience(run.empty_rounds):
                cause = f"round {run.round.id} got no upload: {'; '.join(run.round.problems[-3:])}"
                self.finish(run, Refusal(cause, pb.SC_DEADLINE_EXCEEDED if phase.outstanding else pb.SC_UNKNOWN))
            else:
                self.end_round(run)

    @staticmethod
    def next_model(model: Model, aggregator: Aggregator) -> Model:
        return read_model(model.with_tensors(aggregator.result()))

    def _aggregated(self, run: Run, computed: Computed) -> None:
        if computed.error:
            self.finish(run, Refusal(f"aggregating round {run.round.id} failed: {computed.error!r}", pb.SC_UNKNOWN))
            return
        run.round.train_time = self.now - run.round.began
        self.adopt(run, computed.result)

    def adopt(self, run: Run, model: Model) -> None:
        run.model = model
        if (run.round.id + 1) % self.settings.server.test_every == 0 or self.is_last(run.round.id):
            self.test(run)
        else:
            self.end_round(run)

    def test(self, run: Run) -> None:
        if self.settings.test_mode == "test_in_client":
            self.test_in_clients(run)
        elif samples := self._test_samples:
            model = run.model
            self.compute(
                lambda: evaluate(Network(model, samples), samples, len(samples)),
                len(samples),
                partial(self._tested_here, run),
            )
        else:
            self.end_round(run)

    def test_in_clients(self, run: Run) -> None:
        training = run.round.training
        clients = training.clients if training and not self.settings.server.test_all else run.roster
        run.round.testing = self.open_phase(run, pb.OP_TYPE_TEST, clients)

    def test_metrics(self, round_: Round) -> dict[str, float]:
        weighted = self.settings.test_method == "weighted"
        return mean_metrics([(metrics, size if weighted else 1) for metrics, size in round_.results])

    def _tested_here(self, run: Run, computed: Computed) -> None:
        if computed.error:
            run.round.problems.append(f"the server could not test the model: {computed.error}")
        self._tested(run, computed.result or {})

    def _tested(self, run: Run, metrics: dict[str, float]) -> None:
        run.round.test_metrics = metrics
        run.round.test_time = self.now - run.round.began - run.round.train_time
        self.end_round(run)

    def end_round(self, run: Run) -> None:
        self._on_round(run.round, run.model)
        metric = round_metric(run.task_id, run.round, self.now)
        self.report(run, "TrackRoundMetric", pb.TrackRoundMetricRequest(round_metric=metric))
        if clients := run.round.client_metrics.values():
            self.report(run, "TrackClientMetric", pb.TrackClientMetricRequest(client_metrics=clients))
        self._once_reported(partial(self.advance, run))

    def report(self, run: Run, method: str, request: Message) -> None:
        if self.reporter:
            self.reporter.send(run.caller.dialect.method(method), request)

    def _once_reported(self, then: Callable[[], None]) -> None:
        if self.reporter:
            self.reporter.when_settled(then)
        else:
            then()

    def finish(self, run: Run, failure: Refusal | None = None) -> None:
        self.run = None
        self.disconnect(peer for peer in run.contacted if not (self.reporter and peer == self.reporter.tracker))
        if failure:
            self._log(f"the run failed: {failure}")
            self.refuse(run.caller, failure)
        else:
            self.accept(run.caller)
