"""A Crossplane control plane that runs the reference pipeline and function."""
