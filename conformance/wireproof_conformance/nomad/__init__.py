"""The suite for Nomad plugins."""
