"""Frames: a 4-byte big-endian length, then that many bytes of one protobuf message."""

import struct
from collections.abc import Iterator

MAX_BODY_BYTES = 10 * 1024 * 1024

_PREFIX = struct.Struct(">I")


class FrameError(ValueError):
    """A length that no peer accepts. Nothing after it can be read."""


def frame(body: bytes) -> bytes:
    if not 0 < len(body) <= MAX_BODY_BYTES:
        raise _bad_length(len(body))
    return _PREFIX.pack(len(body)) + body


class FrameDecoder:
    """Cuts a stream into bodies, however it was segmented."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def buffered(self) -> int:
        """How many bytes have been fed and not yet yielded."""
        return len(self._buffer)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """The bodies that are now complete. A bad length raises FrameError, after the bodies before it.

        Bodies that the caller does not take come first from the next call.
        """
        self._buffer += data
        return self._bodies()

    def _bodies(self) -> Iterator[bytes]:
        buffer = self._buffer
        while len(buffer) >= _PREFIX.size:
            (length,) = _PREFIX.unpack_from(buffer)
            if not 0 < length <= MAX_BODY_BYTES:
                raise _bad_length(length)
            end = _PREFIX.size + length
            if len(buffer) < end:
                return
            body = bytes(buffer[_PREFIX.size : end])
            del buffer[:end]
            yield body


def _bad_length(length: int) -> FrameError:
    return FrameError(f"a frame of {length:,} bytes, where 1 to {MAX_BODY_BYTES:,} are allowed")
