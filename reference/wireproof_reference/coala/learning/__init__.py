"""Data, and small networks that learn from it, in numpy."""
