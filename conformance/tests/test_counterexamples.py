"""A known failure's counterexample is tried before anything is generated, and is never more than data."""

import json
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, precondition, rule

from wireproof_conformance.engine import CheckOptions, Failed, Run, expect, for_all, run_machine
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.transcript import Redactor, Transcript
from wireproof_conformance.nomad.topologies import AWKWARD
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.plain import plain


def run_with(stored=None, requirement_id="A"):
    run = Run(CheckOptions(), mock.Mock(), Path(), Transcript(), 1.0, requirement_id=requirement_id)
    run.counterexamples.update({} if stored is None else {"A": json.loads(json.dumps(stored))})
    return run


def counterexample(search):
    with pytest.raises(Failed) as raised:
        search()
    return raised.value.counterexample


def test_a_value_too_rare_to_be_generated_fails_at_once():
    tried = []

    def holds(number: int) -> None:
        tried.append(number)
        expect(number, "It").to_differ_from(861_205)

    for_all(run_with(), st.integers(0, 10**6), holds)
    tried.clear()

    assert counterexample(lambda: for_all(run_with(861_205), st.integers(0, 10**6), holds)) == 861_205
    assert tried == [861_205]


def test_the_search_goes_on_when_the_stored_value_is_fixed():
    def holds(number: int) -> None:
        expect(number, "It").to(number < 100, "less")

    assert counterexample(lambda: for_all(run_with(5), st.integers(0, 10**6), holds)) == 100


def test_a_value_comes_back_as_its_own_type():
    def holds(topology: Topology | None) -> None:
        expect(topology, "It").to_differ_from(AWKWARD)

    stored = counterexample(lambda: for_all(run_with(), st.just(AWKWARD), holds))

    assert counterexample(lambda: for_all(run_with(stored), st.none(), holds)) == stored


@pytest.mark.parametrize("stored", ["__import__('os')", {"py/object": "os.system"}, 0])
def test_a_value_that_does_not_fit_is_passed_over(stored):
    def holds(number: int) -> None:
        expect(1 / number, "It").to_differ_from(0)

    for_all(run := run_with(stored), st.integers(1, 9), holds)

    assert run.revived == set()


class Counter(RuleBasedStateMachine):
    breaks_at = 3

    @initialize(start=st.just((0, 0)))
    def begin(self, start: tuple[int, int]) -> None:
        assert isinstance(start, tuple)
        self.total = start[0]

    @rule(amount=st.integers(1, 3))
    def add(self, amount: int) -> None:
        self.total += amount

    @precondition(lambda self: self.total > 10**6)
    @rule()
    def fatal(self) -> None:
        raise SystemExit

    def helper(self) -> None:
        raise SystemExit

    @invariant()
    def holds(self) -> None:
        expect(self.total, "The total").to_differ_from(self.breaks_at)


class Rare(Counter):
    breaks_at = 5000


def sequence(*steps):
    return {"machine": "A", "steps": [{"begin": {"start": [0, 0]}}, *steps]}


def test_a_machine_records_the_sequence_that_failed():
    first, *others = counterexample(lambda: run_machine(run_with(), Counter, examples=50))["steps"]

    assert (first, sum(step["add"]["amount"] for step in others)) == ({"begin": {"start": [0, 0]}}, 3)


def test_a_stored_sequence_is_played_first_and_only_on_its_own_machine():
    stored = sequence({"add": {"amount": 5000}})

    assert counterexample(lambda: run_machine(run_with(stored), Rare)) == stored
    run_machine(run_with(stored, requirement_id="B"), Rare)


@pytest.mark.parametrize(
    ("step", "fits"), [({"fatal": {}}, True), ({"helper": {}}, False), ({"add": {"other": 1}}, False), ("add", False)]
)
def test_a_stored_sequence_can_call_only_rules_that_are_enabled(step, fits):
    run_machine(run := run_with(sequence(step)), Rare, examples=1)

    assert bool(run.revived) is fits


@pytest.mark.parametrize(
    ("name", "requirement_id", "stored"),
    [
        ("nomad", "NOM-TOPO-002", plain(replace(AWKWARD, total_override=861_205))),
        (
            "prophet",
            "PRO-DES-002",
            {
                "machine": "Destroying",
                "steps": [{"create": {"which": 0, "index": 861_205, "count": 1, "remove_data": True}}],
            },
        ),
        (
            "coala-tracker",
            "FL-TRK-005",
            {"machine": "FL-TRK-005", "steps": [{"write_round": {"task": 0, "round_id": 861_205}}]},
        ),
    ],
)
def test_a_baselines_counterexample_reaches_the_target_in_each_suite(tmp_path, name, requirement_id, stored):
    suite, baseline, bodies = load_suite(name), tmp_path / "baseline.json", []
    known = {requirement_id: {"reason": "Rare.", "counterexample": stored}}
    baseline.write_text(json.dumps({"suite": name, "known_failures": known}))
    add = Transcript.add

    def spy(transcript, entry):
        bodies.append(entry)
        return add(transcript, entry)

    with mock.patch.object(Transcript, "add", spy):
        report = check(suite, suite.options(reference=True, only=[requirement_id], baseline=baseline, out=tmp_path))

    assert ([problem.kind for problem in report.gate.problems], report.notes) == (["fixed"], [])
    assert any("861205" in json.dumps(Redactor().body(entry)) for entry in bodies if entry.direction == "sent")


def test_what_a_bundle_held_is_not_stored():
    class Handles(RuleBasedStateMachine):
        handles = Bundle("handles")

        @rule(target=handles)
        def open(self):
            return 7

        @rule(handle=handles)
        def use(self, handle):
            expect(handle, "It").to_be(0)

    assert counterexample(lambda: run_machine(run_with(), Handles, examples=50)) is None
