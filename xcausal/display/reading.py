"""What a result holds: its analysis, its cells, and which of its findings count."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import product
from typing import TypeVar

import numpy as np
import xarray as xr

from xcausal.kernels.flags import Classification, Link
from xcausal.labels import PAIR
from xcausal.labels.masks import is_label_mask
from xcausal.labels.options import listing

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)

FIELD_ANALYSES = ("field_response", "perturb", "sensitivity", "strength")
ANALYSES = ("irf", "response", "granger", "dynamics", "rebuild", *FIELD_ANALYSES)
#: Dimensions along which a result holds separate fits of the same cells.
VARIANTS = ("season", "at_lag")
#: What `significant` reads.
VERDICTS = ("classification", "link", "link_p_value", "p_value", "fdr_threshold")
_UNTESTED = ("n_samples", "status", "correlation", "spectral_radius", "fdr_threshold")


def analysis_of(result: object) -> str:
    analysis = result.attrs.get("analysis") if isinstance(result, xr.Dataset) else None
    if analysis not in ANALYSES:
        raise ValueError(
            "This is not the result of an analysis: it lacks the attribute 'analysis', which is "
            f"one of {listing(ANALYSES)}. Run one first, as in ds.causal.response()."
        )
    return analysis


def check_regions(mask: xr.DataArray, call: str) -> None:
    """The only result that is a DataArray is a mask of regions."""
    if not is_label_mask(mask) or mask.name in ("classification", "link", "status"):
        raise ValueError(
            f"{mask.name!r} is not a mask of regions. If it is a variable of a result, use the "
            f"whole result, as in result.causal.{call}."
        )


def load(result: xr.Dataset, needed: Iterable[str], optional: Iterable[str] = ()) -> xr.Dataset:
    """These variables, computed together. A pair that was selected is a dimension again."""
    needed = list(needed)
    if missing := [name for name in needed if name not in result.data_vars]:
        raise ValueError(
            f"The result lacks {listing(missing)}. Keep these when you select from it."
        )
    part = result[list(dict.fromkeys([*needed, *(name for name in optional if name in result)]))]
    part = part.compute()
    return part.expand_dims([dim for dim in PAIR if dim in part.coords and dim not in part.dims])


def cell_dims(result: xr.Dataset | xr.DataArray) -> list[Hashable]:
    """The dimensions that came from the data and have more than one element."""
    if isinstance(result, xr.Dataset) and "status" in result:
        result = result["status"]
    own = (*VARIANTS, *PAIR, "lag", "mode")
    return [dim for dim, size in result.sizes.items() if dim not in own and size > 1]


def parts(data: Labelled, dims: Iterable[Hashable]) -> Iterator[Labelled]:
    """Every selection of one element along each of ``dims``, with its labels as coordinates."""
    dims = list(dims)
    data = data.assign_coords({dim: data[dim] for dim in dims if dim not in data.coords})
    for places in product(*(range(data.sizes[dim]) for dim in dims)):
        yield data.isel(dict(zip(dims, places, strict=True)))


def threshold(result: xr.Dataset) -> xr.DataArray | float:
    """The largest p-value that counts."""
    return result["fdr_threshold"] if "fdr_threshold" in result else result.attrs["alpha"]


def significant(result: xr.Dataset, name: str) -> xr.DataArray | None:
    """Where the values of ``name`` differ from chance, or None if no test is about them."""
    analysis = result.attrs["analysis"]
    if name.startswith("p_") or name.endswith("p_value") or name in _UNTESTED:
        return None
    if analysis == "irf" and "classification" in result:
        return result["classification"] != Classification.NONCAUSAL
    if analysis == "granger" and "p_value" in result:
        return ~(result["p_value"] > threshold(result))
    if analysis != "response" or "link" not in result:
        return None
    if name in ("response", "standard_error") and "p_value" in result:
        at_lag = ~(result["p_value"] > result.attrs["alpha"])
        return at_lag & (result["link"] != Link.NONE) if "fdr_q" in result.attrs else at_lag
    return ~result["link"].isin([Link.NONE, Link.SYNCHRONOUS])


def has_all_lags(result: xr.Dataset) -> bool:
    """Whether the user has left the choice of lags open."""
    return result.sizes.get("lag", 0) > result.attrs.get("max_lag", np.inf)


def a_few_lags(result: xr.Dataset, first: int) -> xr.Dataset:
    """The lags that the user selected, or else a few from ``first`` on."""
    if not has_all_lags(result):
        return result
    lags = [lag for lag in (0, 1, 2, 3, 6, 9, 12) if first <= lag <= result.attrs["max_lag"]]
    return result.sel(lag=[lag for lag in lags if lag != 9 or first > 0])


def field_names(result: xr.Dataset) -> list[str]:
    """The variables of the field that a result is about."""
    ending = "_pattern" if result.attrs["analysis"] == "field_response" else "_p_value"
    names = [str(name).removesuffix(ending) for name in result if str(name).endswith(ending)]
    if not names:
        raise ValueError(f"The result lacks its variables that end in {ending!r}. Keep them.")
    return names
