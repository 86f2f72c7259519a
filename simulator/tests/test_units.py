"""Seeded property tests of the unit parser. `python simulator/tests/test_units.py COUNT` fuzzes it for longer."""

import math
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wireproof_simulator import units

COUNT = int(sys.argv[1]) if __name__ == "__main__" else 300
seeded = settings(max_examples=COUNT, derandomize=True, deadline=None, database=None)

UNITS = {
    units.seconds: {"us": 1e-6, "ms": 0.001, "s": 1, "secs": 1, "m": 60, "minutes": 60, "h": 3600, "d": 86400},
    units.size: {"B": 1, "kB": 1000, "KiB": 1024, "MB": 10**6, "MiB": 2**20, "GB": 10**9, "TiB": 2**40},
    units.rate: {"B/s": 1, "MiB/s": 2**20, "kbit/s": 125, "Mbps": 125_000, "Gbit/s": 125_000_000},
    units.share: {"%": 0.01, "": 1},
    units.number: {"": 1},
}
READERS = [*UNITS, units.signed_seconds, units.fraction, units.factor]
PIECES = [
    *(unit for known in UNITS.values() for unit in known),
    *("0", "1", "15", "007", "9" * 20, ".5", "e9", "e99", "e-99", "inf", "nan", "µs"),
    *".e-+,_/x٣²½İ",
    *" \t\n\0\N{NO-BREAK SPACE}",
]
near_misses = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
values = st.one_of(near_misses, near_misses, st.text(), st.integers(), st.floats(), st.booleans(), st.none())
spaces = st.sampled_from(["", " ", "  ", "\t", "\N{NO-BREAK SPACE}"])
spellings = st.sampled_from([(read, *unit) for read, known in UNITS.items() for unit in known.items()])


@seeded
@given(st.one_of(values, st.lists(values, max_size=2)))
def test_anything_gives_a_finite_number_or_one_short_line(value):
    for read in READERS:
        try:
            result = read(value)
        except ValueError as error:
            result, message = 0, str(error)
            assert message.isprintable()
            assert len(message) < 500
            assert not message.startswith(("could not convert", "invalid literal"))
        assert math.isfinite(result)
        assert result >= 0 or read is units.signed_seconds


@seeded
@given(spellings, st.integers(0, 29_999), st.sampled_from([str, str.upper, str.lower]), spaces, spaces)
def test_case_and_spaces_change_nothing(spelling, thousandths, case, inner, outer):
    read, unit, scale = spelling
    amount = thousandths / 1000
    case = str if read is units.rate and "bit" not in unit else case  # There the case tells bits from bytes.

    result = read(f"{outer}{amount}{inner}{case(unit)}{outer}")

    assert result == pytest.approx(amount * scale, abs=0.5 if read is units.size else 0)


@seeded
@given(st.integers(0, 99), st.integers(0, 99), st.integers(0, 999), spaces)
def test_times_add_up(hours, minutes, seconds, space):
    assert (
        units.seconds(f"{hours}h{space}{minutes}min{space}{seconds}{space}s") == 3600 * hours + 60 * minutes + seconds
    )


@seeded
@given(spellings, st.integers(1, 20), st.sampled_from([" ", ",", "_", "..", "-"]), st.integers(0, 999))
def test_digits_are_never_joined_across_a_separator(spelling, before, separator, after):
    read, unit, _ = spelling

    with pytest.raises(ValueError, match="is not"):
        read(f"{before}{separator}{after}{unit}")


@seeded
@given(spellings, st.integers(0, 80))
def test_nothing_after_a_quantity_is_overlooked(spelling, zeros):
    read, unit, _ = spelling

    with pytest.raises(ValueError, match=r"is not|longer than"):
        read(f"{'0' * zeros}1{unit} or so")


if __name__ == "__main__":
    for test in [each for name, each in globals().items() if name.startswith("test_")]:
        test()
