"""The checks. Each reads the record of the XR's life."""
