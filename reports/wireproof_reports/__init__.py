"""The report model, its renderers and the gate."""
