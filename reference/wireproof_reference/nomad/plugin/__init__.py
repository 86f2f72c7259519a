"""The reference plugin: one accelerator on each NUMA node of the machine that it is told about."""
