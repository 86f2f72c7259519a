"""The reference host: the plugin loader of a Nomad client agent."""
