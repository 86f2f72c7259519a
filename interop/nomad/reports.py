"""What the suite's report foretells of each defect."""

import multiprocessing
import shlex
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from interop.nomad.jobs import eventually
from interop.nomad.subjects import forked, nursery
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.nomad.suite import SUITE
from wireproof_reference.nomad.plugin.defects import DEFECTS
from wireproof_reports.model import Failure


def failures_of(names: Sequence[str]) -> dict[str, Failure]:
    with tempfile.TemporaryDirectory(prefix="nomad-") as folder:
        socket = Path(folder, "nursery")
        process = Process(list(map(str, nursery(socket))))
        try:
            assert eventually(socket.exists), process.output
            # The slow ones only wait, so they start first.
            ordered = sorted(names, key=lambda name: not DEFECTS[name].slow)
            with ProcessPoolExecutor(6, multiprocessing.get_context("spawn")) as pool:
                return dict(zip(ordered, pool.map(partial(_failure_of, socket), ordered), strict=True))
        finally:
            process.stop(grace=0)


def _failure_of(socket: Path, name: str) -> Failure:
    [broken], command = DEFECTS[name].breaks, shlex.join(forked(socket, name, name))
    timeout = 10.0 if DEFECTS[name].slow else None
    result = check(SUITE, SUITE.options(command=command, only=[broken], timeout=timeout, out=socket.with_name(name)))[
        broken
    ]
    assert result.failure, f"{name}: {result.status} {result.message}"
    return result.failure
