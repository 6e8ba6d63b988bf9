"""The Timeline that kernels read, from a shared axis and the options."""

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.timeline import Timeline
from xcausal.labels.axis import Axis
from xcausal.labels.cadence import Fixed, Restarting
from xcausal.labels.calendars import Counts, Days, month_of, year_of
from xcausal.labels.lags import DEFAULT_MAX_LAG, LONGEST_LAG, Coverage, choose_max_lag
from xcausal.labels.options import Common

#: The most steps that an axis may have for each stamp. The rest are gaps, which take memory too.
_SPARSEST = 100


def build_timeline(
    axis: Axis,
    common: Common,
    *,
    runs: int,
    windowed: bool,
    state_size: int,
    autoregressive: bool,
    lag_option: str,
) -> Timeline:
    """The common period and, for windows, up to ``max_lag`` steps on either side of it."""
    _check_density(axis)
    reach = min(int(common.max_lag or DEFAULT_MAX_LAG), LONGEST_LAG) if windowed else 0
    periods, slots = _crop(axis, reach)
    masks = {id(own): np.bincount(own + 1, minlength=len(periods) + 1)[1:] > 0 for own in slots}
    seasons = _season_masks(axis, periods, common)
    present = [masks[id(own)] for own in slots]

    def coverage(present: list[NDArray[np.bool_]]) -> Coverage:
        terms = _climate_terms(axis, common, runs, periods[present[windowed]])
        return Coverage(present, seasons, runs, windowed, state_size, terms, autoregressive)

    given = coverage(present)
    max_lag = choose_max_lag(given, common.max_lag, lag_option)
    # The class must survive a swap of x and y. Winters of y against all of x cannot be swapped.
    if windowed and common.max_lag is None and slots[0] is not slots[1] and not given.is_broken():
        max_lag = min(max_lag, coverage([present[1], present[0], *present[2:]]).default())
    if max_lag < reach:
        periods, slots = _crop(axis, max_lag)
        seasons = _season_masks(axis, periods, common)
    year_phase, day_phase = _phases(axis, periods)
    return Timeline(
        steps=len(periods),
        runs=runs,
        max_lag=max_lag,
        slots=slots,
        seasons=seasons,
        anomalies=bool(common.anomalies),
        detrend=common.detrend if isinstance(common.detrend, str) else int(common.detrend),
        steps_per_year=axis.cadence.per_year,
        year_phase=year_phase,
        day_phase=day_phase,
    )


def _check_density(axis: Axis) -> None:
    steps, stamps = axis.last - axis.first + 1, max(map(len, axis.periods))
    if steps > _SPARSEST * stamps:
        raise ValueError(
            f"The {stamps} stamps are spread over {steps} steps of {axis.cadence.label}. "
            "Drop any stray stamp far from the rest, or resample to a longer step."
        )


def _climate_terms(axis: Axis, common: Common, runs: int, stamped: Counts) -> int:
    """An upper bound on the parameters of the anomalies, for a series with these periods."""
    if not common.anomalies:
        return 1
    per_year = axis.cadence.per_year or 1
    if per_year <= 12:
        cycles = len(np.unique(stamped % max(round(per_year), 1)))
    else:
        cycles = 9 if per_year < 400 else 24 + min(round(per_year / 365), 49)
    terms = cycles + (3 if isinstance(common.detrend, str) else int(common.detrend))
    if len(stamped) >= 10 * (axis.cadence.per_year or 12):
        terms *= runs
    return terms + (len(stamped) if common.detrend == "ensemble_mean" else 0)


def _crop(axis: Axis, reach: int) -> tuple[Counts, tuple[NDArray[np.intp], ...]]:
    """The periods to keep, and the place among them of each stamp of each series."""
    distinct = {id(periods): periods for periods in axis.periods}
    kept = {
        key: (periods >= axis.first - reach) & (periods <= axis.last + reach)
        for key, periods in distinct.items()
    }
    first = min(distinct[key].min(where=keep, initial=axis.first) for key, keep in kept.items())
    last = max(distinct[key].max(where=keep, initial=axis.last) for key, keep in kept.items())
    slots = {key: np.where(keep, distinct[key] - first, -1) for key, keep in kept.items()}
    return np.arange(first, last + 1), tuple(slots[id(periods)] for periods in axis.periods)


def _season_masks(axis: Axis, periods: Counts, common: Common) -> NDArray[np.bool_]:
    if not common.seasons:
        return np.ones((1, len(periods)), bool)
    cadence = axis.cadence
    if not axis.dated:
        raise ValueError(
            f"season={common.season!r} needs dates, and these stamps tell no month. "
            "Give the time dimension dates with assign_coords, from xarray.date_range, say."
        )
    if (cadence.per_year or 0) < 4:
        raise ValueError(
            f"season={common.season!r} needs steps of three months or less, and these are of "
            f"{cadence.label}. Leave it out, or give finer data."
        )
    middles = (cadence.starts(periods) + cadence.starts(periods + 1)) / 2
    if isinstance(cadence, Fixed) and cadence.length > 1:
        middles += 1e-6  # These are the stamps themselves, which rounding must not move back.
    months = month_of(middles, str(cadence.calendar))[0] % 12 + 1
    masks = np.array([np.isin(months, chosen) for chosen in common.seasons.values()])
    stamped = np.isin(periods, axis.periods[0]) | np.isin(periods, axis.periods[-1])
    for name, mask in zip(common.seasons, masks, strict=True):
        if not (mask & stamped).any():
            raise ValueError(
                f"season={name!r} holds no step of this record, whose steps are in the months "
                f"{np.unique(months[stamped]).tolist()}."
            )
    return masks


def _phases(axis: Axis, periods: Counts) -> tuple[Days | None, Days | None]:
    """The share of its year, and for sub-daily steps of its day, that has passed at each step."""
    cadence = axis.cadence
    if cadence.calendar is None:
        return None, None
    if isinstance(cadence, Restarting):
        return periods % cadence.per_year / cadence.per_year, None
    starts = cadence.starts(periods)
    _, passed, length = year_of(starts, cadence.calendar)
    if not isinstance(cadence, Fixed) or cadence.length >= 1:
        return passed / length, None
    return passed / length, np.round(starts % 1 * 86400, 3) % 86400 / 86400
