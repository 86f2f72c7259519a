"""The wire of Nomad plugins: handshake, versions, schemas, configs and NUMA topologies."""
