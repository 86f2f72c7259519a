"""A user's placement policy, with what it returns checked."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

from wireproof_protos.nomad.topology import Core, Topology
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.worlds.nomad.cores import PLACEMENT, Offer, Placement


def placement_named(name: str, setup: Setup) -> Placement:
    found = PLACEMENT.load(name, setup)
    return found if name in PLACEMENT.built_in else _OwnPlacement(name, found)


class _OwnPlacement(Placement):
    def __init__(self, name: str, own: Any) -> None:
        self._name = name
        self._own = own

    def choose(self, topology: Topology, free: Sequence[Core], count: int) -> Sequence[Core]:
        if not hasattr(self._own, "choose"):
            return super().choose(topology, free, count)
        returned = PLACEMENT.call(self._name, self._own.choose, topology, list(free), count)
        chosen = PLACEMENT.call(self._name, list, returned) if isinstance(returned, Iterable) else [returned]
        for each in chosen:
            if each not in free:
                raise PLACEMENT.blame(self._name, f"returned {each!r:.60} from choose, which is none of `free`")
        if not len(chosen) == len({core.id for core in chosen}) == count:
            ids = [core.id for core in chosen]
            raise PLACEMENT.blame(
                self._name, f"returned the cores {ids!s:.60} from choose, and not {count} different ones"
            )
        return chosen

    def score(self, offer: Offer) -> float:
        if not hasattr(self._own, "score"):
            return super().score(offer)
        score = PLACEMENT.call(self._name, self._own.score, offer)
        if not isinstance(score, Real) or math.isnan(score):
            raise PLACEMENT.blame(self._name, f"returned {score!r:.60} from score. Return a number")
        return float(score)
