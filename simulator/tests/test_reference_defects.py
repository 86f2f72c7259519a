"""`--defect` takes the defects of the references that the simulator hosts."""

import pytest

from wireproof_protos.errors import InputError
from wireproof_simulator.scenario.defects import all_defects, find_defect
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.simulate import simulate

STORES = ["chaos", "duration=90s", "settle=2m", "prophet.shards=8", "chaos=", "prophet.writes.rate=0B/s"]
CLIENTS = ["federated", "duration=3m", "faults=[]", "coala={clients: 3, rounds: 3, duplicate_uploads: 0%}"]
LATE = ["coala.round_timeout=25s", "coala.late_uploads={share: 50%, by: 20s}"]


def failed(summary):
    return [each.name for each in summary.invariants if each.status == "failed"]


@pytest.mark.parametrize(
    ("defect", "scenario", "invariant"),
    [
        ("ignores-term", [*STORES, "faults=[{at: 10s, pause: {machine: 0}, for: 25s}]"], "epochs-never-go-back"),
        ("coala-server/success-as-unknown", CLIENTS, "rounds-go-on"),
        ("crashes-on-refusal", [*CLIENTS, *LATE], "no-service-panics"),
        ("omits-type-meta", ["control-plane", "faults=[]", "crossplane={composites: 1}"], "composites-ready"),
        ("version-dev", ["numa", "duration=1m", "faults=[]", "nomad={tasks: {count: 1, cores: 1}}"], "all-tasks-run"),
    ],
)
def test_a_references_defect_fails_a_run_that_passes_without_it(defect, scenario, invariant):
    setup = load_scenario(scenario[0], scenario[1:])

    broken = simulate(setup, seed=1, defect=defect)

    assert (failed(broken), broken.verdict, broken.exact) == ([invariant], "failed", True)
    assert simulate(setup, seed=1).verdict == "passed"


def test_every_listed_name_plants_that_defect():
    for listed in all_defects():
        assert find_defect(listed.name, world_kinds()).part is listed.variant


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("one-read-one-frame", "lives in the TCP framing, which the simulator does not host"),
        ("no-client-auth", "wireproof check crossplane --reference --defect no-client-auth"),
        ("v1-only", "lives in the function's gRPC server"),
        ("prints-a-banner", "process or handshake"),
        ("reopens-logs", "a driver's real processes"),
        ("default-message-limit", "lives in the gRPC server"),
        ("crashes-on-junk", "Give coala-server/crashes-on-junk or coala-client/crashes-on-junk or"),
        ("ignore-term", "Did you mean ignores-term"),
    ],
)
def test_a_defect_that_cannot_be_planted_is_refused_with_the_reason(name, message):
    with pytest.raises(InputError, match=message):
        find_defect(name, world_kinds())
