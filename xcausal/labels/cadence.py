"""The regular steps that stamps can follow, and the step on which each stamp falls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from xcausal.labels.calendars import YEAR_LENGTH, Counts, Days, month_of, month_start, year_of
from xcausal.labels.stamps import Stamps

#: How far, in steps, a stamp may stray from a regular axis.
JITTER = 0.15


class Cadence(Protocol):
    """A numbering of all the periods of one length."""

    @property
    def calendar(self) -> str | None: ...

    @property
    def label(self) -> str: ...

    @property
    def per_year(self) -> float | None: ...

    def periods(self, stamps: Stamps) -> Counts | None:
        """The period of each sorted stamp, or None if the stamps do not follow this cadence."""

    def starts(self, periods: Counts) -> Days:
        """The day on which each period starts."""


@dataclass(frozen=True)
class Months:
    """Months, seasons or years. They pair across calendars."""

    count: int
    #: The month in which period 0 starts.
    origin: int = 0
    calendar = "360_day"

    @property
    def label(self) -> str:
        years, months = divmod(self.count, 12)
        return _plural(self.count, "month") if months else _plural(years, "year")

    @property
    def per_year(self) -> float:
        return 12 / self.count

    def periods(self, stamps: Stamps) -> Counts | None:
        months, passed = month_of(stamps.sorted, str(stamps.calendar))
        position = (months - self.origin + np.minimum(passed / 30.5, 0.999)) / self.count
        return _snap(position, anywhere=self.count in (1, 12))

    def starts(self, periods: Counts) -> Days:
        return 30.0 * (periods * self.count + self.origin)


@dataclass(frozen=True)
class Fixed:
    """Steps of one length: days in a calendar, or plain numbers."""

    length: float
    origin: float
    calendar: str | None

    @property
    def label(self) -> str:
        if self.calendar is None:
            return "1 step" if np.isclose(self.length, 1) else f"{self.length:.6g} (no units)"
        for unit, in_a_day in (("day", 1), ("hour", 24), ("minute", 1440)):
            if self.length * in_a_day > 0.999:
                return _plural(self.length * in_a_day, unit)
        return _plural(self.length * 86400, "second")

    @property
    def per_year(self) -> float | None:
        return YEAR_LENGTH[self.calendar] / self.length if self.calendar else None

    def periods(self, stamps: Stamps) -> Counts | None:
        daily = self.calendar is not None and self.length == 1
        periods = _snap((stamps.sorted - self.origin) / self.length, anywhere=daily)
        return None if periods is None or _come_in_pairs(periods) else periods

    def starts(self, periods: Counts) -> Days:
        return self.origin + self.length * periods


@dataclass(frozen=True)
class Restarting:
    """Steps of some days that restart each month or year, where the last one takes up the slack."""

    days: int
    #: The months after which the count restarts, and the steps until then.
    months: int
    count: int
    calendar: str
    #: Whether the step that holds 29 February takes a day more, and the rest keep their dates.
    keeps_dates: bool = False

    @property
    def label(self) -> str:
        return _plural(self.days, "day")

    @property
    def per_year(self) -> float:
        return 12 * self.count / self.months

    def periods(self, stamps: Stamps) -> Counts | None:
        calendar = str(stamps.calendar)
        cycle, passed = month_of(stamps.sorted, calendar)
        if self.keeps_dates:
            cycle, passed = cycle // 12, passed + month_start(cycle % 12, "noleap")
        elif self.months == 12:
            cycle, passed, _ = year_of(stamps.sorted, calendar)
        part = np.minimum(passed // self.days, self.count - 1).astype(np.int64)
        offsets = (passed - part * self.days)[part < self.count - 1]
        periods = cycle * self.count + part
        regular = offsets.size and np.ptp(offsets) <= 1 and np.diff(periods).all()
        return periods if regular else None

    def starts(self, periods: Counts) -> Days:
        cycle, part = np.divmod(periods, self.count)
        return month_start(cycle * self.months, self.calendar) + part * float(self.days)


def usual_step(stamps: Stamps) -> float:
    """The median interval, which gaps do not change."""
    intervals = np.diff(stamps.sorted)
    middle = (len(intervals) - 1) // 2
    return float(np.partition(intervals, middle)[middle])


def whole_months(stamps: Stamps) -> int:
    """The months in a step, or 0 if it is not a whole number of them."""
    if stamps.calendar is None:
        return 0
    months = usual_step(stamps) * 12 / YEAR_LENGTH[stamps.calendar]
    return round(months) if abs(months - round(months)) < 0.1 * months**0.5 else 0


def candidates(axes: Sequence[Stamps]) -> Iterator[Cadence]:
    """The cadences that the first axis may follow, the likeliest first."""
    first, calendar = axes[0], axes[0].calendar
    if months := whole_months(first):
        yield Months(months, -1 if months == 3 and any(map(_starts_in_december, axes)) else 0)
    step = usual_step(first)
    # Rounded stamps give a poor step one by one, and a good one over the whole record.
    intervals = np.diff(first.sorted)
    mean = float(intervals[np.rint(intervals / step) == 1].mean())
    exact = float(intervals.sum() / np.rint(intervals / mean).sum())
    if calendar is None:
        yield Fixed(exact, first.sorted[0] - exact / 2, None)
        return
    if any((np.diff(stamps.sorted) % step).any() for stamps in axes):
        yield from _restarting(round(step), calendar)
    if abs(step - 1) < JITTER:
        yield Fixed(1.0, 0.0, calendar)
    for length in (round(exact * 1440) / 1440, round(exact * 86400) / 86400, exact):
        if length:
            # A day divides into periods from midnight. Longer steps pair with the nearest.
            origin = 0.0 if length <= 1 else first.sorted[0] - length / 2
            yield Fixed(length, origin, calendar)


def _restarting(days: int, calendar: str) -> Iterator[Restarting]:
    if days in (10, 11):
        yield Restarting(10, 1, 3, calendar)
    if days == 5:
        yield Restarting(5, 1, 6, calendar)
        yield Restarting(5, 12, 73, calendar, keeps_dates=True)
    if 2 <= days <= 16:
        for count in (365 // days, 365 // days + 1):
            yield Restarting(days, 12, count, calendar)


def _snap(position: Days, *, anywhere: bool) -> Counts | None:
    """Whole periods for positions counted in steps.

    With ``anywhere``, a stamp may lie anywhere in a period that it has to itself.
    """
    within = np.floor(position + 1e-6).astype(np.int64)
    turn = 2 * np.pi * (position - within)[:: 1 + len(position) // 500]
    phase = np.arctan2(np.sin(turn).sum(), np.cos(turn).sum()) / (2 * np.pi)
    nearest = np.rint(position - phase).astype(np.int64)
    if np.abs(position - phase - nearest).max() <= JITTER:
        # Stamps that waver about the start of their period sometimes fall just short of it.
        periods = nearest if np.ptp(within - nearest) else within
    elif anywhere:
        periods = within
    else:
        return None
    steps = np.diff(periods)
    return periods if steps.all() and 2 * (steps == 1).sum() >= len(steps) else None


def _come_in_pairs(periods: Counts) -> bool:
    """Whether no three stamps are consecutive, as when two coarser axes were merged."""
    adjacent = np.diff(periods) == 1
    return len(periods) > 4 and not (adjacent[1:] & adjacent[:-1]).any()


def _starts_in_december(stamps: Stamps) -> bool:
    """Whether three-month steps are stamped at the start or the end of DJF, MAM and so on."""
    months, passed = month_of(stamps.sorted[:1], str(stamps.calendar))
    return bool(passed[0] < 1 if months[0] % 3 == 2 else months[0] % 3 == 1 and passed[0] >= 27)


def _plural(count: float, unit: str) -> str:
    number = f"{count:.6g}"
    return f"{number} {unit}" + ("" if number == "1" else "s")
