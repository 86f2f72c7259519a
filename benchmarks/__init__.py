"""Measurements of speed. Run one as `python -m benchmarks.NAME`."""
