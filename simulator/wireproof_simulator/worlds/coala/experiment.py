"""The person who runs the federation: starts the server, stops it in time, and resumes after a crash."""

import math
import random
from collections import deque
from collections.abc import Callable
from typing import Any

from wireproof_protos.coala.dialects import COALA
from wireproof_protos.coala.models import Model
from wireproof_protos.coala.settings import Settings
from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Call, Reply
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.state import Round
from wireproof_reference.coala.unary import Answer, complaint
from wireproof_reference.core import Peer
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.worlds.coala.acquaintance import Acquaintance
from wireproof_simulator.worlds.coala.calls import Endpoint
from wireproof_simulator.worlds.coala.clients import Clients
from wireproof_simulator.worlds.coala.invariants import RoundWatch, subject_of
from wireproof_simulator.worlds.coala.policies import Policies
from wireproof_simulator.worlds.coala.rounds import RoundRecord
from wireproof_simulator.worlds.coala.section import SERVER, TRACKER, Coala
from wireproof_simulator.worlds.coala.selection import first_ones
from wireproof_simulator.worlds.coala.servers import BufferingServer, SelectingServer


class Experiment:
    """A server keeps neither its run nor its unsent reports through a crash. So the model is saved whenever the
    tracker confirms a round, and the next run starts from there, under a new task id."""

    def __init__(self, machine: Machine, clients: Clients, policies: Policies) -> None:
        coala = self._coala = clients.coala
        self.rounds: list[RoundRecord] = []
        """Finished, and not undone by a crash."""
        self.aggregates = 0
        self.current: RoundRecord | None = None
        self.over = False
        self.failure: str | None = None
        self.runs = 0
        self.own = policies.own
        self.watch = RoundWatch(
            clients.simulation, equal=coala.aggregation == "equal", own=self.own, max_staleness=policies.max_staleness
        )
        buffered = policies.max_staleness is not None
        select = policies.select or (first_ones if buffered else None)
        self.acquaintance = Acquaintance(clients, select, buffered=buffered) if select else None
        self._policies = policies
        self._simulation = clients.simulation
        self._machine = machine
        self._clients = clients
        self._server: _Server | None = None
        self._stopping = False
        self._saved_model = clients.problem.model
        self._unconfirmed: deque[tuple[int, bytes]] = deque()
        """Round ids, with their models."""
        machine.on_crash.append(self._crashed)
        machine.on_restart.append(lambda: machine.after(0, self.begin))

    def begin(self) -> None:
        """Unless a run is under way or none is needed."""
        self.over |= not self._server and self.aggregates >= (self._coala.rounds or math.inf)
        if self._server or self.over:
            return
        self.runs += 1
        self._stopping = False
        settings = _settings(self._coala, f"run-{self.runs}", self._simulation.seed)
        core = self._core(settings)
        self._server = _Server(self, self._clients, self._machine, core)
        self._clients.directory.services[SERVER] = self._server
        # The server draws the same places in the roster for a round whatever its seed.
        roster = self._clients.roster()
        random.Random(f"roster {self._simulation.seed} {self.runs}").shuffle(roster)
        self.watch.run_began(self._saved_model)
        self._open(settings.task_id, 0)
        self._ask("Run", pb.RunRequest(model=self._saved_model, clients=roster), self._run_ended)

    def _core(self, settings: Settings) -> ServerCore:
        policies, test = self._policies, self._clients.problem.test
        rules = SelectingServer if policies.max_staleness is None else BufferingServer
        build = type("Server", (rules, self._simulation.part(ServerCore)), {"max_staleness": policies.max_staleness})
        core: SelectingServer = build(
            settings, tracker=TRACKER, test_samples=test, aggregate=self.own, on_round=self._round_ended
        )
        core.quorum = self._coala.quorum or math.inf
        core.choose = self.acquaintance.choose if self.acquaintance else None
        if policies.adam:
            policies.adam.forget()
        return core

    def operating(self, request: Any) -> None:
        assert self.current
        if not self.current.selected:
            self.current.began = self._simulation.now
            self._simulation.record("began", subject_of(self.current))
        self.current.selected += 1
        self.watch.sent(self.current, request)

    def uploaded(self, request: Any, answer: Answer) -> None:
        accepted = _succeeded(answer)
        round_, simulation = self.current, self._simulation
        assert round_
        simulation.counters["fl_uploads" if accepted else "fl_uploads_refused"] += 1
        number = self._clients.numbers.get(request.client_id)
        name = request.client_id if number is None else self._clients.name(number)
        simulation.record("accepted" if accepted else "refused", subject_of(round_), name, request.round_id)
        if self.acquaintance:
            self.acquaintance.uploaded(request, counted=accepted)
        if not accepted:
            round_.refused += 1
            round_.problem = f"the server refused an upload ({complaint(answer)})"
            return
        self.watch.accepted(round_, request, name)
        round_.count(name, request.content.data_size, self._clients.efforts[request.client_id], simulation.now)
        # Stop lets the round finish, and with this upload it is sure to have an aggregate.
        wanted = self._coala.rounds
        if not self._stopping and (self.aggregates + 1 >= wanted if wanted else simulation.now >= simulation.duration):
            self._stopping = True
            self._machine.after(0, self._ask, "Stop", pb.StopRequest(), lambda answer: None)

    def confirmed(self, round_id: int) -> None:
        while self._unconfirmed and self._unconfirmed[0][0] <= round_id:
            _, self._saved_model = self._unconfirmed.popleft()

    def _ask(self, method: str, request: Any, answered: Callable[[Answer], object]) -> None:
        assert self._server
        self._server.serve(Call(0, COALA.method(method), request), answered)

    def _open(self, task_id: str, round_id: int) -> None:
        self.current = RoundRecord(task_id, round_id, self._simulation.now)

    def _round_ended(self, reported: Round, model: Model) -> None:
        round_ = self.current
        assert round_
        round_.ended = self._simulation.now
        if "accuracy" in reported.test_metrics:
            round_.accuracy, loss = reported.test_metrics["accuracy"] / 100, reported.test_metrics["loss"]
            round_.loss = loss if math.isfinite(loss) else None
        self._simulation.record("ended", subject_of(round_), round_.counted, round_.selected)
        self.watch.ended(round_, model.pickle)
        self.rounds.append(round_)
        round_.problem = round_.problem or (reported.problems or ["no client was selected"])[-1]
        self.aggregates += bool(round_.counted)
        self._unconfirmed.append((round_.round_id, model.pickle))
        self._open(round_.task_id, round_.round_id + 1)

    def _run_ended(self, answer: Answer) -> None:
        if self.own and self.own.mistake:
            raise self.own.mistake
        self.failure = complaint(answer)
        self.over = not self.failure

    def _crashed(self) -> None:
        if self._server:
            self._server.stop()
        self._server = self._clients.directory.services[SERVER] = None
        for _ in self._unconfirmed:
            undone = self.rounds.pop()
            self.aggregates -= bool(undone.counted)
            self._simulation.counters["fl_rounds_undone"] += 1
            self._simulation.record("undone", subject_of(undone))
            self.over = False
        self._unconfirmed.clear()


