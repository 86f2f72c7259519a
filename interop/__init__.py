"""The suites against real outside programs."""
