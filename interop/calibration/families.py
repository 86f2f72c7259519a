"""Every family of rows, in the order of the table."""

from interop.calibration import prophet

FAMILIES = [prophet.FAMILY]
