"""The life of a cluster of real stores, under MatrixCube's own Prophet and under the reference."""

from dataclasses import replace

import pytest

from interop.stores.cluster import MIB, Cluster
from interop.stores.ledger import Ledger, Lost
from interop.stores.nodes import PROPHET
from interop.stores.prophets import RealProphet, Reference, Settings
from interop.stores.relay import Relay

SETTINGS = Settings(speed=5, max_down_time=8, store_limit=600, shard_capacity=16 * MIB)


@pytest.mark.parametrize("under", ["matrixcube", "reference"])
def test_every_acknowledged_key_outlives_splits_a_lost_store_a_drain_and_a_restart_of_prophet(under, tmp_path):
    real = under == "matrixcube"
    # The real one stalls for ten minutes if a store is lost just as a move is to make it a shard's leader.
    settings = replace(SETTINGS, no_balancing_moves=real)
    prophet = RealProphet(tmp_path, settings, in_stores=True) if real else Reference(tmp_path, settings)
    with Cluster(tmp_path, settings, prophet) as cluster:
        ledger = Ledger(cluster)
        prophet.start()
        if real:
            cluster.stores += prophet.nodes
            cluster.start(*prophet.nodes)
        else:
            cluster.add_stores("a")
        [first] = cluster.until(cluster.shards, "there is no first shard")
        assert (first["start"], first["end"], first["voters"]) == ("", "", [cluster.stores[0].id])
        ledger.write(ledger.new_keys(8))

        cluster.add_stores("bcde")
        cluster.until_whole("the first shard is not replicated")
        ledger.read_back()

        ledger.write(ledger.new_keys(80))
        cluster.until_whole("it does not split", at_least=5)
        ledger.put_off_splits(8 * MIB)
        ledger.read_back()

        with ledger.writing():
            fullest = max(cluster.stores[1:], key=lambda store: len(store.call("replicas")))
            fullest.kill()
            cluster.until_whole("the lost store's replicas are not replaced")
            ledger.read_back()

            if real:
                # It loses keys if a connection breaks while a split's parent is being retired.
                ledger.put_off_splits(2 * MIB)
            prophet.restart()
            drained = max(cluster.running[1:], key=lambda store: len(store.call("replicas")))
            prophet.drain(drained.id)
            cluster.until_whole("the store is not emptied", without=[drained])
            drained.kill()
        ledger.read_back()


def test_left_to_itself_a_store_sends_no_inherited_key_to_a_new_replica_of_a_splits_piece(tmp_path):
    settings = replace(SETTINGS, stock_logs=True, replicas=1)
    with Cluster(tmp_path, settings, Reference(tmp_path, settings)) as cluster:
        ledger = Ledger(cluster)
        cluster.prophet.start()
        [first] = cluster.add_stores("a")
        ledger.write(ledger.new_keys(24))
        cluster.until_whole("it does not split", at_least=2)
        cluster.until(lambda: not cluster.has_retired_shards(), "the parent of the split stays")
        ledger.read_back()

        cluster.add_stores("b")
        cluster.prophet.drain(first.id)
        cluster.until_whole("the store is not emptied", without=[first])

        with pytest.raises(Lost):
            ledger.read_back()


def test_left_to_itself_a_store_takes_its_last_write_for_a_shards_size(tmp_path):
    settings, sizes = replace(SETTINGS, stock_sizes=True, replicas=1), {}

    def note_size(_, request):
        stats = request.resourceHeartbeat.stats
        sizes[stats.writtenKeys] = stats.approximateSize
        return False

    with Relay() as relay:
        prophet = Reference(tmp_path, settings, f"--advertise={relay.address}")
        relay.prophet, relay.holds = prophet.server.address(PROPHET), note_size
        with Cluster(tmp_path, settings, prophet) as cluster:
            ledger = Ledger(cluster)
            prophet.start()
            cluster.add_stores("a")
            for key in ledger.new_keys(10):
                ledger.write([key])
            cluster.until(lambda: max(sizes, default=0) >= 10, "no heartbeat follows the writes")

    assert 1024 <= sizes[max(sizes)] < 4 * 1024
