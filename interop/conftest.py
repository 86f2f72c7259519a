from pathlib import Path

import pytest


def pytest_configure(config):
    _heading, *routes = Path("/proc/self/net/route").read_text().splitlines()
    if routes:
        raise pytest.UsageError("real programs run only without a network: use `tox -e interop`")
