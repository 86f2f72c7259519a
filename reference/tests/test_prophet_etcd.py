"""What `--etcd` refuses, and the first shard. interop/stores runs it with a real etcd and real stores."""

import socket

import pytest

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.prophet.calls import request
from wireproof_protos.prophet.settings import Settings
from wireproof_reference.core import Received, Started
from wireproof_reference.prophet.core import MakeFirstShard, ProphetCore
from wireproof_reference.prophet.etcd import Etcd, EtcdError, parse_endpoints
from wireproof_reference.prophet.service import serve


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"state_dir": None}, "Give --state-dir"),
        ({"adapter": "json"}, "only the protobuf adapter"),
        ({"address": "0.0.0.0:1"}, "Give --advertise"),
        ({"etcd": "https://127.0.0.1:1"}, "give http://HOST:PORT"),
        ({"etcd": None, "no_first_shard": True}, "Give --etcd too"),
    ],
)
def test_what_could_not_serve_real_stores_is_refused(options, advice, tmp_path):
    with pytest.raises(InputError, match=advice):
        serve(**{"etcd": "127.0.0.1:1", "state_dir": tmp_path} | options)


def test_each_endpoint_is_tried_before_etcd_counts_as_unreachable():
    with socket.socket() as first, socket.socket() as second:
        for closed in (first, second):
            closed.bind(("127.0.0.1", 0))
        one, other = (Address(*closed.getsockname()) for closed in (first, second))

        with pytest.raises(EtcdError, match=f"{other}: Connection refused"):
            Etcd(parse_endpoints(f"http://{one}/, {other}")).grant(1)


def test_the_first_shard_is_made_once_and_on_a_live_store():
    core = ProphetCore(Settings())
    core.handle(Started({}), 100)

    def waiting_after(*messages):
        for message in (*messages, MakeFirstShard()):
            core.handle(Received("peer", message), 100)
        return [
            (each.start, each.end, [r.store for r in each.replicas]) for each in core.cluster.creation.waiting.values()
        ]

    assert waiting_after(request("PutContainer", container=meta.Store(id=5000).SerializeToString())) == []
    assert waiting_after(request("ContainerHeartbeat", stats={"containerID": 5000})) == [(b"", b"", [5000])]
    assert len(waiting_after()) == 1
