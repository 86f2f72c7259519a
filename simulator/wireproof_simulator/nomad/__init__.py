"""Machines with NUMA topologies, and the scheduler that gives their cores to tasks."""
