"""A scheduler that evens out the number of replicas and leaders, where the built-in one evens out bytes.

wireproof sweep scale-out --vary prophet.scheduler=built-in,$PWD/examples/simulator/scheduler.py:ByCount
"""

from wireproof_simulator.worlds.prophet.driver.scheduler_view import ClusterView, StoreView


class ByCount:
    def schedule(self, cluster: ClusterView) -> None:
        fewest_leaders = min((store.leaders for store in cluster.stores), default=0)
        for source in sorted(cluster.stores, key=lambda store: -store.replicas):
            emptier = (store for store in cluster.stores if store.replicas < source.replicas - 1)
            if source.can_give and any(store.can_take for store in emptier):
                self.give_a_replica(cluster, source)
            if source.leaders > fewest_leaders + 1:
                self.give_a_lead(cluster, source)

    def place(self, candidates: list[StoreView]) -> StoreView:
        return min(candidates, key=lambda store: store.replicas)

    def give_a_replica(self, cluster: ClusterView, source: StoreView) -> None:
        for shard in source.shards:
            targets = [store for store in cluster.targets(shard, source) if store.replicas < source.replicas - 1]
            if targets and cluster.move(shard, source, self.place(targets)):
                return

    def give_a_lead(self, cluster: ClusterView, source: StoreView) -> None:
        for shard in source.shards:
            heir = min(shard.stores, key=lambda store: store.leaders)
            if shard.leader is source and heir.leaders < source.leaders - 1 and cluster.transfer(shard, heir):
                return
