"""The published calibration is today's simulator's. No real program runs here."""

import pytest

from interop.calibration.families import FAMILIES
from interop.calibration.publishing import line, texts
from interop.calibration.rows import Row, rows_of


def test_every_figure_is_in_its_bound_or_a_known_miss_and_is_published_as_it_is():
    rows = [row for family in FAMILIES for scenario in family.scenarios for row in rows_of(family, scenario)]

    assert [line(row) for row in rows if not (row.agrees or row.reason)] == []
    missing = {(row.scenario, row.figure) for row in rows if not row.agrees}
    assert {known for family in FAMILIES for known in family.misses} == missing
    stale = [path.name for path, text in texts(rows).items() if path.read_text() != text]
    assert stale == [], "run `python -m interop.calibration --simulated`"


@pytest.mark.parametrize(
    ("real", "simulated", "agrees"),
    [
        ([99, 100, 101], 119, True),
        ([99, 100, 101], 121, False),
        ([99, 100, 101], 79, False),
        ([50, 100, 101], 60, True),
        ([0, 0, 0], 3, False),
        ([99, 100, 101], float("inf"), False),
        ([float("inf")] * 3, 100, False),
    ],
)
def test_a_figure_agrees_within_a_fifth_of_the_median_or_inside_the_spread(real, simulated, agrees):
    assert Row(FAMILIES[0], "", "", real, simulated).agrees == agrees
