"""How far apart replicas are, by location labels such as zone, rack and host."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations

from wireproof_reference.prophet.stores import Location

_LEVEL_WEIGHT = 100
"""One difference at a wider level outweighs any number of them at the next."""

Tree = dict[str, "Tree"]


def distance(one: Location, other: Location) -> int:
    """A missing label proves no difference."""
    for level, (mine, theirs) in enumerate(zip(one, other, strict=True)):
        if mine != theirs and mine and theirs:
            return _weight(len(one) - level)
    return 0


def spread_from(location: Location, others: Iterable[Location]) -> int:
    return sum([distance(location, other) for other in others])


class _Spreads(dict[Location, int]):
    """From some replicas, by location. It is -1 where it shares the first `depth` labels with one of them."""

    def __init__(self, others: tuple[Location, ...], depth: int) -> None:
        self._others = others
        self._depth = depth

    def __missing__(self, location: Location) -> int:
        is_taken = self._depth and any(location[: self._depth] == other[: self._depth] for other in self._others)
        spread = self[location] = -1 if is_taken else spread_from(location, self._others)
        return spread


spreads_from = lru_cache(maxsize=1024)(_Spreads)


def total_spread(locations: Iterable[Location]) -> int:
    return sum([distance(one, other) for one, other in combinations(locations, 2)])


def tree_of(locations: Iterable[Location]) -> Tree:
    tree: Tree = {}
    for location in locations:
        node = tree
        for value in location:
            node = node.setdefault(value, {})
    return tree


def best_spread(tree: Tree, others: Sequence[Location]) -> int:
    """No location of the tree is further than this from `others`. Only branches that hold one of them are visited."""
    best = 0
    branches = [(tree, others, 0)]
    while branches:
        node, inside, gained = branches.pop()
        if not node or not inside:
            best = max(best, gained)
            continue
        weight = _weight(len(inside[0]))
        occupied = [value for value in dict.fromkeys(location[0] for location in inside) if value in node]
        if len(occupied) < len(node):
            best = max(best, gained + len(inside) * weight)
            continue
        for value in occupied:
            below = [location[1:] for location in inside if location[0] == value]
            branches.append((node[value], below, gained + (len(inside) - len(below)) * weight))
    return best


def _weight(levels_left: int) -> int:
    return int(_LEVEL_WEIGHT ** (levels_left - 1))
