"""The reference function: patch-and-transform resources, and automatic readiness."""
