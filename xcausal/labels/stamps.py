"""Time coordinates of every kind, read as days in a calendar or as plain numbers."""

import calendar as month_names
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from xcausal.labels.calendars import GREGORIAN, YEAR_LENGTH, Days, day_of, month_start
from xcausal.labels.time_dim import time_coordinate

#: Numbers without units are taken for years if they all lie in this range.
_YEARS = (1500, 2500)
_DAYS_IN = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1.0, "week": 7.0}
_MONTHS_IN = {"month": 1, "year": 12, "yr": 12, "common_year": 12}
#: Ages grow toward the past. Sorting them as times would swap cause and effect.
_BEFORE_PRESENT = re.compile(r"(?i)bp\b|\b(b2k|ago|before|ka|ma)\b")
_ABBREVIATIONS = [name.lower() for name in month_names.month_abbr[1:]]


@dataclass(frozen=True, eq=False)
class Stamps:
    """The time coordinate of one series, in the order of its data."""

    name: str
    labels: pd.Index
    #: Days in ``calendar``, or plain numbers without one. NaN for a missing stamp.
    values: Days
    calendar: str | None = None
    #: Whether the stamps are dates, rather than time since an unknown start.
    dated: bool = False
    #: Whether numbers were taken for dates on their looks alone.
    guessed: bool = False

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The positions of the valid stamps, from the earliest to the latest."""
        return np.argsort(self.values, kind="stable")[: np.isfinite(self.values).sum()]

    @cached_property
    def sorted(self) -> Days:
        return self.values[self.order]

    def show(self, rank: int) -> str:
        """The stamp that comes ``rank``-th in time, as the user knows it."""
        return str(self.labels[self.order[rank]]).removesuffix(" 00:00:00")

    def as_numbers(self) -> "Stamps":
        if self.calendar is None:
            return self
        return Stamps(self.name, self.labels, np.asarray(self.labels, float))


def read_stamps(name: str, array: xr.DataArray, dim: Hashable) -> Stamps:
    """The stamps of a series. Without a coordinate they are 0, 1, 2 and so on."""
    coords = array.coords.variables
    key = time_coordinate(dim, coords)
    if key is None:
        steps = pd.RangeIndex(array.sizes[dim])
        return Stamps(name, steps, np.asarray(steps, float))
    labels = coords[key].to_index()
    if isinstance(labels, pd.MultiIndex):
        raise ValueError(
            f"The time dimension {dim!r} of {name!r} is a stacked index. Give it one date a step "
            "with assign_coords, or unstack it and name independent runs with pool=."
        )
    if labels.dtype.kind in "iuf":
        return _from_numbers(name, labels, str(key), coords[key].attrs)
    if labels.dtype.kind == "m":
        return Stamps(name, labels, np.asarray(labels / pd.Timedelta(days=1)), GREGORIAN)
    return _from_dates(name, labels)


def _from_dates(name: str, labels: pd.Index) -> Stamps:
    if labels.dtype == object:
        objects = np.asarray(labels)
        known = pd.notna(objects)
        if known.any() and isinstance(objects[known][0], cftime.datetime):
            days = np.full(len(labels), np.nan)
            days[known], calendar = _from_cftime(objects[known])
            return Stamps(name, labels, days, calendar, dated=True)
    dates = _as_datetimes(name, labels).values
    ticks_a_day = np.timedelta64(1, "D").astype(dates.dtype.str.replace("M", "m")).astype(int)
    whole, part = np.divmod(dates.view(np.int64), ticks_a_day)
    days = np.where(np.isnat(dates), np.nan, whole + part / ticks_a_day)
    return Stamps(name, labels, days, GREGORIAN, dated=True)


def _from_cftime(dates: NDArray[np.object_]) -> tuple[Days, str]:
    year, month, day, hour, minute, second = (
        np.fromiter(map(attrgetter(field), dates), np.int64, len(dates))
        for field in ("year", "month", "day", "hour", "minute", "second")
    )
    calendar = dates[0].calendar if dates[0].calendar in YEAR_LENGTH else GREGORIAN
    if calendar == "standard" and year.min() > 1582:
        calendar = GREGORIAN
    passed = day - 1 + (3600 * hour + 60 * minute + second) / 86400
    return day_of(12 * year + month - 1, passed, calendar), calendar


def _as_datetimes(name: str, labels: pd.Index) -> pd.DatetimeIndex:
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    if not isinstance(labels, pd.DatetimeIndex):
        try:
            labels = pd.to_datetime(labels, format="ISO8601")
        except (ValueError, TypeError):
            raise ValueError(
                f"The stamps of {name!r}, such as {labels[0]!r}, are neither dates nor numbers. "
                "Convert them with pandas.to_datetime, or name the time dimension with dim=."
            ) from None
    if labels.tz is None:
        return labels
    # Local days keep their dates, but only UTC keeps hours regular when the clocks change.
    local = labels.tz_localize(None)
    return local if local.dropna().normalize().is_unique else labels.tz_convert(None)


def _from_numbers(name: str, labels: pd.Index, key: str, attrs: dict) -> Stamps:
    numbers = np.asarray(labels, float)
    plain = Stamps(name, labels, np.where(np.isfinite(numbers), numbers, np.nan))
    if len(plain.order) < 2:
        return plain
    if key.lower() == "age" or _BEFORE_PRESENT.search(str(attrs.get("units", ""))):
        return Stamps(name, labels, -plain.values)
    unit, _, origin = str(attrs.get("units", "")).strip().lower().partition(" since ")
    unit = unit.strip().removesuffix("s")
    if unit in _MONTHS_IN and (origin or unit == "month"):
        start = _first_month(origin)
        days = 30 * ((start or 0) + _MONTHS_IN[unit] * plain.values)
        return Stamps(name, labels, days, "360_day", dated=start is not None)
    if origin:
        return _decode(plain, attrs)
    if unit in _DAYS_IN:
        return Stamps(name, labels, _DAYS_IN[unit] * plain.values, GREGORIAN)
    if (packed := _from_digits(plain)) is not None:
        return packed
    step = np.median(np.diff(plain.sorted))
    declared = unit in _MONTHS_IN or key.lower() in ("year", "years", "yr")
    likely = _YEARS[0] <= plain.sorted[0] and plain.sorted[-1] <= _YEARS[1] and step <= 1
    if declared or likely or abs(12 * step - 1) < 0.01:
        return replace(_from_years(plain, step), guessed=not declared)
    return plain


def _first_month(origin: str) -> int | None:
    """The month that "1960-01-01", "jan 1899" or "1850" names."""
    if found := re.match(r"\s*(\d{1,4})(?:-(\d{1,2})|\s*$)", origin):
        return 12 * int(found[1]) + int(found[2] or 1) - 1
    if found := re.search(rf"({'|'.join(_ABBREVIATIONS)}).*?(\d{{4}})", origin):
        return 12 * int(found[2]) + _ABBREVIATIONS.index(found[1])
    return None


def _decode(plain: Stamps, attrs: dict) -> Stamps:
    try:
        calendar = str(attrs.get("calendar", "standard")).lower()
        dates = cftime.num2date(plain.sorted, attrs["units"], calendar)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"Cannot read the time units {attrs['units']!r} of {plain.name!r}: {error}. "
            "Give it dates with assign_coords, or delete the attribute to count plain steps."
        ) from None
    days = plain.values.copy()
    days[plain.order], calendar = _from_cftime(dates)
    return Stamps(plain.name, plain.labels, days, calendar, dated=True)


def _from_digits(plain: Stamps) -> Stamps | None:
    """Dates written as the numbers YYYYMM or YYYYMMDD."""
    digits = plain.sorted.astype(np.int64)
    if (digits != plain.sorted).any():
        return None
    if digits[0] >= 1000_01 and digits[-1] <= 9999_12:
        digits = 100 * digits + 1
    year, month, day = digits // 10000, digits // 100 % 100, digits % 100
    valid = (year >= 1000) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1)
    if not (valid & (day <= 31)).all():
        return None
    days = plain.values.copy()
    days[plain.order] = day_of(12 * year + month - 1, day - 1.0, GREGORIAN)
    return Stamps(plain.name, plain.labels, days, GREGORIAN, dated=True, guessed=True)


def _from_years(plain: Stamps, step: float) -> Stamps:
    """Whole or decimal years. Only daily ones need years of their true length."""
    if not 300 * step < 1 < 400 * step:
        return Stamps(plain.name, plain.labels, 360 * plain.values, "360_day", dated=True)
    year, share = np.divmod(plain.sorted, 1)
    start, end = month_start(12 * year, GREGORIAN), month_start(12 * year + 12, GREGORIAN)
    days = plain.values.copy()
    days[plain.order] = start + share * (end - start)
    return Stamps(plain.name, plain.labels, days, GREGORIAN, dated=True)
