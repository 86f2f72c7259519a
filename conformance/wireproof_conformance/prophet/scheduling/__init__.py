"""Honest stores, played for the scheduling checks."""
