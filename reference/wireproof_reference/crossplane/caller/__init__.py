"""Crossplane as the caller of functions: the pipeline, the requirements loop and what gets applied."""