class _Server(Endpoint):
    def __init__(self, experiment: Experiment, clients: Clients, machine: Machine, core: ServerCore) -> None:
        self._experiment = experiment
        super().__init__(clients.simulation, machine, core, clients.directory)

    def calling(self, peer: Peer, call: Call) -> None:
        if call.method.name == "Operate":
            self._experiment.operating(call.body)
            if self._experiment.acquaintance:
                self._experiment.acquaintance.asked(peer)
        super().calling(peer, call)

    def answered(self, peer: Peer, call: Call, answer: Answer) -> None:
        if call.method.name == "TrackRoundMetric" and _succeeded(answer):
            self._experiment.confirmed(call.body.round_metric.round_id)
        elif call.method.name == "Operate" and not _succeeded(answer) and self._experiment.acquaintance:
            self._experiment.acquaintance.declined(peer)
        super().answered(peer, call, answer)

    def answering(self, call: Call, answer: Answer) -> None:
        if call.method.name == "Upload":
            self._experiment.uploaded(call.body, answer)


def _succeeded(answer: Answer) -> bool:
    return isinstance(answer, Reply) and answer.body.status.code == pb.SC_OK


def _settings(coala: Coala, task_id: str, seed: int) -> Settings:
    training = coala.training
    optimizer = {"type": training.optimizer.title(), "lr": training.learning_rate, "momentum": training.momentum}
    server = {
        "track": True,
        "rounds": 0,
        "max_empty_rounds": 0,
        "clients_per_round": coala.clients_per_round,
        "round_timeout": coala.round_timeout,
        "aggregation_strategy": "equal" if coala.aggregation == "equal" else "FedAvg",
    }
    client = {"track": True, "batch_size": training.batch_size, "local_epoch": training.epochs, "optimizer": optimizer}
    return Settings.model_validate(
        {"task_id": task_id, "seed": seed, "test_mode": "test_in_server", "server": server, "client": client}
    )
