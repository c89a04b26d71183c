"""Dask: its scheduler and workers, and how they trust each other. Nothing here knows of jobs."""
