"""Commands that the reference seldom or never sends in a scenario, as an outside Prophet might."""

import pytest

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_simulator.kernel.simulation import Violated
from wireproof_simulator.running import Running
from wireproof_simulator.scenario.load import load_scenario


class OneShard:
    """It has three replicas, and a fourth store stands empty."""

    def __init__(self):
        setup = load_scenario("chaos", ["chaos=", "machines.count=4", "prophet={shards: 1, balance: false}"])
        running = Running(setup)
        self.simulation, self.cluster = running.env, running.worlds["prophet"].cluster
        [(self.id, beat)] = self.cluster.seating.items()
        self.leader, self.follower, _ = beat.shard.members
        [self.empty] = self.cluster.stores.keys() - {member.store for member in beat.shard.members}
        self.simulation.run(1)

    def push(self, *, to=None, conf_ver=1, **command):
        """The shard as it is a moment later, before Prophet can undo anything."""
        epoch = metapb.ResourceEpoch(version=1, confVer=conf_ver)
        message = rpcpb.ResourceHeartbeatRsp(resourceID=self.id, resourceEpoch=epoch, **command)
        self.cluster.obey(self.cluster.stores[to or self.leader.store], message)
        self.simulation.run(self.simulation.now + 0.02)
        return self.cluster.group(self.id).latest


@pytest.fixture
def shard():
    return OneShard()


def change(kind, id_, store, role=metapb.Voter):
    return rpcpb.ConfigChange(changeType=kind, replica=metapb.Replica(id=id_, containerID=store, role=role))


def test_changes_that_make_no_sense_are_dropped(shard):
    senseless = [
        change(metapb.RemoveNode, *shard.leader),
        change(metapb.AddLearnerNode, *shard.leader[:2], metapb.Learner),
        change(metapb.RemoveNode, 900, shard.follower.store),
        change(metapb.AddNode, *shard.follower),
        change(metapb.AddNode, 900, shard.follower.store),
        change(metapb.AddNode, 900, shard.empty, metapb.Learner),
        change(metapb.AddNode, 900, 77),
        change(metapb.UpdateNode, 900, shard.empty),
    ]

    assert {shard.push(configChange=each).conf_ver for each in senseless} == {1}
    assert shard.push(configChangeV2=rpcpb.ConfigChangeV2()).conf_ver == 1
    assert shard.push(to=shard.follower.store, configChange=change(metapb.AddNode, 900, shard.empty)).conf_ver == 1
    assert shard.push(configChange=change(metapb.AddNode, 900, shard.empty)).conf_ver == 2


def test_a_stale_command_removes_a_member_and_adds_none(shard):
    assert len(shard.push(conf_ver=0, configChange=change(metapb.AddNode, 900, shard.empty)).members) == 3
    assert len(shard.push(conf_ver=0, configChange=change(metapb.RemoveNode, *shard.follower)).members) == 2


def test_a_split_at_given_keys_makes_one_more_shard_than_keys(shard):
    parent = shard.push(splitResource=rpcpb.SplitResource(policy=metapb.USEKEY, keys=[b"t", b"", b"g"]))

    spans = [group.latest.span for group in shard.cluster.groups.values() if group.is_running]
    assert (spans, parent.version) == ([(b"", b"g"), (b"g", b"t"), (b"t", b"")], 4)


def test_destroying_a_running_shard_directly_loses_data(shard):
    with pytest.raises(Violated) as stop:
        shard.push(to=shard.follower.store, destroyDirectly=True)

    assert stop.value.violation.invariant == "no-live-data-destroyed"
