"""Federated learning: a server, a client and a tracker, in both dialects."""
