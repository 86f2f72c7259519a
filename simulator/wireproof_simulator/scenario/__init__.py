"""Scenario files, and the inventories and snapshots that they name."""
