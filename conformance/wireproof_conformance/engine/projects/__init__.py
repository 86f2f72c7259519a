"""A wireproof.yaml, and the run of all its cases."""
