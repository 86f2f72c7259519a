"""Crossplane composition functions: the caller, and a function."""
