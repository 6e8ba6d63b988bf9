"""Calendar arithmetic on whole arrays.

A *month* is counted from January of year 0, and a *day* from an origin of the calendar's own.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Days = NDArray[Any]
Counts = NDArray[np.int64]

GREGORIAN = "proleptic_gregorian"
YEAR_LENGTH = {
    GREGORIAN: 365.2425,
    "standard": 365.2425,
    "julian": 365.25,
    "noleap": 365.0,
    "all_leap": 366.0,
    "360_day": 360.0,
}

_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
#: The standard calendar is Julian up to this month, which lacks the ten days after its fourth.
_REFORM = 1582 * 12 + 9
_EPOCH = 1970 * 12
#: Puts Julian dates on the count of days that NumPy uses for Gregorian ones.
_JULIAN_ORIGIN = -719530


def month_start(months: ArrayLike, calendar: str) -> Counts:
    """The day on which each month starts."""
    months = np.asarray(months, np.int64)
    if calendar == "360_day":
        return 30 * months
    if calendar == GREGORIAN:
        return (months - _EPOCH).astype("M8[M]").astype("M8[D]").astype(np.int64)
    if calendar == "standard":
        old, new = month_start(months, "julian"), month_start(months, GREGORIAN)
        return np.where(months <= _REFORM, old, new)
    year, month = np.divmod(months, 12)
    days = 365 * year + _DAYS_BEFORE[month]
    februaries = year + (month > 1)
    if calendar == "julian":
        return days + (februaries + 3) // 4 + _JULIAN_ORIGIN
    return days + februaries if calendar == "all_leap" else days


def day_of(months: Counts, days_passed: Days, calendar: str) -> Days:
    """The day of a date, given as its month and the days by which its number exceeds the 1st."""
    days = month_start(months, calendar) + days_passed
    if calendar == "standard":
        days -= 10 * ((months == _REFORM) & (days_passed >= 14))
    return days


def month_of(days: Days, calendar: str) -> tuple[Counts, Days]:
    """The month in which each day falls, and the days of it that have passed."""
    length, origin = YEAR_LENGTH[calendar] / 12, month_start(_EPOCH, calendar)
    first, last = (int((day - origin) // length) + _EPOCH for day in (days.min(), days.max()))
    starts = month_start(np.arange(first - 2, last + 3), calendar)
    found = np.searchsorted(starts, days, side="right") - 1
    return found + first - 2, days - starts[found]


def year_of(days: Days, calendar: str) -> tuple[Counts, Days, Counts]:
    """The year in which each day falls, the days of it that have passed, and its length."""
    years = month_of(days, calendar)[0] // 12
    known = month_start(12 * np.arange(years.min(), years.max() + 2), calendar)
    start, end = known[years - years.min()], known[years - years.min() + 1]
    return years, days - start, end - start
