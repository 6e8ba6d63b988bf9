"""Series whose stamps differed, merged into one Dataset and so interleaved with NaN.

Most such axes are irregular, and are refused as that. The rest pass for an axis of half the step.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ADVICE = (
    "If series with different stamps were merged into one Dataset, they are now interleaved with "
    "NaN: pass them separately, as in xcausal.irf(x, y) or xcausal.response({'x': x, 'y': y}), "
    "and they are matched by period."
)
#: Fewer values than this could take turns by chance.
_LEAST_VALUES = 10


@dataclass(frozen=True, eq=False)
class TurnCheck:
    """Raises for blocks of series that take turns on their shared stamps, as at 00:00 and 12:00."""

    names: tuple[str, ...]
    #: The step of each stamp.
    slots: NDArray[np.intp]
    #: The positions of two stamps one step apart, and how they read.
    neighbours: tuple[int, int]
    shown: str
    #: The series that have no cells. In a map, one cell with a longer step must not stop the rest.
    indices: Collection[str] = ()

    def __call__(self, blocks: Sequence[NDArray]) -> None:
        turns = [(name, self._turns(block)) for name, block in zip(self.names, blocks, strict=True)]
        sparse = [(name, steps) for name, steps in turns if steps is not None]
        for (one, ours), (other, theirs) in combinations(sparse, 2):
            if not np.isin(ours, theirs).any():
                raise ValueError(
                    f"{one!r} and {other!r} never have values at the same stamp: they take turns "
                    f"on stamps such as {self.shown}. {ADVICE}"
                )
        for name, steps in sparse:
            if name in self.indices:
                raise ValueError(
                    f"{name!r} has a value only every {np.diff(steps).min()} steps, as when series "
                    "with different time steps are merged into one Dataset. Resample all of them "
                    "to the longer step, as in .resample(time='QS').mean() for quarters."
                )

    def _turns(self, block: NDArray) -> NDArray[np.intp] | None:
        """The steps with data, if they come at a regular stride of more than one."""
        first, second = self.neighbours
        if block.dtype.kind != "f" or np.isfinite(block[..., [first, second]]).all(-1).any():
            return None
        filled = ~np.isnan(block).all(axis=tuple(range(block.ndim - 1)))
        steps = np.sort(self.slots[filled & (self.slots >= 0)])
        if len(steps) < _LEAST_VALUES:
            return None
        strides = np.diff(steps)
        return steps if strides.min() > 1 and np.mean(strides == strides.min()) > 0.7 else None


def turn_check(
    names: Sequence[str],
    slots: Sequence[NDArray[np.intp]],
    labels: pd.Index,
    indices: Collection[str] = (),
) -> TurnCheck | None:
    """The check for several series that have the same stamps."""
    if len(names) < 2 or any(own is not slots[0] for own in slots):
        return None
    adjacent = np.flatnonzero(abs(np.diff(slots[0])) == 1)
    if not adjacent.size:
        return None
    first = int(adjacent[len(adjacent) // 2])
    shown = f"{labels[first]} and {labels[first + 1]}"
    return TurnCheck(tuple(names), slots[0], (first, first + 1), shown, indices)
