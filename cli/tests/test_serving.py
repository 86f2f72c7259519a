"""What every `wireproof serve` has in common, and the transcripts of what clients sent."""

import base64
import json
import stat

import grpc
import msgpack
import numpy as np
import pytest

from wireproof_conformance.engine.grpc_client import Connection
from wireproof_conformance.engine.sockets import refusal, wait_for
from wireproof_conformance.references import serve
from wireproof_protos.address import Address
from wireproof_protos.coala.dialects import DIALECTS
from wireproof_protos.coala.writer import linear, write_model
from wireproof_protos.crossplane import RUN_FUNCTION
from wireproof_protos.dialing import dial
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.methods import SET_CONFIG
from wireproof_protos.pb import coala, crossplane, nomad_base, prophet_meta
from wireproof_protos.prophet.client import Client
from wireproof_protos.prophet.framing import frame
from wireproof_protos.wellknown import to_struct
from wireproof_reference.services import SERVICES, load_service


def call(reference, method, request):
    with grpc.insecure_channel(reference.address) as channel:
        return method.response.FromString(channel.unary_unary(method.path)(request.SerializeToString(), timeout=60))


@pytest.mark.parametrize("name", SERVICES)
def test_every_service_takes_port_0_a_defect_and_a_transcript(name):
    defect = next(iter(load_service(name).defects())).name

    with serve(name, defect=defect, insecure=name == "crossplane") as reference:
        address = Address.parse(reference.address)
        assert reference.output.splitlines()[0] == f"listening on 127.0.0.1:{address.port}"
        if name == "prophet":
            with dial(address, 60) as connection:
                connection.sendall(frame(b"\xff"))
                connection.recv(1)
        else:
            Connection(address).knock(60)
        [note] = wait_for(reference.transcript, 60)

    assert note["direction"] == "note"
    assert ("holds no request" if name == "prophet" else "no such method") in note["detail"]
    assert refusal(address)


def test_a_prophets_transcript_opens_the_metadata_and_its_state_survives_a_restart(tmp_path):
    store = prophet_meta.Store(id=7, clientAddr="store-7:1", raftAddr="store-7:2")

    with serve("prophet", state_dir=tmp_path) as prophet, Client(Address.parse(prophet.address)) as client:
        client.put_store(store)
        prophet.restart()
        assert client.get_store(7)[0].clientAddr == "store-7:1"
        [put] = prophet.received("PutContainer")
        lines = [line for line in prophet.transcript() if line["method"] == "GetContainer"]

    assert put["putContainer"]["container"] == {"id": 7, "clientAddr": "store-7:1", "raftAddr": "store-7:2"}
    assert [line["direction"] for line in lines] == ["received", "sent"]


def test_a_functions_transcript_holds_no_secret_not_even_where_it_is_copied(tmp_path):
    secrets = [b"line one\nof a private key", b"db-password", b"in-a-secret", b"pin"]
    manifest = {"kind": "Secret", "data": {"token": base64.b64encode(secrets[2]).decode()}}
    request = crossplane.RunFunctionRequest(
        meta=crossplane.RequestMeta(tag="the tag"),
        context=to_struct({"copies": [secret.decode() for secret in secrets[:3]]}),
    )
    request.credentials["cloud"].credential_data.data.update({"key": secrets[0], "short": secrets[3]})
    request.observed.resources["db"].connection_details["password"] = secrets[1]
    request.desired.resources["object"].resource.update({"spec": {"manifest": manifest}})
    file = tmp_path / "transcript.jsonl"

    with serve("crossplane", insecure=True, transcript=file) as function:
        answer = call(function, RUN_FUNCTION, request)
        assert Connection(Address.parse(function.address)).call(RUN_FUNCTION.path, b"\xff", 60).code == "INTERNAL"
        received, sent, note = function.transcript()

    assert answer.context == request.context
    assert (received["body"]["meta"]["tag"], sent["status"], sent["call"]) == ("the tag", "OK", received["call"])
    assert sent["body"]["context"] == {"copies": ["[redacted]"] * 3}
    assert (note["method"], note["detail"]) == ("RunFunction", "the request is not a valid RunFunctionRequest")
    spellings = [each for s in secrets for each in (json.dumps(s.decode())[1:-1], base64.b64encode(s).decode())]
    assert [each for each in (*spellings, *(s.hex() for s in secrets)) if each in file.read_text()] == []
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_plugins_config_is_decoded_and_its_bytes_kept_unless_it_has_a_secret():
    config = {"vendor": "acme", "devices_per_node": 1, "enabled": True}
    requests = [
        nomad_base.SetConfigRequest(msgpack_config=msgpack.packb(config | more))
        for more in ({}, {"auth": {"api_token": "hunter2"}})
    ]

    with serve("nomad") as plugin:
        for request in requests:
            call(plugin, SET_CONFIG, request)
        harmless, secret = (line for line in plugin.transcript() if line["direction"] == "received")

    assert harmless["body"]["msgpack_config"] == config
    assert bytes.fromhex(harmless["wire"]) == requests[0].SerializeToString()
    assert secret["body"]["msgpack_config"]["auth"] == {"api_token": "[redacted]"}
    assert "wire" not in secret


def test_a_model_is_summarised_in_both_dialects(tmp_path):
    model = write_model(linear(np.ones((2, 250_000), np.float32)))
    upload = coala.UploadRequest(client_id="c1", content=coala.UploadContent(data=model, type=coala.DATA_TYPE_PARAMS))

    with serve("coala-server", transcript=tmp_path / "file") as server:
        for dialect in DIALECTS.values():
            Connection(Address.parse(server.address)).call(
                dialect.method("Upload").path, dialect.to_wire(upload).SerializeToString(), 60
            )
        shown = [body["content"]["data"] for body in server.received("Upload")]

    assert shown == [{"weight [2, 250000]": "[1, 1, 1, 1, 1, 1, 1, 1, ...]"}] * 2
    assert (tmp_path / "file").stat().st_size < 3_000


def test_a_transcript_that_cannot_be_written_does_not_stop_a_running_server(tmp_path):
    with pytest.raises(InputError, match="Choose another --transcript"), serve("nomad", transcript=tmp_path):
        pass
    with serve("prophet", transcript="/dev/full") as prophet, Client(Address.parse(prophet.address)) as client:
        assert client.alloc_id() < client.alloc_id()
        assert wait_for(lambda: "The transcript ends here" in prophet.output, 60)
