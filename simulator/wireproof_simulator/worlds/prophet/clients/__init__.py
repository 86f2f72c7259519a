"""Clients that read and write keys through a routing table, and what they see."""
