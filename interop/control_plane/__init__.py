"""Crossplane's own controllers on a real API server."""
