"""Chance as a pure function, so that asking one question never changes the answer to another."""

_MASK = 2**64 - 1


def chance(*keys: int) -> float:
    """A number in [0, 1) that depends only on the keys. Each is mixed in by the finalizer of SplitMix64."""
    state = 0
    for key in keys:
        state = (state + key + 0x9E3779B97F4A7C15) & _MASK
        state = ((state ^ state >> 30) * 0xBF58476D1CE4E5B9) & _MASK
        state = ((state ^ state >> 27) * 0x94D049BB133111EB) & _MASK
        state ^= state >> 31
    return (state >> 11) / 2**53
