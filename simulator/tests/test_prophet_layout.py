"""Where replicas and leaders are at the start."""

from collections import Counter

import pytest

from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.worlds.prophet.layout import lay_out
from wireproof_simulator.worlds.prophet.rules import rules_in_force


def layout(*settings):
    setup = load_scenario("steady-state", settings)
    section = setup.sections["prophet"]
    return setup.sites, [seats.voters for seats in lay_out(setup, section, rules_in_force(section), seed=1)]


@pytest.mark.parametrize(("count", "zones", "racks", "shards"), [(3, 1, 1, 7), (12, 3, 2, 100), (40, 5, 4, 1013)])
def test_equal_machines_get_equal_shares(count, zones, racks, shards):
    machines = f"machines={{count: {count}, zones: {zones}, racks_per_zone: {racks}}}"

    _, placed = layout(machines, f"prophet.shards={shards}")

    held, led = Counter(each for voters in placed for each in voters), Counter(voters[0] for voters in placed)
    assert [len(set(voters)) for voters in placed] == [3] * shards
    assert (len(held), max(held.values()) - min(held.values()) <= 1) == (count, True)
    assert max(led.values()) - min(led.values()) <= 4


@pytest.mark.parametrize(("count", "zones"), [(10, 3), (7, 4), (9, 2), (4, 2)])
def test_replicas_take_as_many_zones_and_racks_as_there_are_even_if_these_are_uneven(count, zones):
    sites, placed = layout(f"machines={{count: {count}, zones: {zones}, racks_per_zone: 2}}")

    assert {len({sites[each].zone for each in voters}) for voters in placed} == {min(3, zones)}
    assert {len({sites[each].rack for each in voters}) for voters in placed} == {3}


def test_without_labels_nothing_keeps_replicas_apart():
    sites, placed = layout("prophet.location_labels=[]")

    assert {len({sites[each].zone for each in voters}) for voters in placed} == {1, 2, 3}
    assert len({frozenset(voters) for voters in placed}) > 50
