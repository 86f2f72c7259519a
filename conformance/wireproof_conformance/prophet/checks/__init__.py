"""One check for each requirement, by area."""
