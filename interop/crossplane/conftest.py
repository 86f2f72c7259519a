import contextlib

import pytest

from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import free_address, refusal, wait_for


@pytest.fixture
def serve():
    """Starts a function in plaintext and returns its address."""
    with contextlib.ExitStack() as stack:

        def serve(*program):
            address = free_address()
            process = Process([*map(str, program), "--insecure", "--address", str(address)])
            stack.callback(process.stop)
            assert wait_for(lambda: not refusal(address), 60), process.output
            return address

        yield serve
