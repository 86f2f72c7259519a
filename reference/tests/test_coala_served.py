"""The three references as processes on real sockets."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from reference.tests.coala_processes import blank_model, call, connect, run_request, serving
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.coala.dialects import COALA, EASYFL
from wireproof_protos.coala.models import load_model
from wireproof_protos.pb import coala as pb


def test_a_federation_learns_in_both_dialects(tmp_path):
    settings, saved = tmp_path / "settings.json", tmp_path / "model.pickle"
    client = {"track": True, "local_epoch": 1, "optimizer": {"type": "SGD", "lr": 0.02}}
    settings.write_text(
        json.dumps({"task_id": "t", "server": {"track": True, "rounds": 4, "test_all": True}, "client": client})
    )
    server_address = str(free_address())
    with contextlib.ExitStack() as stack:
        tracker = stack.enter_context(serving("tracker"))
        flags = ("--settings", settings, "--tracker-addr", tracker.address, "--save-model", saved)
        stack.enter_context(serving("server", *flags, address=server_address))
        flags = ("--server-addr", server_address, "--classes", 3, "--alpha", 1, "--upload-delay", 0)
        host = stack.enter_context(serving("client", *flags))
        to_server, to_tracker = (stack.enter_context(connect(each)) for each in (server_address, tracker.address))

        models = []
        for dialect in (EASYFL, COALA):
            status = call(to_server, "Run", run_request(blank_model(classes=3), [host.address] * 3), dialect).status
            assert (status.code, status.message) == (pb.SC_OK, "")
            models.append(load_model(saved).tensors["weight"])
        rounds = call(to_tracker, "GetRoundMetrics", pb.GetRoundMetricsRequest(task_id="t")).metrics
        clients = call(to_tracker, "GetClientMetrics", pb.GetClientMetricsRequest(task_id="t", round_id=3)).metrics

    assert [metric.round_id for metric in rounds] == [-1, 0, 1, 2, 3]
    losses = [metric.test_metric["loss"] for metric in rounds]
    assert losses == sorted(losses, reverse=True)
    assert rounds[-1].test_metric["accuracy"] > 80 > rounds[0].test_metric["accuracy"]
    assert [(each.client_id, len(each.train_metric["loss"])) for each in clients] == [
        (f"client-{n}", 1) for n in range(3)
    ]
    assert models[0] == pytest.approx(models[1], abs=1e-6)


def test_the_tracker_keeps_all_that_it_acknowledged_through_kill_9(tmp_path):
    acknowledged, enough = [], threading.Event()

    def write_until_it_dies(channel, task):
        with contextlib.suppress(grpc.RpcError):
            for round_id in range(100_000):
                metric = pb.RoundMetric(task_id=task, round_id=round_id, train_time=round_id, test_metric={"loss": 0.5})
                assert not call(
                    channel, "TrackRoundMetric", pb.TrackRoundMetricRequest(round_metric=metric)
                ).status.code
                acknowledged.append(metric)
                rows = [pb.ClientMetric(task_id=task, round_id=round_id, client_id=name) for name in "ab"]
                assert not call(
                    channel, "TrackClientMetric", pb.TrackClientMetricRequest(client_metrics=rows)
                ).status.code
                acknowledged.extend(rows)
                if len(acknowledged) > 300:
                    enough.set()

    with serving("tracker", "--state-dir", tmp_path) as tracker, connect(tracker.address) as channel:
        with ThreadPoolExecutor(3) as pool:
            writers = [pool.submit(write_until_it_dies, channel, task) for task in "xyz"]
            reached = enough.wait(120)
            tracker.kill()
        assert [writer.result() for writer in writers] == [None] * 3
        assert reached

    with serving("tracker", "--state-dir", tmp_path) as tracker, connect(tracker.address) as channel:
        stored = []
        for task in "xyz":
            for metric in call(channel, "GetRoundMetrics", pb.GetRoundMetricsRequest(task_id=task)).metrics:
                request = pb.GetClientMetricsRequest(task_id=task, round_id=metric.round_id)
                clients = call(channel, "GetClientMetrics", request).metrics
                assert len(clients) in (0, 2)
                stored += [metric, *clients]
    assert [metric for metric in acknowledged if metric not in stored] == []


def test_one_dialect_can_be_served_alone():
    with serving("tracker", "--dialect", "easyfl") as tracker, connect(tracker.address) as channel:
        assert call(channel, "GetRoundMetrics", pb.GetRoundMetricsRequest(), EASYFL).status.code == pb.SC_OK
        with pytest.raises(grpc.RpcError) as error:
            call(channel, "GetRoundMetrics", pb.GetRoundMetricsRequest(), COALA)
    assert error.value.code() is grpc.StatusCode.UNIMPLEMENTED
