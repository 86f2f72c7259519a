"""Decides where replicas and leaders go, and sees each decision through.

Nothing here patrols. A shard is checked when something that concerns it changes, and one that cannot be
helped yet waits in a queue for the thing that stands in its way.
"""
