"""What befalls a cluster. Under a sound Prophet each ends well."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from interop.stores.cluster import Held
from interop.stores.harms.stage import Harm, Stage, exercise
from interop.stores.ledger import Ledger
from interop.stores.nodes import PROPHET, Node, Refused
from interop.stores.prophets import Reference
from interop.stores.relay import Rule, never
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.client import Client

NEVER_DOWN = 1800


@exercise()
def start(stage: Stage) -> None:
    """Three stores start one after another, and keys are read through each."""
    stage.cluster.add_stores("a")
    stage.cluster.until(stage.cluster.shards, "the first shard never runs")
    stage.begin(2)
    stage.read_everywhere()


@exercise()
def cut_frames(stage: Stage) -> None:
    """Requests reach Prophet in two segments."""
    stage.relay.cuts_frames = True
    stage.begin()
    stage.read_everywhere()


@exercise()
def split(stage: Stage) -> None:
    """A shard splits, and its keys are read."""
    stage.begin()
    stage.overfill()
    stage.cluster.until_whole("a split never leaves whole shards", at_least=2)
    stage.cluster.wait(2)
    stage.read_everywhere()


@exercise()
def grow(stage: Stage) -> None:
    """Shards split twice, two stores join, and the store that leads most is lost and its replicas replaced."""
    cluster = stage.cluster
    stage.begin()
    stage.split()
    joined = cluster.add_stores("de")
    stage.split()
    cluster.until(lambda: set(joined) <= {shard["leader"] for shard in cluster.shards()}, "a new store leads nothing")
    stage.read_everywhere()
    leaders = [shard["leader"] for shard in cluster.shards()]
    max(leaders, key=leaders.count).kill()
    stage.read_everywhere()
    cluster.until_whole("a lost replica is never replaced")
    stage.read_everywhere()


@exercise(max_down_time=NEVER_DOWN)
def failover(stage: Stage) -> None:
    """The leader of an idle shard is lost."""
    leader = stage.begin()["leader"]
    stage.cluster.wait(3)
    leader.kill()
    stage.read_everywhere()


@exercise(replicas=5)
def five_replicas(stage: Stage) -> None:
    """A shard with five replicas splits."""
    stage.begin(5)
    stage.split()
    stage.read_everywhere()


@exercise(max_down_time=NEVER_DOWN)
def restart_store(stage: Stage) -> None:
    """A store restarts while the cluster is idle, and keys are read through it."""
    follower = stage.followers(stage.begin())[0]
    follower.kill()
    stage.cluster.wait(3)
    stage.cluster.start(follower)
    stage.ledger.read_back(follower)


@exercise(max_down_time=NEVER_DOWN)
def new_addresses(stage: Stage) -> None:
    """All stores move to new ports."""
    stage.begin()
    for store in stage.cluster.stores:
        store.kill()
        store.move()
    # A store never looks an address up twice, so all start again once all have told Prophet.
    for _ in range(2):
        for store in stage.cluster.stores:
            store.kill()
        stage.cluster.start(*stage.cluster.stores)
        stage.cluster.wait(2)
    stage.read_everywhere()


@exercise()
def restart_prophet(stage: Stage) -> None:
    """Prophet restarts after a split. Then two stores join and shards split again."""
    stage.begin()
    stage.split()
    stage.prophet.restart()
    stage.cluster.add_stores("de")
    if len({store.id for store in stage.cluster.stores}) < len(stage.cluster.stores):
        raise Harm("two stores have one id")
    stage.split()
    stage.read_everywhere()


# Moves


def _drain(stage: Stage, store: Node) -> None:
    stage.prophet.drain(store.id)

    def has_left() -> bool:
        return any(store.id not in shard["voters"] and len(shard["voters"]) == 3 for shard in stage.cluster.shards())

    stage.cluster.until(has_left, "a drained store is never emptied")


@exercise()
def drain_leader(stage: Stage) -> None:
    """The store of a shard's leader is drained."""
    leader = stage.begin()["leader"]
    stage.cluster.add_stores("d")
    _drain(stage, leader)
    stage.read_everywhere()


@exercise(max_down_time=NEVER_DOWN)
def drain_beside_a_crash(stage: Stage) -> None:
    """A store is drained just after another has crashed."""
    crashed, drained = stage.followers(stage.begin())
    stage.cluster.add_stores("d")
    crashed.kill()
    stage.prophet.drain(drained.id)
    stage.cluster.wait(8)
    stage.ledger.write(stage.ledger.new_keys(1))


@exercise(max_down_time=NEVER_DOWN)
def drain_across_an_election(stage: Stage) -> None:
    """A store is drained just as the shard's leader is cut off from its followers."""
    shard = stage.begin()
    stage.cluster.add_stores("d")
    stage.cluster.wait(1)
    stage.cluster.isolate(shard["leader"])
    stage.prophet.drain((drained := stage.followers(shard)[0]).id)
    stage.cluster.until(lambda: _other_leader(stage, shard["leader"]), "no new leader is elected")
    stage.cluster.isolate()
    _drain(stage, drained)


