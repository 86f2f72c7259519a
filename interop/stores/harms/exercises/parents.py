"""The end of a split's parent."""

from interop.stores.harms.stage import NEVER_DOWN, Stage, exercise
from interop.stores.nodes import Node, until
from interop.stores.relay import never
from wireproof_protos.pb import prophet_rpcpb as rpcpb

CATCH_UP_SECONDS = 15
"""For a follower that has not applied the last writes yet."""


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

    def replicas_agree() -> bool:
        return all(len({held["keys"] for held in each.values()}) == 1 for each in stage.cluster.replicas().values())

    until(replicas_agree, "acknowledged keys are lost", CATCH_UP_SECONDS)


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
