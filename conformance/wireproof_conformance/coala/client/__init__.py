"""The client suite, which plays the server."""
