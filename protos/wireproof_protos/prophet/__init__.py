"""The wire layer of MatrixCube's Prophet v0.3.0."""

DEFAULT_PORT = 10001

NOT_LEADER = b"election: not leader"
"""The only error that the real client interprets. It compares the text exactly."""

MAX_BATCH = 4
"""Shards in one CreateResources or RemoveResources request."""
