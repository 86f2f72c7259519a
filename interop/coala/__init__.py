"""The COALA suites against real EasyFL, and against COALA when a checkout is given."""
