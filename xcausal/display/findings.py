"""What one cell's result says."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xcausal.display.links import edges, lag_span, load_links
from xcausal.display.reading import load
from xcausal.display.words import duration, flag_names, number, p_text, step_name, units_text
from xcausal.kernels.flags import Classification, DynamicsStatus, Status

#: Sentences, and rows of a table.
Found = tuple[list[str], list[dict[str, Any]]]

_SIGNS = {1.0: "raised", -1.0: "lowered"}
_TESTS: dict[int, list[str]] = {
    Classification.POTENTIALLY_CAUSAL: ["p_forward"],
    Classification.POTENTIALLY_ANTICAUSAL: ["p_backward"],
    Classification.POTENTIALLY_HEN_OR_EGG: ["p_forward", "p_backward"],
}
NOT_PROOF = "A lead is necessary for a cause, but is no proof: a common driver can give one too."

NO_LOGARITHM = (
    "No logarithm means that a mode dies out or changes sign within the lag of the fit, too fast "
    "for a continuous model. Use fewer modes or variables, a shorter at_lag, or a finer time step."
)


class Reader(NamedTuple):
    """How to summarise one kind of result."""

    #: Computes what ``read`` needs.
    load: Callable[[xr.Dataset], xr.Dataset]
    #: Takes one season, and the areas of its cells.
    read: Callable[[xr.Dataset, xr.DataArray | None], Found]
    #: The columns that are shares.
    shares: Sequence[str] = ()
    notes: Sequence[str] = ()


def _failure(result: xr.Dataset) -> list[str]:
    code = result["status"].item() if "status" in result else Status.OK
    if code == Status.OK:
        return []
    return [f"There is no estimate: the status is '{flag_names(result['status']).get(code)}'."]


def _irf(result: xr.Dataset, _: object) -> Found:
    if failure := _failure(result):
        return failure, []
    result, x, y = result.squeeze(), result.attrs["x"], result.attrs["y"]
    code = int(result["classification"])
    # p_value is of any dependence, which may all be in the same step.
    p_value = p_text(max(float(result[name]) for name in _TESTS.get(code, ["p_value"])))
    if code == Classification.NONCAUSAL:
        return [f"No significant link between {x} and {y} ({p_value})."], []
    first, second = (x, y) if result["direction"] >= 0 else (y, x)
    delay = abs(float(result["delay"]))
    by = f" by {duration(result, delay)}" if np.isfinite(delay) else ""
    if code == Classification.SYNCHRONOUS:
        verdict = f"{x} and {y} vary together, with no lead at this time step: synchronous"
    elif code == Classification.POTENTIALLY_HEN_OR_EGG:
        verdict = (
            f"Each leads the other, and mainly {first} leads {second}{by}: potentially hen-or-egg"
        )
    else:
        verdict = f"{first} leads {second}{by}: {flag_names(result['classification'])[code]}"
    units = result["gain"].attrs.get("units")
    gain = number(float(result["gain"]), units)
    if "gain_lower" in result:
        gain += f" ({number(float(result['gain_lower']))} to {number(float(result['gain_upper']))})"
    forward, backward = float(result["gain_forward"]), float(result["gain_backward"])
    if forward * backward < 0:
        gain += f", of which {number(forward)} from lag 0 on and {number(backward)} before"
    explained = f"the fit explains {float(result['explained_variance']):.0%} of the variance of {y}"
    return [f"{verdict} ({p_value}).", f"The gain is {gain}, and {explained}."], []


def _network(result: xr.Dataset, _: object) -> Found:
    if failure := _failure(result):
        return failure, []
    found, step = edges(result), step_name(result)
    pairs = int((result["effect"] != result["cause"]).sum())
    if "granger" in result:
        rows = [
            {"cause": e.cause, "effect": e.effect, "granger": e.size, "p": e.p_value} for e in found
        ]
        return [f"The cause improves the forecast in {len(found)} of {pairs} ordered pairs."], rows
    kinds = [edge.kind for edge in found]
    counts = (f"{kinds.count(kind)} {kind}" for kind in ("direct", "indirect", "synchronous"))
    sentences = [f"Links among {pairs} ordered pairs: {', '.join(counts)}. Lags are in {step}."]
    # One season's step may well amplify, in a system that is stable over the year.
    whole_year = "season" not in result.attrs
    if (
        whole_year
        and "spectral_radius" in result
        and (radius := result["spectral_radius"].item()) >= 1
    ):
        sentences.append(f"The fit is not stable: its spectral radius is {radius:.3g}.")
    if "markov_p_value" in result and (p := result["markov_p_value"].item()) <= result.alpha:
        sentences.append(
            f"The state misses a variable or some memory (Markov check, {p_text(p)}), so a direct "
            "link may pass through something unseen."
        )
    rows = [
        {"cause": e.cause, "effect": e.effect, "link": e.kind, "effect is": _SIGNS.get(e.sign, "")}
        | {"at lags": lag_span(e)}
        | {"peak lag": e.peak_lag, "peak response": e.size, "units": units_text(e.units)}
        | {"p": e.p_value}
        for e in found
    ]
    if not any(row["units"] for row in rows):
        rows = [{key: value for key, value in row.items() if key != "units"} for row in rows]
    return sentences, rows


def dynamics_advice(result: xr.Dataset) -> list[str]:
    return [NO_LOGARITHM] if (result["status"] == DynamicsStatus.NO_LOGARITHM).any() else []


def _dynamics(result: xr.Dataset, _: object) -> Found:
    if failure := _failure(result):
        return [*failure, *dynamics_advice(result)], []
    growth, step = result["optimal_growth"], step_name(result)
    most, lag = float(growth.max()), float(growth.idxmax("lag").item())
    sentence = "No perturbation grows."
    if most > 1 + 1e-6:
        sentence = f"The squared norm can grow {most:.3g}-fold, in {duration(result, lag)}."
    modes = zip(
        *(np.ravel(result[key]).tolist() for key in ("mode", "decay_time", "period")), strict=True
    )
    rows = [
        {"mode": mode, f"decay time ({step})": decay, f"period ({step})": period}
        for mode, decay, period in modes
    ]
    return [sentence], rows


_OF_IRF = ["classification", "direction", "delay", "p_value", "explained_variance", "status"]
_OF_IRF += ["gain", "gain_forward", "gain_backward", "p_forward", "p_backward"]

READERS = {
    "irf": Reader(
        partial(load, needed=_OF_IRF, optional=["gain_lower", "gain_upper"]),
        _irf,
        notes=[NOT_PROOF],
    ),
    "response": Reader(
        lambda result: load_links(result, "status", "spectral_radius", "markov_p_value"), _network
    ),
    "granger": Reader(lambda result: load_links(result, "status"), _network),
    "dynamics": Reader(
        partial(load, needed=["optimal_growth", "decay_time", "period"], optional=["status"]),
        _dynamics,
    ),
}
