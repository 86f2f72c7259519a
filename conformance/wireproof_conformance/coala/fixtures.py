"""What runs around the checks."""

import pytest

from wireproof_conformance.coala.session import CoalaSession


@pytest.fixture(autouse=True)
def _last_look(request: pytest.FixtureRequest, session: CoalaSession) -> None:
    request.session.addfinalizer(session.look_back)
