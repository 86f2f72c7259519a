"""`wireproof serve prophet --etcd` beside a real etcd."""

import signal

import pytest

from interop.stores.nodes import PROPHET, Process, until
from interop.stores.prophets import Reference, Settings
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.prophet.client import Client
from wireproof_reference.prophet.directory import LEADER_KEY


@pytest.fixture
def prophet(tmp_path):
    prophet = Reference(tmp_path, Settings())
    try:
        prophet.start()
        yield prophet
    finally:
        for process in prophet.processes:
            print(process.describe())
            process.kill()


def put_store(prophet, id_):
    with Client(Address.parse(prophet.server.address(PROPHET)), timeout=60) as client:
        client.put_store(meta.Store(id=id_, raftAddr=f"store-{id_}.invalid:1", clientAddr=f"store-{id_}.invalid:2"))
    return meta.Store.FromString(until(lambda: prophet.etcd_server.get(f"/prophet/containers/{id_:020}"), "not listed"))


def refusal_of_a_second(prophet, folder):
    second = Process(folder)
    second.argv = [*prophet.server.argv, f"--address={second.address(PROPHET)}", f"--state-dir={folder / 'state'}"]
    second.start()
    try:
        until(lambda: second.died, "it serves")
    finally:
        second.kill()
    return " ".join((folder / "log").read_text().split())


def test_it_outlasts_an_outage_of_etcd_and_resigns_when_it_is_stopped(prophet):
    etcd = prophet.etcd_server
    etcd.kill()
    until(lambda: "Trying again" in prophet.server.last_words(), "it does not say that etcd is gone")
    etcd.start()

    assert put_store(prophet, 7).raftAddr == "store-7.invalid:1"
    until(lambda: prophet.server.address(PROPHET).encode() in etcd.get(LEADER_KEY), "it does not lead")

    prophet.server.send(signal.SIGTERM)
    until(lambda: prophet.server.died and not etcd.get(LEADER_KEY), "it stays the leader")


def test_it_leaves_a_cluster_alone_that_is_another_prophets(prophet, tmp_path):
    assert "another Prophet holds" in refusal_of_a_second(prophet, tmp_path / "rival")

    put_store(prophet, 7)
    prophet.server.kill()

    assert "etcd lists store 7, of which this Prophet has no record" in refusal_of_a_second(prophet, tmp_path / "heir")
