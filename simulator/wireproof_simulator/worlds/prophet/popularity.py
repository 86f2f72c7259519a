"""Which keys are read and written, and how often. Keys are ranked by that, from 0."""

from bisect import bisect
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.worlds.prophet.section import Prophet

KEYS = 100_000


def position_of(rank: int, section: Prophet, seed: int) -> float:
    """How far through the key space that key lies. Those that take the bytes of the writes are evenly spread."""
    luck, spread = chance(seed, rank, 3), section.written_keys
    return (rank + luck) / spread if rank < spread else luck


def rank_at(share: float, count: int, skew: float) -> int:
    """For a `share` that is drawn evenly from 0 to 1, a rank by Zipf's law."""
    if not skew:
        return int(share * count)
    totals = _totals(count, skew)
    return min(count - 1, bisect(totals, share * totals[-1]))


def written_places(section: Prophet, seed: int) -> list[tuple[float, float]]:
    """The position of each key that takes bytes, and its bytes a second. It also stands for its share of the others."""
    writes, spread = section.writes, section.written_keys
    if not writes.rate:
        return []
    own = [(rank + 1) ** -writes.skew for rank in range(spread)]
    total = _totals(writes.hot_keys or KEYS, writes.skew)[-1] if writes.skew else spread
    others = (total - sum(own)) / spread
    return [(position_of(rank, section, seed), writes.rate * (own[rank] + others) / total) for rank in range(spread)]


@lru_cache(maxsize=4)
def _totals(count: int, skew: float) -> Sequence[float]:
    return list(accumulate([rank**-skew for rank in range(1, count + 1)]))
