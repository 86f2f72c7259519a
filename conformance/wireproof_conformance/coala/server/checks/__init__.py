"""One check for each requirement."""
