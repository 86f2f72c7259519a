"""Every family of rows, in the order of the table."""

from interop.calibration import coala, prophet

FAMILIES = [prophet.FAMILY, coala.FAMILY]
