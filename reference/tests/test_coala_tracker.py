"""The tracker's core, in what goes beyond the requirements that its suite checks."""

import contextlib
import shutil
from pathlib import Path

import pytest

from reference.tests.coala_world import World
from wireproof_protos.coala.dialects import COALA, EASYFL
from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Call
from wireproof_reference.coala.tracker.core import TrackerCore
from wireproof_reference.core import Persist, Received, Send, Started
from wireproof_reference.drivers.state import StateFolder

TRACKER = "tracker:1"
KEY = {"task_id": 't"\0', "round_id": -1}


@pytest.fixture
def world():
    return World({TRACKER: TrackerCore()})


def clients(world, dialect=COALA):
    return list(world.call(TRACKER, "GetClientMetrics", pb.GetClientMetricsRequest(**KEY), dialect).metrics)


def test_a_write_is_persisted_before_it_is_answered():
    request = pb.TrackRoundMetricRequest(round_metric=KEY)

    effects = TrackerCore().handle(Received("server", Call(1, COALA.method("TrackRoundMetric"), request)), 0)

    assert [type(effect) for effect in effects] == [Persist, Send]


def test_a_restart_restores_every_table_for_either_dialect(world):
    world.call(TRACKER, "TrackTaskMetric", pb.TrackTaskMetricRequest(task_metric={"configuration": "{}"}))
    world.call(TRACKER, "TrackRoundMetric", pb.TrackRoundMetricRequest(round_metric=KEY))
    world.call(TRACKER, "TrackClientTrainMetric", pb.TrackClientTrainMetricRequest(**KEY, train_loss=[2, 1]))
    test = pb.TrackClientTestMetricRequest(**KEY, test_metric={"accuracy": 9, "loss": 1}, test_time=3)
    world.call(TRACKER, "TrackClientTestMetric", test, EASYFL)
    before, after = world.cores[TRACKER], TrackerCore()

    world.cores[TRACKER] = after
    world.deliver(TRACKER, Started(world.durable))

    assert (after.tasks, after.rounds, after.clients) == (before.tasks, before.rounds, before.clients)
    (row,) = clients(world)
    assert (list(row.train_metric["loss"]), row.test_metric["accuracy"], row.test_time) == ([2, 1], 9, 3)
    assert clients(world, EASYFL) == [row]


def test_a_state_folder_of_format_1_still_opens(world, tmp_path):
    shutil.copytree(Path(__file__).parent / "samples/coala-tracker-format-1", tmp_path / "state")
    with contextlib.closing(StateFolder(tmp_path / "state", "coala-tracker")) as state:
        world.deliver(TRACKER, Started(state.load()))
    key = {"task_id": "sample", "round_id": 2}

    (round_,) = world.call(TRACKER, "GetRoundMetrics", pb.GetRoundMetricsRequest(task_id="sample")).metrics
    (client,) = world.call(TRACKER, "GetClientMetrics", pb.GetClientMetricsRequest(**key)).metrics

    assert world.cores[TRACKER].tasks["sample"].configuration == '{"seed": 1}'
    assert round_ == pb.RoundMetric(**key, train_time=1.5, test_metric={"accuracy": 75}, extra='{"uploads": 1}')
    assert (client.client_id, client.train_time, list(client.train_metric["loss"])) == ("é", 0.5, [2, 1])


def test_a_batch_with_a_bad_row_stores_nothing(world):
    rows = [pb.ClientMetric(**KEY, client_id="a"), pb.ClientMetric(**KEY, client_id="b", extra="[" * 10**5)]

    status = world.call(TRACKER, "TrackClientMetric", pb.TrackClientMetricRequest(client_metrics=rows)).status

    assert (status.code, clients(world), world.durable) == (pb.SC_INVALID_REQUEST, [], {})


@pytest.mark.parametrize(("rounds", "interval"), [(2**31 - 1, 1), (2**31 - 1, 2**30)])
def test_a_time_query_that_no_response_could_hold_is_refused(rounds, interval, world):
    request = pb.GetRoundTrainTestTimeRequest(rounds=rounds, interval=interval)

    assert world.call(TRACKER, "GetRoundTrainTestTime", request).status.code == pb.SC_INVALID_REQUEST
