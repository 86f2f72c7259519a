"""The Prophet world: the reference core, and simulated stores whose shards are raft groups."""
