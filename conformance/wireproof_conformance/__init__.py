"""The conformance engine, and one suite for each service."""
