"""Defects in testing the model, and in reporting to the tracker."""

from google.protobuf.message import Message

from wireproof_protos.coala.models import Model
from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.server.aggregation import mean_metrics
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.defects.registry import defect
from wireproof_reference.coala.server.state import Phase, Round, Run


@defect("hangs-after-tests", "FL-TEST-002", slow=True)
class HangsAfterTests(ServerCore):
    """Takes test results but never wakes the round, as COALA does."""

    def close_if_complete(self, run: Run, phase: Phase) -> None:
        if phase.training:
            super().close_if_complete(run, phase)


@defect("always-tests-in-clients", "FL-TEST-003")
class AlwaysTestsInClients(ServerCore):
    """Ignores test_mode."""

    def test(self, run: Run) -> None:
        self.test_in_clients(run)


@defect("unweighted-test-metrics", "FL-TEST-005")
class UnweightedTestMetrics(ServerCore):
    """Ignores test_method, and always takes the plain mean."""

    def test_metrics(self, round_: Round) -> dict[str, float]:
        return mean_metrics([(metrics, 1) for metrics, _ in round_.results])


@defect("reports-rounds-from-one", "FL-REP-002")
class ReportsRoundsFromOne(ServerCore):
    """Counts the round up before it reports it."""

    def report(self, run: Run, method: str, request: Message) -> None:
        if isinstance(request, pb.TrackRoundMetricRequest):
            request.round_metric.round_id += 1
        super().report(run, method, request)


@defect("forwards-one-metric", "FL-REP-003")
class ForwardsOneMetric(ServerCore):
    """Each client's metric overwrites the one before, so only the last is forwarded."""

    def report(self, run: Run, method: str, request: Message) -> None:
        if isinstance(request, pb.TrackClientMetricRequest):
            del request.client_metrics[:-1]
        super().report(run, method, request)


@defect("tests-every-round", "FL-TEST-004")
class TestsEveryRound(ServerCore):
    """Ignores test_every."""

    def adopt(self, run: Run, model: Model) -> None:
        run.model = model
        self.test(run)


@defect("never-registers-task", "FL-REP-001")
class NeverRegistersTask(ServerCore):
    """Reports rounds of a task that it has not told the tracker about."""

    def report(self, run: Run, method: str, request: Message) -> None:
        if method != "TrackTaskMetric":
            super().report(run, method, request)


@defect("averages-sizes", "FL-REP-004")
class AveragesSizes(ServerCore):
    """Reports the mean of the clients' upload sizes, not their sum."""

    def report(self, run: Run, method: str, request: Message) -> None:
        if isinstance(request, pb.TrackRoundMetricRequest):
            request.round_metric.train_upload_size /= len(run.round.client_metrics) or 1
        super().report(run, method, request)


@defect("tests-only-selected", "FL-TEST-006")
class TestsOnlySelected(ServerCore):
    """Reads test_all only for the test before training."""

    def test_in_clients(self, run: Run) -> None:
        clients = run.round.training.clients if run.round.training else run.roster
        run.round.testing = self.open_phase(run, pb.OP_TYPE_TEST, clients)


@defect("awaits-too-few-results", "FL-TEST-007")
class AwaitsTooFewResults(ServerCore):
    """Waits for clients_per_round results however many clients it has tested, as EasyFL does."""

    def close_if_complete(self, run: Run, phase: Phase) -> None:
        if len(phase.uploads) >= self.settings.server.clients_per_round:
            self.close_phase(run, phase)
        else:
            super().close_if_complete(run, phase)


@defect("reports-only-tested-rounds", "FL-REP-005")
class ReportsOnlyTestedRounds(ServerCore):
    """Reports a round from the code that tests it."""

    def report(self, run: Run, method: str, request: Message) -> None:
        if method != "TrackRoundMetric" or run.round.test_metrics:
            super().report(run, method, request)
