"""The ways to start a run: one target, a project, a replay, or as tests of a pytest session."""
