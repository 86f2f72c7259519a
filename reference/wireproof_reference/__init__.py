"""Reference implementations: a sans-IO core, a network driver and defects for each service."""
