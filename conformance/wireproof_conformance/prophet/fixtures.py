"""What a check is handed."""

from collections.abc import Iterator

import pytest

from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.session import ProphetSession


@pytest.fixture(autouse=True)
def _fresh_allowance(session: ProphetSession) -> None:
    session.link.allowance.renew()


@pytest.fixture
def box(session: ProphetSession) -> Iterator[Sandbox]:
    with Sandbox(session) as sandbox:
        yield sandbox
