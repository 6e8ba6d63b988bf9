"""False-discovery control over the cells and pairs of a result."""

from collections.abc import Hashable

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from xcausal.kernels.flags import Classification, Link
from xcausal.kernels.multiplicity import discovery_threshold, lag_penalties
from xcausal.labels import Dims
from xcausal.labels.options import as_names, check_probability, listing, refuse
from xcausal.labels.results import chunked_alike

#: For each analysis, the p-value that stands for one finding, then what else a revision reads.
_NEEDS: dict[str, tuple[str, ...]] = {
    "irf": ("p_value", "classification"),
    "response": ("link_p_value", "link", "p_value"),
    "granger": ("p_value",),
    # These have a p-value for each of their maps.
    **dict.fromkeys(("perturb", "sensitivity", "strength"), ()),
}
#: What an ``irf`` result says of a cell without a link.
_NONCAUSAL = {
    "classification": Classification.NONCAUSAL.value,
    "direction": 0,
    "delay": np.nan,
    "delay_lower": np.nan,
    "delay_upper": np.nan,
}
_THRESHOLD = {"long_name": "largest p-value that survives false-discovery control", "units": "1"}


def fdr(result: xr.Dataset, q: float = 0.05, dim: Dims = None) -> xr.Dataset:
    """Keep only the findings that survive control of the false discovery rate.

    One cell in twenty passes a test at 5% by chance. This applies the procedure of Benjamini and
    Hochberg (1995), so that the expected share of false findings among those left is at most ``q``.
    It only withdraws findings: the threshold is never above the ``alpha`` of the analysis.

    Parameters
    ----------
    result
        From `irf`, `response`, `granger`, `perturb`, `sensitivity` or `strength`. A lazy result
        stays lazy.
    q
        The false discovery rate.
    dim
        The dimensions that make one family of tests. By default all valid cells, pairs and seasons
        are one family.

    Returns
    -------
    xarray.Dataset
        The result, with the largest p-value that still counts as ``fdr_threshold``. For ``irf``,
        withdrawn cells are ``noncausal``, with no ``direction`` or ``delay``. For ``response``,
        ``link`` and ``onset_lag`` are decided anew at the threshold. For ``granger``,
        ``significant`` marks the survivors. Estimates and p-values are unchanged. Each map of a
        field is a family of its own, and gains ``<name>_significant`` and ``<name>_fdr_threshold``.
        A withdrawn ``strength`` is 0.

    Examples
    --------
    >>> import numpy as np, xarray as xr, xcausal
    >>> noise = np.random.default_rng(0).normal(size=(2, 200, 300))
    >>> x, y = xr.DataArray(noise, dims=("series", "cell", "time"))
    >>> result = xcausal.irf(x, y).causal.fdr(0.05)
    >>> set(result.classification.causal.decode().values)
    {'noncausal'}
    """
    check_probability("q", q)
    analysis = _analysis_of(result)
    if not _NEEDS[analysis]:
        return _revise_maps(result, float(q), dim)
    p_value = result[_NEEDS[analysis][0]].variable
    family = as_names("dim", dim) or p_value.dims
    if not set(family) <= set(p_value.dims):
        raise refuse("dim", dim, f"dimensions among {listing(p_value.dims)}")
    threshold = _threshold(p_value, family, float(q), result.attrs.get("alpha", 1.0))

    if analysis == "irf":
        revised = _revise_classes(result, p_value > threshold)
    elif analysis == "response":
        revised = _revise_links(result, threshold)
    else:
        attrs = {"long_name": "whether the pair survives false-discovery control", "units": "1"}
        revised = {"significant": _described(p_value <= threshold, attrs)}
    revised["fdr_threshold"] = _described(threshold, _THRESHOLD)
    result = chunked_alike(result.assign(revised))
    return result.assign_attrs(fdr_q=float(q), fdr_dim=", ".join(map(str, family)))


