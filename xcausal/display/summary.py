"""A result in words."""

import pandas as pd
import xarray as xr

from xcausal.display import findings, shares
from xcausal.display.reading import FIELD_ANALYSES, VARIANTS, analysis_of, cell_dims, parts
from xcausal.display.report import Summary
from xcausal.display.words import heading, where


def summary(result: xr.Dataset | xr.DataArray, *, weights: xr.DataArray | None = None) -> Summary:
    """Say what a result found: in sentences for one cell, and in shares of the area for a map.

    Each season is summarised on its own. Levels, members and other dimensions count as cells. A
    lazy result is computed once, so load it first if you will use it again.

    Parameters
    ----------
    result
        The result of any analysis, or the mask that `regions` makes.
    weights
        Cell areas, for the shares. The default is cos(latitude) on a grid, and equal for stations.

    Returns
    -------
    Summary
        It prints as text and shows as HTML in a notebook. Its ``table`` is a pandas DataFrame.

    Examples
    --------
    >>> import xcausal
    >>> data = xcausal.simulate.filtered({3: 2.0}, 2000)
    >>> data.causal.irf("x", "y").causal.summary().sentences[0].split(":")[0]
    'x leads y by 3 steps'
    """
    if isinstance(result, xr.DataArray):
        return shares.of_regions(result, weights)
    analysis = analysis_of(result)
    is_map = analysis in (*FIELD_ANALYSES, "rebuild") or cell_dims(result)
    reader = (shares if is_map else findings).READERS[analysis]
    loaded = reader.load(result)
    # A stack of patterns is read like seasons: one at a time.
    stack = loaded["represented"].dims if "represented" in loaded else ()
    variants = [dim for dim in dict.fromkeys([*VARIANTS, *stack]) if dim in loaded.dims]
    sentences, rows = [], []
    for part in parts(loaded, variants):
        said, found = reader.read(part, weights)
        name = where(part, variants)
        sentences += [f"{name}: {sentence}" if name else sentence for sentence in said]
        rows += [{dim: part[dim].item() for dim in variants} | row for row in found]
    table = pd.DataFrame(rows) if rows else None
    return Summary(heading(loaded), sentences, table, reader.shares, reader.notes)
