"""Sets of shard ids as roaring bitmaps, in the portable 64-bit layout."""

from collections.abc import Iterable

from pyroaring import BitMap, BitMap64

_COOKIES_32 = (12346, 12347)


class BitmapError(ValueError):
    pass


def encode_ids(ids: Iterable[int]) -> bytes:
    return (ids if isinstance(ids, BitMap64) else BitMap64(ids)).serialize()


def decode_ids(data: bytes, *, strict: bool = False) -> BitMap64:
    """Like Go's reader it also takes no bytes at all and a bare 32-bit bitmap, unless it is `strict`.

    A few bytes can stand for billions of ids: intersect the result, or ask its length, before walking it.
    """
    if not data:
        if strict:
            raise BitmapError("no bytes at all, where even the empty bitmap has eight")
        return BitMap64()
    try:
        if not strict and int.from_bytes(data[:2], "little") in _COOKIES_32:
            BitMap.deserialize(data)
            # Wrapped as the bucket of the high bits 0, since converting would walk every id.
            data = (1).to_bytes(8, "little") + bytes(4) + data
        return BitMap64.deserialize(data)
    except ValueError:
        raise BitmapError(f"{len(data):,} bytes that are not a 64-bit roaring bitmap") from None