@exercise()
def half_open_connections(stage: Stage) -> None:
    """The stores' connections break without Prophet seeing it. Then a store is drained."""
    follower = stage.followers(stage.begin())[0]
    stage.relay.abandon_connections()
    stage.cluster.add_stores("d")
    _drain(stage, follower)


# Reports that come late


def _other_leader(stage: Stage, old: Node) -> Node | None:
    return next((shard["leader"] for shard in stage.cluster.shards() if shard["leader"] is not old), None)


def _is_heartbeat(request: rpcpb.Request) -> bool:
    return request.type == rpcpb.TypeResourceHeartbeatReq


def _hold_heartbeats_of(stage: Stage, held: Node) -> None:
    stage.relay.holds = lambda store, request: store == held.id and _is_heartbeat(request)
    stage.cluster.until(lambda: held.id in stage.relay.held, "a leader sends no heartbeat")


def _read_past_old_leader(stage: Stage, old: Node, meanwhile: Callable[[], object]) -> None:
    _hold_heartbeats_of(stage, old)
    old.kill()
    stage.cluster.until(lambda: _other_leader(stage, old), "no new leader is elected")
    meanwhile()
    stage.read_everywhere()
    _read_after_late_heartbeats_of(stage, old)


def _read_after_late_heartbeats_of(stage: Stage, old: Node) -> None:
    stage.relay.holds = lambda store, request: store != old.id and _is_heartbeat(request)
    stage.cluster.wait(2)
    try:
        stage.read_everywhere()
    except TimeoutError:
        raise Harm("keys cannot be read until the true leader's next heartbeat arrives") from None


@exercise(max_down_time=NEVER_DOWN)
def deposed_leader(stage: Stage) -> None:
    """A dead leader's last heartbeats arrive after its successor's first, whose next ones are delayed."""
    _read_past_old_leader(stage, stage.begin()["leader"], lambda: None)


@exercise(max_down_time=NEVER_DOWN)
def leader_in_between(stage: Stage) -> None:
    """The same, but the dead one led between two terms of another, and Prophet has only heard of the other."""
    cluster, first = stage.cluster, stage.begin()["leader"]
    cluster.wait(5)
    stage.relay.holds = lambda store, request: store != first.id and _is_heartbeat(request)
    between = leader = _depose(stage, first)
    while leader is not first:
        leader = _depose(stage, leader)
    cluster.wait(1)
    between.kill()
    _read_after_late_heartbeats_of(stage, between)


def _depose(stage: Stage, leader: Node) -> Node:
    stage.cluster.isolate(leader)
    successor = stage.cluster.until(lambda: _other_leader(stage, leader), "no new leader is elected")
    stage.cluster.isolate()
    stage.cluster.wait(2)
    return successor


@exercise(max_down_time=NEVER_DOWN)
def late_parent(stage: Stage) -> None:
    """As deposed-leader, but the shard has split in between."""

    def outgrow() -> None:
        stage.overfill()
        stage.cluster.until(lambda: len(stage.cluster.shards()) > 1, "a full shard never splits")

    _read_past_old_leader(stage, stage.begin()["leader"], outgrow)


@exercise(max_down_time=NEVER_DOWN)
def unreported_pieces(stage: Stage) -> None:
    """The first heartbeats after a split are delayed, while the other stores check their shards' states."""
    stage.begin()
    stage.relay.holds = lambda _, request: (
        _is_heartbeat(request) and meta.Shard.FromString(request.resourceHeartbeat.resource).epoch.version > 1
    )
    stage.ledger.offer(stage.ledger.new_keys(32))
    stage.cluster.until(lambda: stage.relay.held, "a full shard never splits")
    stage.cluster.wait(8)
    stage.relay.holds = never
    stage.cluster.until_whole("the pieces of a split lose their replicas", at_least=2)
    stage.read_everywhere()


@exercise(max_down_time=NEVER_DOWN)
def split_while_down(stage: Stage) -> None:
    """A shard splits while one of its stores is down."""
    follower = stage.followers(stage.begin())[0]
    follower.kill()
    stage.overfill()
    stage.cluster.until(lambda: len(stage.cluster.shards()) > 1, "a full shard never splits")
    stage.cluster.start(follower)
    stage.cluster.until_whole("a store that missed a split never catches up", at_least=2)
    stage.read_everywhere()


@exercise()
def return_after_a_split(stage: Stage) -> None:
    """A store returns when a shard has split without it, and the parent is gone."""
    follower = stage.followers(stage.begin())[0]
    follower.kill()
    stage.overfill()
    stage.cluster.until(lambda: len(stage.cluster.shards()) > 1, "a full shard never splits")
    stage.see_parents_go()
    stage.cluster.start(follower)
    stage.cluster.until_whole("a store that missed a split never catches up", at_least=2)
    stage.read_everywhere()


