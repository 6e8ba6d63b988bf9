"""The variables of a result as layers: their names, colours and significance."""

from functools import partial

import xarray as xr

from xcausal.display.plot.canvas import BLUE, CHANCE, LINES, NO_DATA, PINK, RED, SKY, YELLOW
from xcausal.display.plot.layers import AMOUNTS, LAGS, SIGNED, Layer
from xcausal.display.reading import cell_dims, parts, significant
from xcausal.display.words import (
    class_names,
    duration,
    flag_names,
    pair_units,
    step_name,
    with_units,
)
from xcausal.kernels.flags import Classification, Link
from xcausal.labels import PAIR

# Red leads and blue follows, here as on the scale of delays.
CLASS_COLOURS = {
    Classification.POTENTIALLY_CAUSAL: RED,
    Classification.POTENTIALLY_ANTICAUSAL: BLUE,
    Classification.POTENTIALLY_HEN_OR_EGG: "#3b2a4d",
    Classification.SYNCHRONOUS: YELLOW,
    Classification.NONCAUSAL: CHANCE,
    Classification.UNDEFINED: NO_DATA,
}
LINK_CLASSES: dict[int, tuple[str, str]] = {
    Link.DIRECT: ("direct", RED),
    Link.INDIRECT: ("indirect", SKY),
    Link.SYNCHRONOUS: ("synchronous", YELLOW),
    Link.NONE: ("not significant", CHANCE),
    Link.UNDEFINED: ("undefined", NO_DATA),
}
_AMOUNTS = {
    *("explained_variance", "roughness", "roughness_index", "smoothing", "n_samples"),
    *("standard_error", "onset_lag", "spectral_radius", "granger", "transfer_entropy"),
    *("decay_time", "period", "optimal_growth", "p_forward", "p_backward", "fdr_threshold"),
}
_TITLES = {"classification": "Class", "irf": "Impulse response", "granger": ""}
#: Variables that say nothing of a variable's link with itself.
_BETWEEN = {"link", "link_p_value", "onset_lag", "granger", "transfer_entropy"}


def layers_of(result: xr.Dataset, name: str) -> list[Layer]:
    """One layer, or one for each pair if there are cells to map."""
    if name in _BETWEEN and (result["cause"] == result["effect"]).all():
        raise ValueError(
            f"{name!r} is about pairs of different variables, and this result has only "
            f"{result['cause'].item()!r}. Analyse two or more, or select a cause and an effect "
            "that differ."
        )
    if not (set(PAIR) <= set(result[name].dims) and cell_dims(result[name])):
        # A field's optimal perturbation starts with the user's name, which stays as typed.
        words = "Optimal perturbation" if "optimal_pert" in name else name.replace("_", " ")
        return [_layer(result, name, _TITLES.get(name, words.capitalize()))]
    pairs = {
        f"{pair.cause.item()} → {pair.effect.item()}": pair
        for pair in parts(result, PAIR)
        if name not in _BETWEEN or pair.cause.item() != pair.effect.item()
    }
    return [_layer(pair, name, title) for title, pair in pairs.items()]


def _layer(result: xr.Dataset, name: str, title: str) -> Layer:
    values = result[name]
    if "flag_meanings" in values.attrs:
        return Layer(values, title, classes=_classes(result, name))
    is_irf = result.attrs["analysis"] == "irf"
    if name in _AMOUNTS or name.endswith("p_value") or (name == "peak_lag" and not is_irf):
        cmap = AMOUNTS
    else:
        cmap = LAGS if "lag" in name or "delay" in name else "BrBG" if "gain" in name else SIGNED
    # A cell without a link has data, though it has no delay or onset.
    verdicts, present = significant(result, name), values.notnull()
    if verdicts is not None:
        present = present | ~verdicts
    label = _label(result, values)
    top = result.attrs["max_lag"] if name in ("onset_lag", "peak_lag") else None
    return Layer(values, title, label, cmap, verdicts, present, {}, top, partial(duration, result))


def _label(result: xr.Dataset, values: xr.DataArray) -> str:
    name, step = str(values.name), step_name(result)
    if result.attrs["analysis"] == "irf" and name in ("delay", "gain", "explained_variance"):
        x, y = result.attrs["x"], result.attrs["y"]
        return {
            "delay": f"delay of {y} after {x} ({step})",
            "gain": with_units(f"change in {y} per unit of {x}", values.attrs.get("units")),
            "explained_variance": f"share of the variance of {y}",
        }[name]
    text = str(values.attrs.get("long_name", name))
    if name in ("response", "granger"):
        text = {"response": "response", "granger": "Granger causality"}[name]
    if text.endswith(", in time steps"):
        return f"{text.removesuffix(', in time steps')} ({step})"
    text = text.replace("time step", result.attrs["time_step"].removeprefix("1 "))
    if "units" not in values.attrs and "effect" in values.dims:
        return f"{text}, in each pair's units"
    return with_units(text, pair_units(values))


def _classes(result: xr.Dataset, name: str) -> dict[int, tuple[str, str]]:
    if name == "classification":
        names = class_names(result)
        return {code: (names[code], colour) for code, colour in CLASS_COLOURS.items()}
    if name == "link":
        return LINK_CLASSES
    colours = (CHANCE, NO_DATA, *LINES[:3], PINK)
    return {code: (word, colours[code]) for code, word in flag_names(result[name]).items()}
