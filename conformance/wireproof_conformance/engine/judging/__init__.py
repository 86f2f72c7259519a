"""Which checks run, and the one result of each."""
