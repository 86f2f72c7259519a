"""The simulator beside real clusters: `python -m interop.calibration`."""
