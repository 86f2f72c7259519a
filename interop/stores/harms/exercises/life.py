"""A cluster starts, grows, loses stores and restarts."""

from interop.stores.harms.stage import NEVER_DOWN, Harm, Stage, exercise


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
