"""The suites for COALA's three services, in both dialects."""
