"""Runs a suite under plain pytest: `pytest --wireproof 'SUITE ADDRESS [options]'`.

pytest loads this module in every run, so it does nothing and imports nothing until it is asked.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--wireproof", metavar="ARGUMENTS", help="run a suite, with the arguments of `wireproof check`")


def pytest_configure(config: pytest.Config) -> None:
    if arguments := config.getoption("--wireproof"):
        from wireproof_conformance.engine.hosted import attach

        attach(config, arguments)
