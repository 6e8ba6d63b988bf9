"""What the kernels know about time: a regular axis, and where each input falls on it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

#: The longest gap, in steps, that is filled in a lagged series.
SHORT_GAP = 3


@dataclass(frozen=True, eq=False)
class Timeline:
    """A regular axis of ``steps`` steps, repeated for each of ``runs`` pooled runs."""

    steps: int
    runs: int
    max_lag: int
    #: For each input, the step on which each of its stamps falls, or -1 to leave the stamp out.
    slots: tuple[NDArray[np.intp], ...]
    #: (season, step): the steps that each estimate is about. One row of True without ``season``.
    seasons: NDArray[np.bool_]
    anomalies: bool = True
    detrend: int | Literal["auto", "ensemble_mean"] = "auto"
    #: None where the axis tells no calendar. Exactly 12 for months, 4 for seasons, 1 for years.
    steps_per_year: float | None = None
    #: (step,): the share of its year that has passed at each step, in [0, 1).
    year_phase: NDArray[np.float64] | None = None
    #: (step,): the share of its day that has passed at each step. None unless sub-daily.
    day_phase: NDArray[np.float64] | None = None


def stamps_in_order(slots: NDArray[np.intp]) -> NDArray[np.intp]:
    """The numbers of the stamps that fall on the axis, from its first step to its last."""
    return np.argsort(slots, kind="stable")[np.count_nonzero(slots < 0) :]
