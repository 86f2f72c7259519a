"""The server's core, in what goes beyond the requirements that its suite checks."""

import tracemalloc

import numpy as np
import pytest

from reference.tests.coala_world import World, constant_model
from wireproof_protos.coala.models import read_model
from wireproof_protos.coala.settings import Settings
from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Reply
from wireproof_reference.coala.client.core import ClientCore
from wireproof_reference.coala.learning.data import Synthetic
from wireproof_reference.coala.server import phases
from wireproof_reference.coala.server.aggregation import Update, WeightedMean, mean_metrics, median
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.tracker.core import TrackerCore
from wireproof_reference.core import Received

SERVER, TRACKER = "server:1", "tracker:1"


class Federation(World):
    """The test plays the clients, unless it gives cores for them."""

    def __init__(self, clients=2, cores=None, options=None, **server):
        self.rounds, self.models = [], []
        settings = Settings(test_mode="test_in_server", server={"round_timeout": 60, "track": True, **server})
        core = ServerCore(settings, tracker=TRACKER, on_round=self._record, **(options or {}))
        super().__init__({SERVER: core, TRACKER: TrackerCore(), **(cores or {})})
        self.roster = [pb.Client(client_id=f"c{n}", address=f"c{n}:1") for n in range(clients)]

    def _record(self, round_, model):
        self.rounds.append(round_)
        self.models.append(model)

    def run(self, model=None):
        return self.start_call(SERVER, "Run", pb.RunRequest(model=model or constant_model(0), clients=self.roster))

    def upload(self, name, model, size=1, round_id=0, task_id="", **content):
        content = pb.UploadContent(data=model, data_size=size, **content)
        request = pb.UploadRequest(task_id=task_id, round_id=round_id, client_id=name, content=content)
        return self.call(SERVER, "Upload", request).status

    def tracked(self, task_id=""):
        metrics = self.call(TRACKER, "GetRoundMetrics", pb.GetRoundMetricsRequest(task_id=task_id)).metrics
        return [each.round_id for each in metrics]

    @property
    def value(self):
        return self.models[-1].tensors["bias"][0]


