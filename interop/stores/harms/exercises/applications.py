"""What applications ask for."""

from concurrent.futures import ThreadPoolExecutor

from interop.stores.harms.stage import Harm, Stage, exercise
from interop.stores.ledger import Ledger
from interop.stores.nodes import Refused
from interop.stores.prophets import Reference
from interop.stores.relay import Rule, never
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb


def _create(stage: Stage, count: int = 1, *, group: int = 0, name: str = "") -> Ledger:
    """Shards from the key 00 on, of which the first is written to."""
    cluster, keys = stage.cluster, [bytes([number]) for number in range(count + 1)]
    cluster.running[-1].call("create", keys=keys, group=group, name=name, data="table")

    def all_run() -> bool:
        return sum(shard["start"] < keys[-1].hex() for shard in cluster.shards(group)) >= count

    cluster.until(all_run, "a created shard never runs")
    ledger = Ledger(cluster, group)
    ledger.write([b"\0" + name.encode() + key for key in ledger.new_keys(4)])
    return ledger


@exercise(first_shard=False)
def create(stage: Stage) -> None:
    """An application creates four shards at once, with data of its own."""
    stage.cluster.add_stores("abc")
    _create(stage, 4).read_back()
    if any(shard["data"] != "table" for shard in stage.cluster.shards()):
        raise Harm("the application's data is lost")


@exercise(first_shard=False)
def group_128(stage: Stage) -> None:
    """An application uses shard group 128."""
    stage.cluster.add_stores("abc")
    _create(stage, group=128).read_back()


@exercise(first_shard=False)
def backlog(stage: Stage) -> None:
    """A store's requests are delayed for some seconds, with an application's call behind its heartbeats."""
    cluster = stage.cluster
    cluster.add_stores("abc")
    cluster.create([bytes([number]) for number in range(16, 41)])
    cluster.until(lambda: len(cluster.shards()) == 24, "a created shard never runs")
    stage.hold_heartbeats_of(cluster.running[-1])
    cluster.wait(3)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(_create, stage)
        cluster.wait(1)
        stage.relay.holds = never
        call.result()


@exercise(first_shard=False)
def refusal(stage: Stage) -> None:
    """A call that Prophet refuses is followed by one that it should serve."""
    cluster = stage.cluster
    store = cluster.add_stores("abc")[-1]
    stage.relay.holds = _requests_of(rpcpb.TypeRemoveResourcesReq)
    with ThreadPoolExecutor() as pool:
        refused = pool.submit(store.call, "remove", id=1 << 40)
        cluster.until(lambda: stage.relay.held, "the call is never sent")
        served = pool.submit(_create, stage)
        cluster.wait(1)
        stage.relay.holds = never
        assert isinstance(refused.exception(), Refused)
        served.result()


def _requests_of(kind: int) -> Rule:
    return lambda _, request: request.type == kind


@exercise(first_shard=False)
def step_down(stage: Stage) -> None:
    """Prophet steps down, an application calls before it leads again, and then creates a shard."""
    cluster = stage.cluster
    store = cluster.add_stores("abc")[-1]
    assert isinstance(stage.prophet, Reference)
    stage.prophet.step_down()
    cluster.wait(0.2)
    store.call("pool", group=1, size=0)
    cluster.wait(4)
    _create(stage).read_back()


@exercise(first_shard=False)
def missed_announcement(stage: Stage) -> None:
    """A shard is asked for twice just after all stores have crashed. Prophet restarts, and then they do."""
    cluster = stage.cluster
    for store in cluster.add_stores("abc"):
        store.kill()
    with stage.client() as client:
        for _ in range(2):
            client.create_shards([meta.Shard(unique="table")])
    stage.prophet.restart()
    cluster.start(*cluster.stores)
    cluster.until(cluster.shards, "a created shard never runs")
    cluster.wait(5)
    if len(cluster.replicas()) > 1:
        raise Harm("two shards hold the same keys")


def _see_it_go(stage: Stage, shard: int) -> None:
    stage.cluster.until(lambda: shard not in stage.cluster.replicas(), "a store keeps a removed shard")


@exercise(first_shard=False)
def remove(stage: Stage) -> None:
    """A shard is removed while its last heartbeats are on their way, and is then created again."""
    cluster = stage.cluster
    cluster.add_stores("abc")
    _create(stage)
    [shard] = cluster.shards()
    stage.hold_heartbeats_of(shard["leader"])
    stage.followers(shard)[0].call("remove", id=shard["shard"])
    cluster.wait(1)
    stage.relay.holds = never
    _see_it_go(stage, shard["shard"])
    cluster.create([b"\0", b"\1"])
    cluster.until(cluster.shards, "a created shard never runs")
    if any(held["keys"] for held in stage.held()):
        raise Harm("a new shard holds the keys of a removed one")


@exercise(first_shard=False)
def remove_while_down(stage: Stage) -> None:
    """A shard is removed while two of its stores are down. Prophet restarts, and then they do."""
    cluster = stage.cluster
    cluster.add_stores("abc")
    _create(stage)
    [shard] = cluster.shards()
    for follower in (followers := stage.followers(shard)):
        follower.kill()
    shard["leader"].call("remove", id=shard["shard"])
    _see_it_go(stage, shard["shard"])
    stage.prophet.restart()
    cluster.start(*followers)
    _see_it_go(stage, shard["shard"])


@exercise(first_shard=False)
def pool(stage: Stage) -> None:
    """An application creates its pool and asks for the shard of one purpose: twice, and after Prophet's restart."""
    store, given = stage.cluster.add_stores("abc")[0], set()
    for restarts in (False, False, True):
        if restarts:
            stage.prophet.restart()
            store.kill()
            stage.cluster.start(store)
        store.call("pool", size=4)
        stage.cluster.until(lambda: len(stage.cluster.shards()) >= 4, "a pool never fills")
        for purpose in (f"other {restarts}", "table"):
            given.add((purpose, store.call("allocate", name=purpose)))
        if not len(given) == len(dict(given)) == len({shard for _, shard in given}):
            raise Harm("a purpose's shard changes, or goes to another purpose")


@exercise(first_shard=False)
def five_pools(stage: Stage) -> None:
    """An application asks for a pool in each of five shard groups."""
    stage.cluster.add_stores("abc")
    pools = metapb.ResourcePoolJob(pools=[metapb.ResourcePool(group=group, capacity=1) for group in range(5)])
    with stage.client() as client:
        client.create_job(metapb.Job(type=metapb.CreateResourcePool, content=pools.SerializeToString()))
    stage.cluster.until(lambda: len(stage.cluster.replicas()) == 5, "a pool never fills")
