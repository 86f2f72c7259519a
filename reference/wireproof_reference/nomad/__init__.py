"""Both ends of a Nomad plugin: a device plugin, and the host that loads it."""
