"""The client, which trains and tests on data of its own."""
