"""Real composition functions."""