@pytest.mark.parametrize(
    ("upload", "code", "reason"),
    [
        ({"name": "a"}, pb.SC_ALREADY_EXISTS, "already uploaded"),
        ({"round_id": 7}, pb.SC_NOT_FOUND, "not round 7"),
        ({"size": -1}, pb.SC_INVALID_REQUEST, "negative"),
        ({"type": pb.DATA_TYPE_FEATURE}, pb.SC_INVALID_REQUEST, "DATA_TYPE_PARAMS are awaited"),
        ({"metric": pb.ClientMetric(extra="[")}, pb.SC_INVALID_REQUEST, "JSON object"),
        ({"model": b"junk"}, pb.SC_INVALID_REQUEST, "unreadable"),
        ({"model": constant_model(9, inputs=5)}, pb.SC_INVALID_REQUEST, "(2, 5)"),
        ({"model": constant_model(9, more=1.0)}, pb.SC_INVALID_REQUEST, "'more'"),
        ({"model": constant_model(np.nan)}, pb.SC_INVALID_REQUEST, "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_is_refused_with_its_reason_and_leaves_no_trace(upload, code, reason):
    world = Federation()
    world.run()
    world.upload("a", constant_model(1), 1)

    status = world.upload(**{"name": "b", "model": constant_model(9), **upload})

    assert (status.code, reason in status.message, world.rounds) == (code, True, [])
    world.upload("b", constant_model(5), 3)
    assert world.value == 4


def test_the_deadline_closes_a_round_with_the_uploads_that_came():
    world = Federation()
    world.run()
    world.upload("a", constant_model(3))

    world.wait(59)
    assert world.rounds == []
    world.wait(1)

    assert (world.value, world.rounds[0].problems) == (3, ["1 of 2 clients did not upload within 60 s"])
    assert world.upload("b", constant_model(9)).code == pb.SC_NOT_FOUND


def test_a_client_that_is_down_is_not_waited_for():
    world = Federation()
    world.down = {"c1:1"}
    world.run()

    world.upload("a", constant_model(3))

    assert world.value == 3
    assert "'c1' at c1:1 took no operation (gRPC UNAVAILABLE" in world.rounds[0].problems[0]


@pytest.mark.parametrize(("down", "code"), [(set(), pb.SC_DEADLINE_EXCEEDED), ({"c0:1"}, pb.SC_UNKNOWN)])
def test_a_round_without_uploads_fails_the_run_and_the_next_one_works(down, code):
    world = Federation(1, rounds=1)
    world.down = down
    failed = world.run()
    world.wait(60)
    assert world.answers[failed].status.code == code

    world.down = set()
    second = world.run()
    world.upload("a", constant_model(3), task_id="run-2")

    assert (world.answers[second].status.code, world.value) == (pb.SC_OK, 3)


def test_a_patient_run_outlasts_an_outage_one_deadline_at_a_time():
    world = Federation(1, rounds=0, max_empty_rounds=0)
    world.down = {"c0:1"}
    run = world.run()
    world.wait(170)
    world.down = set()
    world.wait(10)

    world.call(SERVER, "Stop", pb.StopRequest())
    world.upload("a", constant_model(3), round_id=3)

    assert (world.answers[run].status.code, world.value, world.tracked()) == (pb.SC_OK, 3, [0, 1, 2, 3])


def test_training_goes_on_without_the_tracker_which_catches_up_later():
    world = Federation(1, rounds=2)
    world.down = {TRACKER}
    run = world.run()
    for round_id in range(2):
        world.upload("a", constant_model(3), round_id=round_id)
    assert (world.answers[run].status.code, world.tracked()) == (pb.SC_OK, [])

    world.down = set()
    world.wait(5)

    assert world.tracked() == [0, 1]


def test_a_roster_with_a_bad_address_is_refused():
    world = Federation()
    world.roster[1].address = "nowhere"

    assert "'nowhere' is not an address" in world.answers[world.run()].status.message
    assert world.take_calls() == []


def test_random_selection_draws_what_upstream_draws():
    core = ServerCore(Settings(server={"clients_per_round": 2}))

    assert [set(core.select(list(range(5)), round_id)) for round_id in range(4)] == [{0, 2}, {1, 2}, {2, 4}, {3, 4}]


def test_large_models_go_out_a_few_at_a_time_and_a_stuck_client_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(phases, "SENDING_BYTES", 2 * len(constant_model(0)))
    world = Federation(5)
    world.run()
    (peer, call), _ = world.take_calls()

    world.deliver(SERVER, Received(peer, Reply(call.id, pb.OperateResponse())))
    assert len(world.take_calls()) == 1
    world.wait(2 * phases.SENDING_PATIENCE)
    assert len(world.take_calls()) == 2


def test_uploads_are_not_kept():
    world = Federation(30, clients_per_round=30)
    model = constant_model(1, inputs=50_000)
    world.run(model)
    world.upload("first", model)

    tracemalloc.start()
    codes = {world.upload(f"u{number}", model).code for number in range(28)}
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert codes == {pb.SC_OK}
    assert kept < len(model)


def test_an_aggregation_function_replaces_the_mean():
    world = Federation(3, options={"aggregate": median})
    world.run()
    for name, value in zip("abc", (1, 1000, 2), strict=True):
        world.upload(name, constant_model(value))

    assert world.value == 2


def test_a_faulty_aggregation_function_fails_the_run_only():
    world = Federation(1, options={"aggregate": lambda previous, updates: {"bias": [1, 2, 3]}})
    run = world.run()
    world.upload("a", constant_model(1))

    assert "aggregating round 0 failed: ValueError('values of shape (3,)" in world.answers[run].status.message
    assert world.run() not in world.answers


def test_integer_buffers_are_truncated_and_an_infinite_one_is_allowed():
    world = Federation()
    world.run(constant_model(0, count=0, mask=-np.inf))
    world.upload("a", constant_model(0, count=4, mask=-np.inf), 1)
    world.upload("b", constant_model(0, count=5, mask=-np.inf), 3)

    assert (world.models[0].tensors["count"], world.models[0].tensors["mask"]) == (4, -np.inf)


@pytest.mark.parametrize("weights", [(1, 2, 3), (0, 0, 5), (0, 5, 0), (0, 0, 0), (2**62, 2**62, 1)])
def test_the_running_mean_is_the_weighted_mean(weights):
    values = np.random.default_rng(0).normal(size=(3, 300, 200)).astype("f4")
    mean = WeightedMean()
    for each, weight in zip(values, weights, strict=True):
        mean.add(Update("", weight, {"x": each.T}))

    expected = np.average(values, axis=0, weights=np.array(weights, float) if any(weights) else None)
    np.testing.assert_allclose(mean.result()["x"], expected.T, atol=1e-6)


def test_a_metric_is_averaged_over_those_who_report_it():
    assert mean_metrics([({"a": 10, "b": 2}, 0), ({"a": 10}, 1), ({"a": 50}, 3)]) == {"a": 40, "b": 2}


def test_a_model_that_does_not_fit_the_servers_data_is_trained_but_not_tested():
    world = Federation(1, options={"test_samples": Synthetic().held_out(5)})
    world.run(constant_model(0, inputs=3))
    world.upload("a", constant_model(1, inputs=3))

    assert (world.value, world.rounds[0].test_metrics) == (1, {})
    assert "takes 3 inputs" in world.rounds[0].problems[0]


def test_a_federation_of_cores_learns_from_skewed_data_and_always_alike():
    def federate():
        problem = Synthetic(seed=3, alpha=0.2)
        clients = {f"c{n}:1": ClientCore([problem.partition(n, 20 + n, 5)], SERVER) for n in range(12)}
        world = Federation(12, clients, {"test_samples": problem.held_out(400)}, rounds=5)
        world.run()
        return world

    first, second = federate(), federate()

    assert first.tracked() == list(range(5))
    assert first.rounds[-1].test_metrics["accuracy"] > 93
    assert first.rounds[-1].test_metrics["loss"] < first.rounds[0].test_metrics["loss"]
    assert first.models[-1].pickle == second.models[-1].pickle
    assert first.durable == second.durable
    assert read_model(first.models[-1].pickle).layout == read_model(constant_model(0)).layout


def test_a_later_run_takes_no_upload_of_an_earlier_one_and_both_reach_the_tracker():
    world = Federation(clients=1, rounds=1)
    world.down.add(TRACKER)
    world.run()
    world.upload("a", constant_model(1))
    world.run()

    late = world.upload("b", constant_model(9))
    world.upload("a", constant_model(2), task_id="run-2")
    world.down.clear()
    world.wait(10)

    assert (late.code, world.value) == (pb.SC_NOT_FOUND, 2)
    assert world.tracked() == world.tracked("run-2") == [0]
