"""The report on each defect of tasks and devices, against what the real agent does with a job.

The report's own words choose the trial. The same trial on a sound plugin must come out the other way.
"""

import signal
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from interop.nomad.reports import failures_of
from interop.nomad.stage import Part, play
from interop.nomad.subjects import is_device, shows_only_in_use
from interop.nomad.trials import AS_USUAL, TRIALS
from wireproof_conformance.nomad.consequences import PANIC
from wireproof_conformance.nomad.tasks import consequences as harm
from wireproof_reference.nomad.plugin.defects import DEFECTS

pytestmark = [pytest.mark.xdist_group("nomad-foretelling"), pytest.mark.waits]

NAMES = [defect.name for defect in DEFECTS if shows_only_in_use(defect)]
RESTARTS = {
    **dict.fromkeys((harm.KILLED_BY_RESTART, harm.RUNS_AGAIN), "killed"),
    **dict.fromkeys((harm.DIES_WITH_DRIVER, harm.RUNS_TWICE_LATER), "stopped"),
}
# After these, an agent is of no use to other trials.
ALONE = (PANIC, harm.OUT_OF_CONTROL)


def foretold(failure):
    [words] = [words for words in TRIALS if failure.consequence.startswith(words)]
    return words


def control_of(name, words):
    return f"sound-{TRIALS[words].__name__.replace('_', '-')}{'-device' * is_device(DEFECTS[name])}"


@pytest.fixture(scope="module")
def failures():
    return failures_of(NAMES)


@pytest.fixture(scope="module")
def outcomes(failures):
    agents = defaultdict(dict)
    for name, failure in failures.items():
        words, device = foretold(failure), is_device(DEFECTS[name])
        options = failure.counterexample if words == harm.DRIVER_DIES else {}
        control = control_of(name, words)
        agents[name if words in ALONE else RESTARTS.get(words, "broken")][name] = Part(
            name, name, device, TRIALS[words], options
        )
        agents[RESTARTS.get(words, "sound")][control] = Part(
            control, "device" if device else "driver", device, TRIALS[words], options
        )
    with ThreadPoolExecutor(len(agents)) as pool:
        plays = {
            agent: pool.submit(play, list(parts.values()), signal.SIGINT if agent == "stopped" else signal.SIGKILL)
            for agent, parts in agents.items()
        }
    return {name: plays[agent] for agent, parts in agents.items() for name in parts}


@pytest.mark.parametrize("name", NAMES)
def test_the_agent_does_what_the_report_foretells(name, failures, outcomes):
    words = foretold(failures[name])
    control = control_of(name, words)

    assert outcomes[name].result()[name].result(), words
    assert outcomes[control].result()[control].result() is (words == AS_USUAL)


def test_every_trial_is_foretold_of_some_defect(failures):
    assert set(map(foretold, failures.values())) == set(TRIALS)
