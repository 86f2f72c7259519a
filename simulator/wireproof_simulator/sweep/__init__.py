"""A scenario over many seeds and settings, on local processes or a Dask cluster, with each failure shrunk."""
