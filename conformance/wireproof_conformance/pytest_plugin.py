"""What wireproof adds to pytest: `--wireproof 'SUITE ADDRESS [options]'`, and fixtures that start a reference.

pytest loads this module in every run, so it does nothing and imports nothing until it is asked.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from wireproof_conformance.references import Reference

Serve = Callable[..., "Reference"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--wireproof", metavar="ARGUMENTS", help="run a suite, with the arguments of `wireproof check`")


def pytest_configure(config: pytest.Config) -> None:
    if arguments := config.getoption("--wireproof"):
        from wireproof_conformance.engine.running.under_pytest import attach

        attach(config, arguments)


@pytest.fixture
def wireproof_serve(request: pytest.FixtureRequest) -> Iterator[Serve]:
    """Starts references for one test: wireproof_serve("prophet", defect=NAME). A failure shows their transcripts."""
    with _serving() as (serve, started):
        yield serve
        for reference in started:
            request.node.add_report_section("teardown", f"transcript of {reference.address}", reference.summary())


@pytest.fixture(scope="session")
def wireproof_serve_session() -> Iterator[Serve]:
    """As wireproof_serve, for references that last until the session ends."""
    with _serving() as (serve, _):
        yield serve


@contextlib.contextmanager
def _serving() -> Iterator[tuple[Serve, list["Reference"]]]:
    from wireproof_conformance.references import serve

    def start(service: str, /, **options: Any) -> "Reference":
        started.append(running.enter_context(serve(service, **options)))
        return started[-1]

    started: list[Reference] = []
    with contextlib.ExitStack() as running:
        yield start, started
