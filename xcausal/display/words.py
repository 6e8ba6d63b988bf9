"""Time steps, units, classes and titles, as summaries and pictures word them."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import xarray as xr

from xcausal.kernels.flags import Classification
from xcausal.labels.units import ratio

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_EXPONENT = re.compile(r"(?:(?<=[a-zA-Z)])-\d+|(?:(?<=\))|(?<=\b[a-zK]))\d)\b")


def step_name(result: xr.Dataset) -> str:
    """What a lag counts: ``months``, or ``steps of 6 hours``."""
    step = str(result.attrs.get("time_step", "1 step"))
    count, _, unit = step.partition(" ")
    return f"{unit}s" if count == "1" else f"steps of {step.removesuffix(' (no units)')}"


def duration(result: xr.Dataset, steps: float) -> str:
    """``3.2 months``, ``1 month`` or ``2 steps of 6 hours``."""
    count, (unit, *rest) = round(float(steps), 1) + 0, step_name(result).split()
    return " ".join([f"{count:g}", unit.removesuffix("s") if count == 1 else unit, *rest])


def units_text(units: object) -> str:
    """``m s-1`` as ``m s⁻¹``. Empty for a pure number."""
    if units in (None, "", "1"):
        return ""
    text = re.sub(r"\(([^()]*)\)-1$", r"per \1", str(units))
    return _EXPONENT.sub(lambda power: power[0].translate(_RAISED), text)


def with_units(name: str, units: object) -> str:
    return f"{name} ({text})" if (text := units_text(units)) else name


def number(value: float, units: object = None) -> str:
    return f"{float(value):.3g} {units_text(units)}".rstrip()


def p_text(p_value: float) -> str:
    """A tiny p-value underflows to 0 in float32."""
    return "p<1e-30" if p_value < 1e-30 else f"p={p_value:.2g}"


def pair_units(values: xr.DataArray) -> str:
    """The units of a variable's values for one pair: the effect's per the cause's."""
    if "units" in values.attrs or "effect_units" not in values.coords:
        return str(values.attrs.get("units", "1"))
    effect, cause = (str(values[f"{role}_units"].item()) for role in ("effect", "cause"))
    return f"({effect}) ({cause})" if values.name == "noise_covariance" else ratio(effect, cause)


def class_names(result: xr.Dataset) -> dict[int, str]:
    """The classes of an ``irf`` result, in terms of its series."""
    x, y = result.attrs["x"], result.attrs["y"]
    return {
        Classification.POTENTIALLY_CAUSAL: f"{x} leads {y}",
        Classification.POTENTIALLY_ANTICAUSAL: f"{y} leads {x}",
        Classification.POTENTIALLY_HEN_OR_EGG: "each leads the other",
        Classification.SYNCHRONOUS: "synchronous",
        Classification.NONCAUSAL: "not significant",
        Classification.UNDEFINED: "no data",
    }


def flag_names(flags: xr.DataArray) -> dict[int, str]:
    words = [word.replace("_", " ") for word in flags.attrs["flag_meanings"].split()]
    return dict(zip(np.ravel(flags.attrs["flag_values"]).tolist(), words, strict=True))


def heading(result: xr.Dataset) -> str:
    found = _conditions(result)
    return f"{_subject(result)} ({', '.join(found)})" if found else _subject(result)


def _subject(result: xr.Dataset) -> str:
    """What was analysed, and how."""
    attrs = result.attrs
    if attrs["analysis"] == "irf":
        held = f", with {attrs['controls']} held fixed" if "controls" in attrs else ""
        return f"Impulse response of {attrs['y']} to {attrs['x']}{held}"
    if attrs["analysis"] == "rebuild":
        return f"{attrs['y']} rebuilt from {attrs['x']}"
    if attrs["analysis"] == "granger":
        return f"{'Conditional' if attrs.get('conditional') else 'Pairwise'} Granger causality"
    return {
        "response": "Standardised response" if attrs.get("standardize") else "Linear response",
        "dynamics": "Continuous-time linear model",
        "field_response": "Response of the whole field",
        "perturb": "Response to the perturbation",
        "sensitivity": "Sensitivity of the target",
        "strength": "Strength of influence",
    }[attrs["analysis"]]


def _conditions(result: xr.Dataset) -> list[str]:
    """The season, the place and the level of significance, where the result has one of each."""
    found = [] if "season" in result.coords else [result.attrs.get("season", "")]
    picked = [key for key, coord in result.coords.items() if not coord.ndim]
    found.append(where(result, [key for key in picked if not _is_own(str(key))][:3]))
    if "fdr_q" in result.attrs:
        found.append(f"false discovery rate {100 * result.attrs['fdr_q']:g}%")
    elif "alpha" in result.attrs and result.attrs["analysis"] != "field_response":
        found.append(f"{100 * result.attrs['alpha']:g}% level")
    return [part for part in found if part]


def where(part: xr.Dataset | xr.DataArray, dims: Iterable[Hashable]) -> str:
    """The labels of a selection, as in ``DJF, level 200``."""
    labels = []
    for dim in dims:
        value = part[dim].values[()]
        if isinstance(value, np.datetime64):
            value = np.datetime_as_string(value, "auto")
        if isinstance(value, str):
            labels.append(value)
        else:
            labels.append(
                f"{dim} {value:g}" if isinstance(value, np.floating) else f"{dim} {value}"
            )
    return ", ".join(labels)


def _is_own(name: str) -> bool:
    return name.startswith(("effect", "cause")) or name in ("lag", "spatial_ref", "crs")
