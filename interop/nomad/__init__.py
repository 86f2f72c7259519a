"""The Nomad suite and references against the real agent and a real plugin."""
