"""The tracker, which keeps the metrics of tasks, rounds and clients."""
