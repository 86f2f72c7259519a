"""Which composed resources exist, and how far each has come. In a cluster they come and go one by one."""

import itertools
from collections.abc import Iterator, Sequence

from wireproof_reference.crossplane.caller.statuses import Stage

EVERY_SUBSET_UP_TO = 6
MOST_SINGLED_OUT = 30

Mix = dict[str, Stage]
"""A key that is left out is absent."""


def mixes(keys: Sequence[str], stages: Sequence[Stage]) -> list[Mix]:
    """Subsets of ready resources, and then every two resources in every two of these stages, or absent."""
    found = [dict.fromkeys(subset, Stage.READY) for subset in _subsets(keys)]
    # Any two positions differ in some bit.
    for bit in range(max(0, len(keys) - 1).bit_length()):
        for pair in itertools.permutations((None, *stages), 2):
            found.append({key: stage for place, key in enumerate(keys) if (stage := pair[place >> bit & 1])})
    return list({tuple(mix.items()): mix for mix in found}.values())


def _subsets(keys: Sequence[str]) -> Iterator[Sequence[str]]:
    if len(keys) <= EVERY_SUBSET_UP_TO:
        for size in reversed(range(len(keys))):
            yield from itertools.combinations(keys, size)
        return
    for one in keys[:MOST_SINGLED_OUT]:
        yield [key for key in keys if key != one]
        yield [one]
