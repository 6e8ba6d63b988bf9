"""The longest lag that a record supports, judged from its stamps."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from xcausal.kernels.timeline import SHORT_GAP

Mask = NDArray[np.bool_]

DEFAULT_MAX_LAG = 20
#: The work in a cell grows as the cube of the lag.
LONGEST_LAG = 1000
#: Rows that a fit needs beyond its unknowns.
SPARE_ROWS = 3


@dataclass(frozen=True)
class Coverage:
    """The steps that have stamps, and what is to be fitted on them."""

    #: For each series, (step,).
    present: Sequence[Mask]
    #: (season, step).
    seasons: Mask
    runs: int
    #: Whether a row is a step of the second series with a window of the others around it.
    #: If not, it is a pair of steps of the whole state.
    windowed: bool
    state_size: int
    #: About how many parameters each series loses to its mean, trend and cycles.
    climate_terms: int
    #: Whether a row holds the state at every lag, and not at one alone.
    autoregressive: bool = False

    def rows(self, lag: int) -> int:
        """The rows of the poorest season and, for pairs, of the poorest lag up to ``lag``."""
        if self.windowed:
            return self._count(self.present[1] & (self._clearance > lag))
        while len(self._pairs) <= lag:
            shift = len(self._pairs)
            paired = np.zeros_like(self._complete)
            paired[:-shift] = self._complete[:-shift] & self._complete[shift:]
            self._pairs.append(min(self._pairs[-1], self._count(paired)))
        return self._pairs[lag]

    def unknowns(self, lag: int) -> int:
        if self.windowed:
            return 2 * lag + 1 + (len(self.present) - 2) * (lag + 1)
        return self.state_size * (lag if self.autoregressive else 1)

    def fits(self, lag: int) -> bool:
        spent = self.climate_terms / max(self.runs * int(self._complete.sum()), 1)
        return self.rows(lag) * (1 - spent) >= self.unknowns(lag) + SPARE_ROWS

    def longest(self) -> int:
        """The longest lag that fits, or 0."""
        lags = range(1, min(self.seasons.shape[1], LONGEST_LAG) + 1)
        return bisect_left(lags, True, key=lambda lag: not self.fits(lag))

    def default(self) -> int:
        """A tenth of the rows, and no more than leaves half of them."""
        rows = self._count(self._complete)
        # A few missing stamps must give the same default as NaN in their place.
        tenth = self._count(_bridged(self._complete)) // 10
        lags = range(min(DEFAULT_MAX_LAG, tenth), 1, -1)
        return next((lag for lag in lags if self.fits(lag) and 2 * self.rows(lag) >= rows), 1)

    def is_broken(self) -> bool:
        """Whether long gaps take up much of the record, as when one season was selected."""
        steps = np.flatnonzero(self._complete)
        return bool(steps.size and 4 * steps.size < 3 * (np.ptp(steps) + 1))

    def _count(self, rows: Mask) -> int:
        return self.runs * int((self.seasons & rows).sum(axis=1).min())

    @cached_property
    def _complete(self) -> Mask:
        return np.logical_and.reduce(list({id(mask): mask for mask in self.present}.values()))

    @cached_property
    def _pairs(self) -> list[int]:
        return [self._count(self._complete)]

    @cached_property
    def _clearance(self) -> NDArray[np.intp]:
        """The distance from each step to the nearest one that a window cannot include."""
        lagged = {id(mask): mask for mask in (self.present[0], *self.present[2:])}
        usable = np.logical_and.reduce([_bridged(mask) for mask in lagged.values()])
        before, after = _neighbours(~usable)
        steps = np.arange(len(usable))
        return np.minimum(steps - before, after - steps)


def choose_max_lag(coverage: Coverage, wanted: int | None, option: str) -> int:
    """``wanted`` or the default, if the record supports it. ``option`` is its name to the user."""
    lag = coverage.default() if wanted is None else int(wanted)
    if lag <= LONGEST_LAG and coverage.fits(lag):
        return lag
    longest = coverage.longest()
    advice = ""
    if coverage.is_broken():
        advice = (
            " No lag reaches across the gaps in the stamps. If you selected a season beforehand, "
            "pass the whole record with season='DJF', say, instead."
        )
    if longest:
        reason = "is past the limit" if longest == LONGEST_LAG else "is too long for this record"
        raise ValueError(
            f"{option}={lag} {reason}: the largest that fits is {option}={longest}.{advice}"
        )
    raise ValueError(
        f"The record is too short: a lag of one step leaves {coverage.rows(1)} rows for "
        f"{coverage.unknowns(1)} unknowns, and {coverage.climate_terms} more go to the mean, the "
        "trend and the cycles. Give a longer record or fewer variables, join independent runs "
        f"with pool=, or pass anomalies=False if the data are anomalies already.{advice}"
    )


def _neighbours(marked: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The nearest marked step at or before each step, and at or after. Just outside if none."""
    steps = np.arange(len(marked))
    before = np.maximum.accumulate(np.where(marked, steps, -1))
    after = np.minimum.accumulate(np.where(marked, steps, len(marked))[::-1])[::-1]
    return before, after


def _bridged(present: Mask) -> Mask:
    """``present``, and the short gaps that will be filled."""
    before, after = _neighbours(present)
    return (before >= 0) & (after < len(present)) & (after - before <= SHORT_GAP + 1)
