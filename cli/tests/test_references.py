"""Every reference conforms to its suite, and every defect is caught by the checks that it names."""

import pytest

from wireproof.commands.selftest import requirements_without_a_defect, try_defect
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.running.one_target import check
from wireproof_reference.services import SERVICES, load_service
from wireproof_reports.model import Status, Verdict

DEFECTS = [(name, defect) for name in SERVICES for defect in load_service(name).defects()]


@pytest.mark.waits
@pytest.mark.parametrize("name", SERVICES)
def test_the_reference_is_conformant(name, tmp_path):
    suite = load_suite(name)

    report = check(suite, suite.options(reference=True, out=tmp_path))

    assert [(r.id, r.message) for r in report.having(Status.FAILED, Status.INCONCLUSIVE)] == []
    assert report.verdict is Verdict.CONFORMANT


@pytest.mark.parametrize("name", SERVICES)
def test_every_requirement_that_can_fail_has_a_defect(name):
    assert requirements_without_a_defect(name) == []


def trials():
    """Each starts a server, so `tox -p` takes one in ten and `tox -e thorough` the others."""
    for number, (name, defect) in enumerate(DEFECTS):
        marks = [pytest.mark.waits] * defect.slow + [pytest.mark.thorough] * bool(number % 10)
        yield pytest.param(name, defect.name, marks=marks)


@pytest.mark.parametrize(("name", "defect"), list(trials()))
def test_the_defect_is_caught(name, defect):
    catch = try_defect(name, defect)

    assert catch.missed_by == {}
    assert catch.caught_by
