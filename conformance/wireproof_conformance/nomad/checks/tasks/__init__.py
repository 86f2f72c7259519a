"""NOM-TASK: the life of a task on a driver."""
