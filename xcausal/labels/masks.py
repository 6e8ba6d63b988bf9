"""Masks of regions: one map of labels, or a stack of maps along ``region``."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

REGION = "region"


def is_label_mask(mask: xr.DataArray) -> bool:
    """Whether a map says that its numbers name regions, as regionmask's and ours do."""
    labelled = "flag_values" in mask.attrs or mask.attrs.get("standard_name") == REGION
    return labelled and mask.dtype.kind != "b" and REGION not in mask.dims


def read_labels(mask: xr.DataArray) -> tuple[xr.DataArray, xr.Coordinates]:
    """Each cell's region as a number from 0, or -1, and the regions' names. It reads the mask."""
    values = mask.values
    names = _flag_names(mask)
    if values.dtype.kind == "b":
        values, names = np.where(values, 0, -1), {0: str(mask.name or REGION)}
    if values.dtype.kind in "iuf":
        inside = (values >= 0) | np.isin(values, list(names))
        if (values[inside] % 1 != 0).any():
            raise ValueError(
                "regions must hold whole numbers as labels, with NaN outside. Give fractions as a "
                f"stack of maps along a dimension called {REGION!r}."
            )
    else:
        inside = pd.notna(values) & (values != "")
    found, numbers = np.unique(values[inside], return_inverse=True)
    if not len(found):
        raise ValueError(
            "The mask holds no region: every cell is outside. Check its longitudes or, if "
            "regions() made it, lower min_correlation or give n_regions."
        )
    codes = np.full(values.shape, -1, np.int32)
    codes[inside] = numbers
    labels = found.astype(int) if found.dtype.kind == "f" else found
    if names:
        labels = np.array([names.get(label, str(label)) for label in labels], object)
    return xr.DataArray(codes, mask.coords, mask.dims), xr.Coordinates({REGION: labels})


def stack_names(mask: xr.DataArray) -> xr.Coordinates:
    """The coordinates of a stack's regions. regionmask's abbreviations become their labels."""
    coords = {key: coord for key, coord in mask.coords.variables.items() if coord.dims == (REGION,)}
    if "abbrevs" in coords and coords["abbrevs"].to_index().is_unique:
        coords[REGION] = coords.pop("abbrevs").to_base_variable()
    return xr.Coordinates(coords)


def as_stack(mask: xr.DataArray) -> xr.DataArray:
    """A map of labels as one Boolean map for each region."""
    codes, names = read_labels(mask)
    return xr.DataArray(np.arange(names.sizes[REGION]), names) == codes


def _flag_names(mask: xr.DataArray) -> dict[Any, str]:
    values = np.ravel(mask.attrs.get("flag_values", [])).tolist()
    meanings = str(mask.attrs.get("flag_meanings", "")).split()
    named = len(values) == len(meanings) == len(set(meanings))
    return dict(zip(values, meanings, strict=True)) if named else {}
