"""The mathematics: NumPy in, NumPy out. Nothing here knows of HTTP, SQL or Dask."""
