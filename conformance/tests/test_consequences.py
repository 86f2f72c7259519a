"""A failure tells its reader why it matters."""

import pytest

from wireproof_conformance.engine.authoring.suite import load_suite

SUITES = ["crossplane", "composition", "prophet", "nomad", "coala-server", "coala-client", "coala-tracker"]


@pytest.mark.parametrize("suite", SUITES)
def test_every_requirement_that_can_fail_has_a_consequence(suite):
    assert [each.id for each in load_suite(suite).requirements if each.level != "MAY" and not each.consequence] == []
