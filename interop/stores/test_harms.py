"""A few of the trials that `python -m interop.stores.harms` runs, and that what it published is whole and current."""

import pytest

from interop.stores.harms import findings
from interop.stores.harms.exercises.parents import lost_report
from interop.stores.harms.stage import MATRIXCUBE
from interop.stores.harms.trials import HARMLESS, TRIALS
from interop.stores.nodes import PATIENCE_SECONDS
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_reference.prophet.defects import DEFECTS


def test_every_must_has_a_published_trial_and_every_harmless_one_its_reason():
    found = findings.load()
    musts = {each.id for each in load_suite("prophet").requirements if each.level == "MUST"}

    assert musts - {id_ for name in TRIALS for id_ in DEFECTS[name].breaks} == set()
    assert found.keys() == TRIALS.keys()
    assert {name for name, harm in found.items() if not harm} == HARMLESS.keys()
    assert findings.PAGE.read_text() == findings.page(found), "run `python -m interop.stores.harms --page`"


@pytest.mark.parametrize("defect", ["always-joint", "create-drops-data", "stats-event-without-payload"])
def test_a_defect_does_the_published_harm(defect, tmp_path):
    assert TRIALS[defect].harm(tmp_path, defect, PATIENCE_SECONDS, explain=True) == findings.load()[defect]


def test_matrixcube_loses_keys_to_destroy_directly(tmp_path):
    # The leader has some seconds for a heartbeat, after its followers have gone and before it steps down.
    harms = (lost_report.harm(tmp_path / str(turn), MATRIXCUBE, PATIENCE_SECONDS, explain=True) for turn in range(3))

    assert "acknowledged keys are lost" in harms


def test_the_reference_does_not(tmp_path):
    assert lost_report.harm(tmp_path, None, PATIENCE_SECONDS, explain=True) is None
