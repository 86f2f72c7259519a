"""Reads a task's log FIFO as the agent does: up to the first end-of-file, and no further."""

import os
import select
import threading

_KEPT_BYTES = 64 * 1024


class Log:
    def __init__(self, fifo: str) -> None:
        self.text = ""
        self.ended = False
        """Its last writer has closed it."""
        self._wake, self._waker = os.pipe()
        reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
        self._thread = threading.Thread(target=self._collect, args=(reader,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._waker >= 0:
            os.close(self._waker)
            self._waker = -1
            self._thread.join()
            os.close(self._wake)

    def _collect(self, reader: int) -> None:
        # Linux reports the end of a FIFO only once a writer has come and gone.
        poll = select.poll()
        for descriptor in (reader, self._wake):
            poll.register(descriptor, select.POLLIN)
        try:
            while not self.ended and self._wake not in dict(poll.poll()):
                try:
                    chunk = os.read(reader, 65536)
                except BlockingIOError:
                    continue
                self.text, self.ended = (self.text + chunk.decode(errors="replace"))[-_KEPT_BYTES:], not chunk
        finally:
            os.close(reader)
