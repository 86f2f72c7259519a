"""One check for each XFN requirement."""
