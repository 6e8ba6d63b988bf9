"""What a map of results says, in shares of its area."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from xcausal.display.findings import NOT_PROOF, Found, Reader, dynamics_advice
from xcausal.display.reading import a_few_lags, check_regions, field_names, load, parts, threshold
from xcausal.display.report import Summary
from xcausal.display.words import class_names, flag_names, p_text, step_name, units_text, with_units
from xcausal.kernels.flags import Classification, Link, Status
from xcausal.labels import PAIR
from xcausal.labels.geography import cell_areas, horizontal_dims, position
from xcausal.labels.masks import read_labels

_LINKS = (Link.DIRECT, Link.INDIRECT, Link.SYNCHRONOUS, Link.NONE)
Weights = xr.DataArray | None


def _by_area(cells: xr.DataArray, weights: Weights) -> bool:
    """Stations, which have both angles along one dimension, stand for no area."""
    longitude = position(cells, "longitude")
    is_points = len(horizontal_dims(cells)) == 1 and longitude is not None and longitude.ndim
    return weights is not None or (position(cells, "latitude") is not None and not is_points)


def _share(part: xr.DataArray, whole: xr.DataArray, weights: Weights) -> float:
    areas = cell_areas("the result", whole, whole.dims, weights) if _by_area(whole, weights) else 1
    total = float((whole.variable * areas).sum())
    return float(((part & whole).variable * areas).sum()) / total if total else np.nan


def _median(values: xr.DataArray, cells: xr.DataArray) -> float:
    return float(pd.Series(values.where(cells).values.ravel()).dropna().median())


def _coverage(result: xr.Dataset, weights: Weights) -> str:
    status = result["status"]
    status = status.isel(dict.fromkeys(PAIR, 0), missing_dims="ignore")
    counts = {word: int((status == code).sum()) for code, word in flag_names(status).items()}
    done = counts.pop("ok")
    failed = ", ".join(f"{word}: {count:,}" for word, count in counts.items() if count)
    measure = "their area" if _by_area(status, weights) else "their number"
    text = f"{done:,} of {status.size:,} cells were analysed{f' ({failed})' if failed else ''}."
    return f"{text} Shares are of {measure}."


def _irf(result: xr.Dataset, weights: Weights) -> Found:
    codes, rows = result["classification"], []
    for code, name in class_names(result).items():
        if code == Classification.UNDEFINED:
            continue
        cells, gain = codes == code, with_units("gain", result["gain"].attrs.get("units"))
        linked = cells & (code != Classification.NONCAUSAL)
        rows.append(
            {
                "class": name,
                "share": _share(cells, codes > Classification.UNDEFINED, weights),
                "cells": int(cells.sum()),
                f"delay ({step_name(result)})": _median(result["delay"], linked),
                gain: _median(result["gain"], linked),
                "explained": _median(result["explained_variance"], linked),
            }
        )
    return [_coverage(result, weights)], rows


def _pairs(result: xr.Dataset, weights: Weights) -> Found:
    rows = []
    for pair in parts(result, ("cause", "effect")):
        row = {role: pair[role].item() for role in ("cause", "effect")}
        if row["cause"] == row["effect"]:
            continue
        if "link" in pair:
            link = pair["link"]
            row |= {
                k.name.lower(): _share(link == k, link > Link.UNDEFINED, weights) for k in _LINKS
            }
            lagged = link.isin([Link.DIRECT, Link.INDIRECT])
            row[f"peak lag ({step_name(result)})"] = _median(pair["peak_lag"], lagged)
        else:
            found = pair["p_value"] <= threshold(pair)
            row["significant"] = _share(found, pair["p_value"].notnull(), weights)
            row["granger"] = _median(pair["granger"], found)
        rows.append(row)
    sentences = [_coverage(result, weights)]
    if "markov_p_value" in result:
        p_value = result["markov_p_value"]
        if (share := _share(p_value <= result.attrs["alpha"], p_value.notnull(), weights)) > 0:
            sentences.append(
                f"The Markov check finds a missing variable or memory in {share:.0%} of them."
            )
    return sentences, rows


def _dynamics(result: xr.Dataset, weights: Weights) -> Found:
    rows = []
    for mode in parts(result, ["mode"]):
        valid, step = mode["status"] == Status.OK, step_name(result)
        swings = valid & np.isfinite(mode["period"])
        rows.append(
            {
                "mode": mode["mode"].item(),
                f"decay time ({step})": _median(mode["decay_time"], valid),
                "oscillates": _share(swings, valid, weights),
                f"period ({step})": _median(mode["period"], swings),
            }
        )
    return [_coverage(result, weights), *dynamics_advice(result)], rows


def _load_field(result: xr.Dataset) -> xr.Dataset:
    names = field_names(result)
    kept = [f"{name}_variance_kept" for name in names]
    part = load(result, [*kept, "spectral_radius", "markov_p_value"])
    return part.assign_coords({f"{name}_mode": result[f"{name}_mode"] for name in names})


def _field(result: xr.Dataset, _: Weights) -> Found:
    radius, p_value = result["spectral_radius"].item(), result["markov_p_value"].item()
    sentence = f"The spectral radius is {radius:.3g}, and the Markov check gives {p_text(p_value)}."
    ending = "_variance_kept"
    names = [str(key).removesuffix(ending) for key in result if str(key).endswith(ending)]
    return [sentence], [
        {
            "variable": name,
            "modes": result[f"{name}_mode"].size,
            "kept": result[name + ending].item(),
        }
        for name in names
    ]


def _load_maps(result: xr.Dataset) -> xr.Dataset:
    names = field_names(result)
    tests = [f"{name}_p_value" for name in names]
    controlled = [f"{name}_significant" for name in names]
    return load(a_few_lags(result, 1), [*names, *tests], ["represented", *controlled])


def _maps(result: xr.Dataset, weights: Weights) -> Found:
    """Of ``perturb``, ``sensitivity`` and ``strength``."""
    rows, by_lag = [], ["lag"] if "lag" in result.coords else []
    for name in field_names(result):
        for part in parts(result, set(by_lag) & set(result.dims)):
            values, found = part[name], part[f"{name}_p_value"] <= result.attrs["alpha"]
            found = part.get(f"{name}_significant", found)
            row = {"map": name} | {f"lag ({step_name(result)})": part[d].item() for d in by_lag}
            row["significant"] = _share(found, values.notnull(), weights)
            known = pd.Series(values.values.ravel())
            row |= {"least": float(known.min()), "greatest": float(known.max())}
            rows.append(row | ({"units": units_text(values.attrs.get("units"))} if by_lag else {}))
    if "represented" not in result:
        return [], rows
    what = "target" if "target" in result.attrs else "pattern"
    return [f"The modes represent {result['represented'].item():.0%} of the {what}."], rows


def _rebuilt(result: xr.Dataset, _: Weights) -> Found:
    fitted = result["fitted"].notnull()
    sentences = [f"{int(fitted.sum()):,} of {fitted.size:,} values could be rebuilt."]
    if "residual" in result:
        left, seen = result["residual"], result["observed"].where(result["residual"].notnull())
        spread = [pd.Series((v - v.mean(v.dims[:1])).values.ravel()).var() for v in (left, seen)]
        sentences.append(f"They explain {1 - spread[0] / spread[1]:.0%} of the variance.")
    return sentences, []


def of_regions(mask: xr.DataArray, weights: Weights) -> Summary:
    check_regions(mask, "summary()")
    codes, names = read_labels(mask.compute())
    rows = [
        {"region": name, "share": _share(codes == code, codes >= 0, weights)}
        | {"cells": int((codes == code).sum())}
        for code, name in enumerate(names["region"].values.tolist())
    ]
    sentence = f"They cover {int((codes >= 0).sum()):,} of {codes.size:,} cells."
    return Summary(f"{len(rows)} regions", [sentence], pd.DataFrame(rows), ["share"])


_MEDIANS = "Figures other than shares are medians over the cells concerned."
_MAPS = Reader(_load_maps, _maps, ["significant"])

READERS = {
    "irf": Reader(
        partial(load, needed=["classification", "delay", "gain", "explained_variance", "status"]),
        _irf,
        ["share", "explained"],
        [_MEDIANS, NOT_PROOF],
    ),
    "response": Reader(
        partial(load, needed=["link", "peak_lag", "status"], optional=["markov_p_value"]),
        _pairs,
        [link.name.lower() for link in _LINKS],
        [_MEDIANS],
    ),
    "granger": Reader(
        partial(load, needed=["granger", "p_value", "status"], optional=["fdr_threshold"]),
        _pairs,
        ["significant"],
        [_MEDIANS],
    ),
    "dynamics": Reader(
        partial(load, needed=["decay_time", "period", "status"]),
        _dynamics,
        ["oscillates"],
        [_MEDIANS],
    ),
    "field_response": Reader(_load_field, _field, ["kept"]),
    "rebuild": Reader(
        partial(load, needed=["fitted"], optional=["observed", "residual"]), _rebuilt
    ),
    "perturb": _MAPS,
    "sensitivity": _MAPS,
    "strength": _MAPS,
}