# The end of a split's parent


def _split_losing_a_reply(stage: Stage, leader: Node, kind: int) -> None:
    lost: list[int] = []

    def first_of_the_leader(store: int, request: rpcpb.Request) -> bool:
        if is_first := not lost and store == leader.id and request.type == kind:
            lost.append(store)
        return is_first

    stage.relay.loses_reply = first_of_the_leader
    stage.overfill()
    stage.cluster.until(lambda: lost, "a split's parent is never retired")
    stage.see_parents_go()
    stage.read_everywhere()
    for replicas in stage.cluster.replicas().values():
        if len({held["keys"] for held in replicas.values()}) > 1:
            raise Harm("acknowledged keys are lost")


@exercise(speed=2, state_check=60, max_down_time=NEVER_DOWN)
def lost_report(stage: Stage) -> None:
    """After a split, the leader's connection breaks before its ReportDestroyed is answered."""
    _split_losing_a_reply(stage, stage.begin()["leader"], rpcpb.TypeReportDestroyedReq)


@exercise(max_down_time=NEVER_DOWN)
def lost_record(stage: Stage) -> None:
    """The same befalls its CreateDestroying."""
    _split_losing_a_reply(stage, stage.begin()["leader"], rpcpb.TypeCreateDestroyingReq)


@exercise(max_down_time=NEVER_DOWN)
def restart_between_reports(stage: Stage) -> None:
    """Prophet restarts when two of the three replicas of a split's parent have reported their end."""
    last = stage.followers(stage.begin())[0]
    stage.relay.holds = lambda store, request: store == last.id and request.type == rpcpb.TypeReportDestroyedReq

    def is_alone() -> bool:
        return any(list(each) == [last] and each[last]["retired"] for each in stage.cluster.replicas().values())

    stage.overfill()
    stage.cluster.until(is_alone, "a split's parent is never retired")
    stage.prophet.restart()
    stage.relay.holds = never
    stage.see_parents_go()
    stage.read_everywhere()


# What applications ask for


def _client(stage: Stage) -> Client:
    return Client(Address.parse(stage.prophet.leader().address(PROPHET)))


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
    _hold_heartbeats_of(stage, cluster.running[-1])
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
    with _client(stage) as client:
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
    _hold_heartbeats_of(stage, shard["leader"])
    stage.followers(shard)[0].call("remove", id=shard["shard"])
    cluster.wait(1)
    stage.relay.holds = never
    _see_it_go(stage, shard["shard"])
    cluster.create([b"\0", b"\1"])
    cluster.until(cluster.shards, "a created shard never runs")
    if any(held["keys"] for held in _held(stage)):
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
    with _client(stage) as client:
        client.create_job(metapb.Job(type=metapb.CreateResourcePool, content=pools.SerializeToString()))
    stage.cluster.until(lambda: len(stage.cluster.replicas()) == 5, "a pool never fills")


# Placement rules


def _put_default_rule(stage: Stage, **fields: Any) -> None:
    with _client(stage) as client:
        client.put_rule(rpcpb.PlacementRule(groupID="prophet", id="default", **fields))


@exercise()
def isolating_rule(stage: Stage) -> None:
    """A rule allows one replica in each zone, and two of the three stores share one."""
    _put_default_rule(stage, count=3, locationLabels=["zone"], isolationLevel="zone")
    stage.cluster.add_stores("aab")
    stage.cluster.until(lambda: any(len(each["voters"]) > 1 for each in stage.cluster.shards()), "no replica is added")
    stage.cluster.wait(8)
    if any(len(replicas) > 2 for replicas in stage.cluster.replicas().values()):
        raise Harm("two replicas share a zone against the rule")


@exercise(max_down_time=NEVER_DOWN)
def rule_across_a_restart(stage: Stage) -> None:
    """A rule asks for five replicas. Prophet restarts, and then two of the shard's stores crash."""
    cluster = stage.cluster
    stage.begin(5)
    _put_default_rule(stage, count=5)
    cluster.until(lambda: sum(bool(each["voters"]) for each in _held(stage)) == 5, "the rule is never met")
    stage.prophet.restart()
    cluster.wait(12)
    for follower in stage.followers(cluster.until(cluster.shards, "the shard has no leader")[0])[:2]:
        follower.kill()
    stage.ledger.write(stage.ledger.new_keys(1))


@exercise()
def rule_inside_a_shard(stage: Stage) -> None:
    """A rule starts at a key in the middle of a shard."""
    stage.begin()
    with _client(stage) as client:
        client.put_rule(rpcpb.PlacementRule(groupID="tables", id="half", count=1, startKey=b"\x80"))
    stage.cluster.wait(8)
    stage.read_everywhere()


def _held(stage: Stage) -> list[Held]:
    return [held for replicas in stage.cluster.replicas().values() for held in replicas.values()]
