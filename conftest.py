import itertools
import os
import signal
import tempfile

import pytest

from wireproof_conformance.engine.process.forking import fork_own_servers

# gRPC's core logs every refused handshake, and many tests are about those.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
# A check writes the user's key for saved failures, and adds to the page of a GitHub job.
_STATE = tempfile.TemporaryDirectory(prefix="wireproof-state-")
os.environ["XDG_STATE_HOME"] = _STATE.name
os.environ.pop("GITHUB_STEP_SUMMARY", None)
# A shell's background job ignores SIGINT, and would hand that down to the programs that tests interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
fork_own_servers()

FAST = """
    protos/tests/* reports/tests/test_[!p]* cli/tests/test_topology_command.py
    reference/tests/test_crossplane_* reference/tests/test_nomad_* reference/tests/test_prophet_core.py
    reference/tests/test_coala_client.py reference/tests/test_coala_server.py reference/tests/test_coala_tracker.py
    conformance/tests/test_baseline_file.py conformance/tests/test_project_file.py conformance/tests/test_interrupts.py
    simulator/tests/test_kernel.py simulator/tests/test_raft_* simulator/tests/test_scenario_files.py
    simulator/tests/test_units.py simulator/tests/test_prophet_layout.py
""".split()  # noqa: SIM905


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="only the files whose tests need no server")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--fast") and collection_path.match("test_*.py"):
        return not any(map(collection_path.match, FAST)) or None
    return None


@pytest.hookimpl(trylast=True)  # After -m has made its choice.
def pytest_collection_modifyitems(config, items):
    """Half the workers start with the tests that mostly wait, while the other half keep the cores busy."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    waiters = max(1, workers // 2)
    waiting = [item for item in items if item.get_closest_marker("waits")]
    others = iter([item for item in items if not item.get_closest_marker("waits")])
    ordered = []
    for worker in range(workers):
        # The scheduler deals runs of just these lengths. One off, and a worker's first test is its neighbour's last.
        share = (len(items) - len(ordered)) // (workers - worker)
        own = waiting[worker::waiters] if worker < waiters else []
        ordered += [*own, *itertools.islice(others, max(0, share - len(own)))]
    items[:] = ordered
