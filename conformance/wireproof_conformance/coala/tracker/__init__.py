"""The tracker suite."""
