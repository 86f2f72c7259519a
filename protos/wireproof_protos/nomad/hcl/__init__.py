"""As much of the HCL 2 expression language as plugin schemas use."""
