"""The links of one network, as a list."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xcausal.display.reading import load, threshold
from xcausal.display.words import pair_units
from xcausal.kernels.flags import Link
from xcausal.kernels.multiplicity import lag_penalties
from xcausal.labels import PAIR


class Edge(NamedTuple):
    cause: Any
    effect: Any
    #: ``direct``, ``indirect`` or ``synchronous``.
    kind: str
    #: Of the tests that show this kind of link.
    p_value: float
    #: The response at its peak, or the Granger causality.
    size: float
    units: str = "1"
    onset_lag: float = np.nan
    peak_lag: float = np.nan
    #: The sign of the response at its onset, and the last lag to which it stays significant.
    sign: float = np.nan
    until: float = np.nan


def load_links(result: xr.Dataset, *more: str) -> xr.Dataset:
    """What `edges` reads, of a ``response`` or a ``granger``."""
    if result.attrs["analysis"] == "granger":
        return load(result, ["granger", "p_value"], ["fdr_threshold", *more])
    return load(
        result, ["link", "link_p_value", "onset_lag", "peak_lag", "response", "p_value"], more
    )


def edges(result: xr.Dataset) -> list[Edge]:
    """The significant links of one cell, the most certain first. A synchronous pair comes once."""
    result = result.squeeze([d for d, n in result.sizes.items() if n == 1 and d not in PAIR])
    if "link" in result:
        linked = result["link"].isin([Link.DIRECT, Link.INDIRECT, Link.SYNCHRONOUS])
    else:
        linked = result["p_value"] <= threshold(result)
    places = np.argwhere(linked.transpose(*PAIR).values)
    found = [_edge(result.isel(effect=effect, cause=cause)) for effect, cause in places]
    kept, joined = [], {frozenset(edge[:2]) for edge in found if edge.kind != "synchronous"}
    for edge in found:
        if edge.kind != "synchronous" or frozenset(edge[:2]) not in joined:
            kept.append(edge)
            joined.add(frozenset(edge[:2]))
    return sorted(kept, key=lambda edge: (edge.kind == "synchronous", edge.p_value))


def _edge(pair: xr.Dataset) -> Edge:
    names = pair["cause"].item(), pair["effect"].item()
    if "link" not in pair:
        return Edge(*names, "direct", float(pair["p_value"]), float(pair["granger"]))
    kind = Link(int(pair["link"])).name.lower()
    if kind == "synchronous":
        return Edge(*names, kind, float(pair["link_p_value"]), np.nan)
    onset, peak = float(pair["onset_lag"]), float(pair["peak_lag"])
    lag, response = np.ravel(pair["lag"]), np.ravel(pair["response"])
    size, first = (dict(zip(lag, response, strict=True)).get(at, np.nan) for at in (peak, onset))
    by_lag = np.ravel(pair["p_value"])
    # link_p_value may be that of the same step, which says nothing of a direction.
    shared = by_lag * lag_penalties(int(pair.attrs["max_lag"]))[lag]
    p_value = float(np.nanmin(shared[lag > 0])) if onset in lag else np.nan
    holds = (by_lag <= pair.attrs["alpha"]) & (response * first > 0)
    until = onset + np.cumprod(holds[lag > onset]).sum()
    units = pair_units(pair["response"])
    return Edge(*names, kind, p_value, float(size), units, onset, peak, np.sign(first), until)


def lag_span(edge: Edge) -> str:
    """The first unbroken run of significant lags."""
    if np.isnan(edge.onset_lag):
        return ""
    return f"{edge.onset_lag:g}" + (f"–{edge.until:g}" if edge.until > edge.onset_lag else "")
