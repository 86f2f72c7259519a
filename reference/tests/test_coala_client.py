"""The client's core, its training, and its data."""

import math
from dataclasses import replace

import numpy as np
import pytest

from reference.tests.coala_world import World, constant_model
from wireproof_protos.coala.dialects import COALA
from wireproof_protos.coala.models import Module, read_model
from wireproof_protos.coala.performance import read_performance
from wireproof_protos.coala.writer import FLATTEN, RELU, SIGMOID, TANH, linear, sequential, write_model
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.client import service as client_service
from wireproof_reference.coala.client.core import ClientCore
from wireproof_reference.coala.learning.data import Samples, Synthetic, deal
from wireproof_reference.coala.learning.files import load_partitions, load_test_samples
from wireproof_reference.coala.learning.network import Network
from wireproof_reference.coala.learning.training import Plan, evaluate, train
from wireproof_reference.coala.server import service as server_service

CLIENT, SERVER = "client:1", "server:1"
RANDOM_SEED = 0


def client_world(**options):
    return World({CLIENT: ClientCore([Synthetic().partition(n, 10, 4) for n in range(2)], SERVER, **options)})


def operate(world, model=None, kind=pb.OP_TYPE_TRAIN, index=0, **config):
    config = pb.OperateConfig(**{"batch_size": 4, "test_batch_size": 3, "local_epoch": 3, **config})
    request = pb.OperateRequest(type=kind, model=model or constant_model(0), data_index=index, config=config)
    return world.call(CLIENT, "Operate", request).status


def layers(*widths, dtype="f4"):
    random = np.random.default_rng(RANDOM_SEED)
    shapes = zip(widths[1:], widths, strict=False)
    return [
        linear(random.normal(size=shape).astype(dtype), random.normal(size=shape[0]).astype(dtype)) for shape in shapes
    ]


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        ({"index": -1}, "partitions are 0 to 1"),
        ({"kind": 7}, "no operation of type 7"),
        ({"local_epoch": -1}, "not negative"),
        ({"optimizer": {"lr": math.nan}}, "finite"),
        ({"kind": pb.OP_TYPE_TEST, "test_batch_size": 0}, "test_batch_size"),
        ({"model": constant_model(0, inputs=5)}, "takes 5 inputs"),
        ({"model": write_model(layers(4, 1)[0])}, "labels up to 1"),
        ({"model": write_model(layers(4, 2, dtype="i8")[0])}, "floating-point"),
        ({"model": write_model(Module("my.Net"))}, "not 'my.Net'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_done_is_refused_with_its_reason(operation, reason):
    world = client_world()

    status = operate(world, **operation)

    assert (status.code, reason in status.message, world.take_calls()) == (pb.SC_INVALID_REQUEST, True, [])


def test_any_architecture_comes_back_from_no_epochs():
    world, model = client_world(), write_model(Module("my.Net", {"p": np.ones(3)}))

    operate(world, model, local_epoch=0)

    assert [call.body.content.data for _, call in world.take_calls()] == [model]


def test_work_counts_samples_and_a_test_metric_tells_of_the_whole_round():
    world = client_world()
    operate(world, track=True)
    operate(world, kind=pb.OP_TYPE_TEST, track=True)
    operate(world, kind=pb.OP_TYPE_TEST, track=True, round_id=1)

    _, same_round, next_round = (call.body.content for _, call in world.take_calls())

    assert world.work == [30, 4, 4]
    assert read_performance(same_round.data, COALA)["loss"] == pytest.approx(math.log(2))
    assert (len(same_round.metric.train_metric["loss"]), len(next_round.metric.train_metric)) == (3, 0)


def test_a_partition_does_one_thing_at_a_time_and_the_upload_waits_for_its_delay():
    world = client_world(upload_delay=1)

    codes = [operate(world, index=index).code for index in (0, 0, 1)]

    assert (codes, world.take_calls()) == ([pb.SC_OK, pb.SC_ALREADY_EXISTS, pb.SC_OK], [])
    world.wait(1)
    assert [call.body.client_id for _, call in world.take_calls()] == ["client-0", "client-1"]


def test_an_undelivered_upload_is_tried_again_until_a_newer_operation_comes():
    world = client_world()
    world.down = {SERVER}
    operate(world, round_id=0)
    operate(world, round_id=1)

    world.wait(2)
    world.down = set()
    world.wait(60)

    assert [call.body.round_id for _, call in world.take_calls()] == [1]


def test_gradients_match_finite_differences():
    first, (second, third, fourth) = layers(3, 2, dtype="f8")[0], layers(4, 5, 4, 3, dtype="f8")
    model = read_model(write_model(sequential(first, TANH, FLATTEN, sequential(second, RELU, third), SIGMOID, fourth)))
    batch = Synthetic(input_shape=(2, 3), classes=3).held_out(7)
    network = Network(model, batch)
    weights = network.weights()
    gradients = {name: np.zeros_like(values) for name, values in weights.items()}

    loss = network.score(weights, batch, gradients).loss

    assert gradients.keys() == model.tensors.keys()
    for name, values in weights.items():
        for place in np.ndindex(values.shape):
            values[place] += 1e-7
            assert (network.score(weights, batch).loss - loss) / 1e-7 == pytest.approx(gradients[name][place], abs=1e-5)
            values[place] -= 1e-7


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_a_hidden_layer_learns_exclusive_or(optimizer):
    x = np.random.default_rng(RANDOM_SEED).uniform(-1, 1, (200, 2)).astype("f4")
    samples = Samples(x, (x[:, 0] * x[:, 1] > 0).astype(int))
    hidden, output = layers(2, 12, 2)
    model = read_model(write_model(sequential(hidden, RELU, output)))

    trained = train(Network(model, samples), samples, Plan(40, 20, optimizer, 0.05, 0.9, [0]))

    assert evaluate(Network(read_model(model.with_tensors(trained.weights)), samples), samples, 50)["accuracy"] > 92


def test_frozen_parameters_stay():
    samples = Synthetic().held_out(9)
    model = replace(read_model(constant_model(0)), frozen=frozenset({"weight"}))

    weights = train(Network(model, samples), samples, Plan(1, 9, "SGD", 1, 0, [0])).weights

    assert (weights["weight"].any(), weights["bias"].all()) == (False, True)


def test_alpha_skews_generated_and_dealt_partitions():
    def majority(partitions):
        return np.mean([np.bincount(each.train.y).max() / len(each.train) for each in partitions])

    whole = Synthetic(classes=4).partition(0, 2000, 10)
    even, skewed = (deal(whole, 10, alpha, seed=0) for alpha in (None, 0.05))

    assert majority(even) < 0.35 < 0.7 < majority(skewed)
    assert majority([Synthetic(classes=4, alpha=0.05).partition(n, 100, 1) for n in range(10)]) > 0.7
    for parts in (even, skewed):
        assert sorted(np.concatenate([each.train.x[:, 0] for each in parts])) == sorted(whole.train.x[:, 0])
        assert [len(each.test) for each in parts] == [1] * 10


DATA = {"x_train": np.ones((3, 2), "u1"), "y_train": [[0.0], [1.0], [2.0]], "x_test": [[1, 2]], "y_test": [True]}


def test_a_file_holds_one_data_set_or_named_partitions(tmp_path):
    np.savez_compressed(tmp_path / "one.npz", **DATA, notes=["passed over"])
    np.savez(tmp_path / "two.npz", **{f"{name}/{key}": values for name in "ba" for key, values in DATA.items()})

    (only,) = load_partitions(tmp_path / "one.npz", "mine")

    assert (only.name, only.train.x.dtype, only.train.y.tolist(), only.test.y.tolist()) == (
        "mine",
        "f4",
        [0, 1, 2],
        [1],
    )
    assert [each.name for each in load_partitions(tmp_path / "two.npz", "mine")] == ["a", "b"]
    assert len(load_test_samples(tmp_path / "two.npz")) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_train": None, "X_train": [[1]]}, r"no array x_train\. Is it X_train"),
        ({"y_train": [0, 1]}, r"shape \(3, 2\) for 2 labels"),
        ({"y_train": np.eye(3)}, "one class number for each sample"),
        ({"y_train": [0, 1, -1]}, "one is -1"),
        ({"y_train": [0, 1, 0.5]}, "one is 0.5"),
        ({"y_train": ["cat", "dog", "cat"]}, "expected numbers"),
        ({"x_test": [[1, np.nan]]}, "sample 0 holds NaN"),
        ({"x_test": [[1, 2, 3]]}, "one shape"),
        ({"x_test": np.array([{}], object)}, "Save plain numeric arrays"),
    ],
)
def test_a_mistake_in_a_data_file_is_named(changes, message, tmp_path):
    np.savez(tmp_path / "data.npz", **{key: values for key, values in (DATA | changes).items() if values is not None})

    with pytest.raises(InputError, match=message):
        load_partitions(tmp_path / "data.npz", "")


