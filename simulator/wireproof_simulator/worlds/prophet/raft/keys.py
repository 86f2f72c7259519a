"""Keys are bytes, and the empty key stands for either end of the key space."""

from itertools import pairwise

_WIDTH = 8
_SPACE = 1 << 8 * _WIDTH

Span = tuple[bytes, bytes]


def boundary(position: int, count: int) -> bytes:
    """Where that one of `count` equal ranges starts."""
    return (_SPACE * position // count).to_bytes(_WIDTH, "big") if 0 < position < count else b""


def at_share(share: float) -> bytes:
    """The key that lies this far through the key space."""
    return int(_SPACE * share).to_bytes(_WIDTH, "big")


def share(span: Span) -> float:
    """Of the key space."""
    start, end = span
    return ((_position(end) if end else _SPACE) - _position(start)) / _SPACE


def _position(key: bytes) -> int:
    return int.from_bytes(key[:_WIDTH].ljust(_WIDTH, b"\0"), "big")


def divide(start: bytes, end: bytes, pieces: int) -> list[bytes]:
    """Keys that cut a range into equal pieces. They grow longer as ranges narrow, so a range can be cut for ever."""
    shortest = max(len(start), len(end), _WIDTH)
    for width in range(shortest, shortest + _WIDTH):
        low = int.from_bytes(start.ljust(width, b"\0"), "big")
        high = int.from_bytes(end.ljust(width, b"\0"), "big") if end else 1 << 8 * width
        if high - low >= pieces:
            return [(low + (high - low) * piece // pieces).to_bytes(width, "big") for piece in range(1, pieces)]
    return []


def spans(start: bytes, cuts: list[bytes], end: bytes) -> list[Span]:
    return list(pairwise([start, *cuts, end]))


def contains(span: Span, key: bytes) -> bool:
    return span[0] <= key and (not span[1] or key < span[1])


def show(span: Span) -> str:
    return f"[{span[0].hex() or 'first'}, {span[1].hex() or 'last'})"
