"""One file an analysis: xarray in, Dataset out."""
