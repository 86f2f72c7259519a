"""The properties that make membership changes safe."""

import contextlib
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from wireproof_simulator.worlds.prophet.raft.membership import Action, ChangeRefused, Membership
from wireproof_simulator.worlds.prophet.raft.quorum import Vote, committed_index, vote_result

NODES = range(1, 6)
GROUPS = [set(group) for size in NODES for group in combinations(NODES, size)]
CHANGES = st.lists(st.tuples(st.sampled_from(Action), st.sampled_from(NODES)), max_size=4)


def quorums(membership):
    votes = [(group, dict.fromkeys(group, True)) for group in GROUPS]
    return [group for group, cast in votes if vote_result(membership.incoming, membership.outgoing, cast) is Vote.WON]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.tuples(st.booleans(), CHANGES), max_size=8))
def test_any_quorum_before_a_change_meets_any_quorum_after_it(steps):
    before = Membership(frozenset({1, 2, 3}))
    for joint, changes in steps:
        with contextlib.suppress(ChangeRefused):
            change = before.enter_joint if joint else before.simple
            after = before.leave_joint() if before.joint else change(changes)

            assert all(old & new for old in quorums(before) for new in quorums(after))
            assert not after.learners & after.voters
            assert after.learners_next <= after.outgoing - after.incoming
            before = after


def test_a_joint_group_needs_both_majorities():
    incoming, outgoing = {1, 4, 5}, {1, 2, 3}

    assert committed_index(incoming, outgoing, {1: 9, 4: 9, 5: 9, 2: 4}) == 4
    assert committed_index(incoming, (), {1: 9, 4: 9, 2: 4}) == 9
    assert vote_result(incoming, outgoing, {1: True, 4: True, 5: True}) is Vote.PENDING
    assert vote_result(incoming, outgoing, {1: True, 4: True, 2: False, 3: False}) is Vote.LOST
    assert vote_result(incoming, outgoing, {1: True, 4: True, 3: True}) is Vote.WON
