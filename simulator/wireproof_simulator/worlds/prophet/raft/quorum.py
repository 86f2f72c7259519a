"""What a group has decided. While it is joint, a decision needs a majority of each set of voters."""

from collections.abc import Collection, Mapping
from enum import Enum
from itertools import repeat

EVERYTHING = 2**64 - 1
"""What a set without voters has committed, so that it never holds the other set back."""


class Vote(Enum):
    WON = "won"
    LOST = "lost"
    PENDING = "pending"


def committed_index(incoming: Collection[int], outgoing: Collection[int], matched: Mapping[int, int]) -> int:
    """The highest index that a majority of each set holds. A voter missing from `matched` holds nothing."""
    index = EVERYTHING
    for voters in (incoming, outgoing):
        if voters:
            held = sorted(map(matched.get, voters, repeat(0)))
            if (by_majority := held[(len(held) - 1) // 2]) < index:
                index = by_majority
    return index


def vote_result(incoming: Collection[int], outgoing: Collection[int], votes: Mapping[int, bool]) -> Vote:
    result = Vote.WON
    for voters in (incoming, outgoing):
        if voters:
            cast = list(map(votes.get, voters))
            majority = len(cast) // 2 + 1
            if len(cast) - cast.count(False) < majority:
                return Vote.LOST
            if cast.count(True) < majority:
                result = Vote.PENDING
    return result
