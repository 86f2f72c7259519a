import signal
import subprocess
import sys

import pytest

from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.process.program import KEPT_BYTES
from wireproof_protos.plumbing import interrupts


def python(code):
    return Process([sys.executable, "-S", "-c", code])


def test_the_first_line_is_that_of_standard_output():
    process = python("import os, time; os.write(2, b'log\\n'); os.write(1, b'1|2|tcp\\nmore'); time.sleep(60)")

    assert process.first_line(30) == b"1|2|tcp\n"
    process.stop()
    assert process.ending == "stopped by wireproof"


def test_a_flood_keeps_its_start_and_its_end():
    process = python("print('first'); print('x' * 20_000_000); print('last')")

    assert process.wait(60) == 0
    process.stop()
    assert process.output.startswith("first\n")
    assert process.output.endswith("last\n")
    assert len(process.output) < 2 * KEPT_BYTES + 100


def test_a_program_that_ignores_sigterm_is_killed():
    process = python("import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(60)")
    process.first_line(30)

    process.stop(grace=0.1)

    assert process.exit_status == -9


def test_a_stop_that_is_interrupted_is_not_later_blamed_on_the_program(monkeypatch):
    process = python("import time; time.sleep(60)")
    wait = subprocess.Popen.wait

    def signalled_wait(popen, timeout=None):
        signal.raise_signal(signal.SIGTERM)
        return wait(popen, timeout)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess.Popen, "wait", signalled_wait)
        with pytest.raises(KeyboardInterrupt), interrupts.handled_by(signal.default_int_handler):
            process.stop(grace=0)
    process.stop()

    assert process.ending == "stopped by wireproof"