@pytest.mark.parametrize(
    ("service", "flags", "message"),
    [
        (client_service, {"data": "text"}, "not an .npz file"),
        (client_service, {"data": "absent"}, "cannot read it"),
        (client_service, {"data": "data.npz", "partitions": 2}, "1 samples do not make 2 partitions"),
        (client_service, {"data": "data.npz", "alpha": 1}, "Add --partitions"),
        (client_service, {"partitions": 2}, "use --partition-sizes"),
        (client_service, {"partition_sizes": "8:2,8"}, "'8' is not two positive counts"),
        (client_service, {"input_shape": "0"}, "not a shape"),
        (client_service, {"input_shape": "99999x99999"}, "more than"),
        (client_service, {"alpha": 0}, "above 0"),
        (client_service, {"dialect": "flower"}, "no dialect 'flower'"),
        (server_service, {"data": "data.npz"}, "test_in_server"),
        (server_service, {"save_model": "absent/model"}, "--save-model"),
        (server_service, {"aggregator": "math:tau"}, "not a function"),
        (server_service, {"aggregator": "math:absent"}, "cannot import"),
    ],
)
def test_a_mistake_in_the_flags_is_named(service, flags, message, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # Has sys.path restored, to which --aggregator adds.
    np.savez(tmp_path / "data.npz", **DATA)
    (tmp_path / "text").write_text("1,2,3")
    paths = {flag: tmp_path / flags[flag] for flag in ("data", "save_model") if flag in flags}

    with pytest.raises(InputError, match=message):
        service.serve("127.0.0.1:0", **flags | paths)
