"""Translation between the dialects, and the settings file."""

import pytest

from wireproof_protos.coala.dialects import COALA, EASYFL, dialect_of
from wireproof_protos.coala.settings import Settings, load_settings
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb


def test_an_upload_survives_the_way_to_easyfl_and_back():
    metric = pb.ClientMetric(client_id="a", test_metric={"accuracy": 50, "loss": 2}, train_time=3, extra="{}")
    metric.train_metric["loss"].extend([1, 0.5])
    upload = pb.UploadRequest(round_id=-1, content=pb.UploadContent(data=b"x", data_size=2**40, metric=metric))

    wire = EASYFL.to_wire(upload)

    assert isinstance(wire, EASYFL.method("Upload").request)
    assert (wire.content.metric.train_loss, wire.content.metric.test_accuracy) == ([1, 0.5], 50)
    assert EASYFL.from_wire(wire) == upload
    assert COALA.to_wire(upload) is upload


def test_presence_is_kept():
    for content in (pb.UploadContent(), pb.UploadContent(metric=pb.ClientMetric())):
        assert EASYFL.to_wire(content).HasField("metric") == content.HasField("metric")


def test_easyfl_fields_have_their_own_numbers():
    metric = pb.RoundMetric(test_metric={"accuracy": 1, "other": 9}, round_time=2, extra="x")

    assert EASYFL.to_wire(metric).SerializeToString() == bytes.fromhex("1d 0000803f 2d 00000040 72 01 78")


@pytest.mark.parametrize("service", ["ServerService", "ClientService", "TrackingService"])
def test_every_method_has_its_counterpart(service):
    for ours, theirs in zip(COALA.service(service), EASYFL.service(service), strict=True):
        assert theirs.path == ours.path.replace("/coala.", "/easyfl.")
        assert (dialect_of(ours), dialect_of(theirs)) == (COALA, EASYFL)
        assert type(EASYFL.to_wire(ours.request())) is theirs.request
        assert type(EASYFL.from_wire(theirs.response())) is ours.response


def settings_from(text, folder):
    (folder / "config.yaml").write_text(text)
    return load_settings(folder / "config.yaml")


def test_upstream_keys_that_do_not_matter_are_passed_over(tmp_path):
    settings = settings_from("data: {dataset: femnist}\ntask_id: 7\nserver: {rounds: 3, save_model_every: 1}", tmp_path)

    assert (settings.task_id, settings.server.rounds, settings.server.model_fields_set) == ("7", 3, {"rounds"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("server:\n  round: 3", r":2: server\.round: unknown key\. Did you mean rounds"),
        ("server: {rounds: yes}", "expected a number"),
        ("server: {clients_per_round: 0}", "greater than or equal to 1"),
        ("server: {aggregation_strategy: median}", "'FedAvg' or 'equal'"),
        ("client: {optimizer: {lr: .nan}}", "client.optimizer.lr"),
    ],
)
def test_a_mistake_in_the_settings_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        settings_from(text, tmp_path)


def test_a_reported_configuration_may_hold_anything_else():
    assert Settings.from_configuration('{"new": 1, "server": {"rounds": 2, "newer": []}}').server.rounds == 2
    assert Settings.from_configuration(Settings(seed=5).model_dump_json()) == Settings(seed=5)
    assert [Settings.from_configuration(text) for text in ("", "[]", '{"seed": "x"}', "[" * 10**5)] == [None] * 4
