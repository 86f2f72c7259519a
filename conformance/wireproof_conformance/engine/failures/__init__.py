"""Saving a failure with its inputs, and repeating it."""
