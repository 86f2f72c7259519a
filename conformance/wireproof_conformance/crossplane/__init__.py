"""The suite for Crossplane composition functions."""
