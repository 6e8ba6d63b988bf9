"""Numerics on plain arrays. Nothing here knows xarray or Dask."""
