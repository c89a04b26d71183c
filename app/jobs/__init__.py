"""Jobs: the table is the truth, and Dask runs the work."""
