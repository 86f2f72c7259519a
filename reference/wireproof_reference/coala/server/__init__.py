"""The server, which runs rounds and averages what its clients upload."""