def _revise_maps(result: xr.Dataset, q: float, dim: Dims) -> xr.Dataset:
    """Control each map of `perturb`, `sensitivity` or `strength` on its own."""
    dims = as_names("dim", dim)
    if not set(dims) <= set(result.dims):
        raise refuse("dim", dim, f"dimensions among {listing(result.dims)}")
    attrs = {"long_name": "whether the cell survives false-discovery control", "units": "1"}
    revised = {}
    for name in (name for name in result.data_vars if f"{name}_p_value" in result):
        p_value = result[f"{name}_p_value"].variable
        if "lag" in result.coords:
            # Lag 0 is the perturbation itself, not a finding.
            p_value = p_value.where(result["lag"].variable > 0)
        family = tuple(own for own in p_value.dims if not dims or own in dims)
        threshold = _threshold(p_value, family, q, result.attrs["alpha"])
        revised[f"{name}_fdr_threshold"] = _described(threshold, _THRESHOLD)
        revised[f"{name}_significant"] = _described(p_value <= threshold, attrs)
        if result.attrs["analysis"] == "strength":
            kept = xr.where(p_value > threshold, 0, result[name].variable)
            revised[str(name)] = _like(result[name], kept)
    result = chunked_alike(result.assign(revised))
    return result.assign_attrs(fdr_q=q, fdr_dim=", ".join(map(str, dims)))


def _analysis_of(result: xr.Dataset) -> str:
    analysis = str(result.attrs.get("analysis"))
    if analysis not in _NEEDS:
        raise ValueError(
            f"fdr applies to a result of {listing(_NEEDS)}, but the attribute 'analysis' of this "
            f"Dataset is {result.attrs.get('analysis')!r}."
        )
    if missing := [name for name in _NEEDS[analysis] if name not in result.data_vars]:
        raise ValueError(f"fdr needs {listing(missing)}: apply it before dropping variables.")
    if "fdr_q" in result.attrs:
        raise ValueError(
            f"This result has been through fdr(q={result.attrs['fdr_q']}), and what that withdrew "
            "is gone. Apply fdr to the original result."
        )
    return analysis


def _threshold(
    p_value: xr.Variable, family: tuple[Hashable, ...], q: float, alpha: float
) -> xr.Variable:
    if p_value.chunks is not None:
        p_value = p_value.chunk(dict.fromkeys(family, -1))
    threshold = xr.apply_ufunc(
        discovery_threshold,
        p_value,
        input_core_dims=[family],
        kwargs={"q": q, "axes": len(family)},
        dask="parallelized",
        output_dtypes=[float],
    )
    return threshold.clip(max=alpha)


def _revise_classes(result: xr.Dataset, withdrawn: xr.Variable) -> dict[str, xr.Variable]:
    return {
        name: _like(result[name], xr.where(withdrawn, value, result[name].variable))
        for name, value in _NONCAUSAL.items()
        if name in result
    }


def _revise_links(result: xr.Dataset, threshold: xr.Variable) -> dict[str, xr.Variable]:
    max_lag = int(result.attrs["max_lag"])
    if not np.array_equal(result["lag"], np.arange(max_lag + 1)):
        raise ValueError(f"fdr needs all the lags from 0 to {max_lag}: select lags afterwards.")
    onset = xr.apply_ufunc(
        _onset,
        result["p_value"].variable,
        threshold,
        input_core_dims=[["lag"], []],
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"allow_rechunk": True},
    )
    link = xr.apply_ufunc(
        _link,
        result["link"].variable,
        result["link_p_value"].variable,
        onset,
        threshold,
        dask="parallelized",
        output_dtypes=[result["link"].dtype],
    )
    revised = {"link": link, "onset_lag": onset}
    return {name: _like(result[name], new) for name, new in revised.items() if name in result}


def _onset(p_value: NDArray, threshold: NDArray) -> NDArray:
    """The first significant lag, from (…, lag) p-values."""
    shared = p_value * lag_penalties(p_value.shape[-1] - 1)
    significant = shared[..., 1:] <= np.expand_dims(threshold, -1)
    return np.where(significant.any(axis=-1), significant.argmax(axis=-1) + 1, np.nan)


def _link(link: NDArray, link_p_value: NDArray, onset: NDArray, threshold: NDArray) -> NDArray:
    return np.select(
        [np.isnan(link_p_value), link_p_value > threshold, onset == 1, onset > 1],
        [link, Link.NONE, Link.DIRECT, Link.INDIRECT],
        Link.SYNCHRONOUS,
    ).astype(link.dtype)


def _like(old: xr.DataArray, new: xr.Variable) -> xr.Variable:
    return _described(new.transpose(*old.dims).astype(old.dtype), old.attrs)


def _described(variable: xr.Variable, attrs: dict) -> xr.Variable:
    return xr.Variable(variable.dims, variable.data, attrs)
