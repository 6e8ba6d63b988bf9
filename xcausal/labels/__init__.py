"""From labelled arrays to a record that kernels can read, and from their output to a Dataset.

Every analysis takes the same steps::

    common = Common(max_lag=max_lag, ...)               # check the shared options
    series = choose_state(data, variables, common.dim)  # name the series
    record = align(series, common)                      # match them in time and space
    return analyse(record, kernel, TABLE, ...)          # run the kernel and label what it returns
"""

from xcausal.labels.options import Common, Detrend, Dims, Season
from xcausal.labels.record import Record, align
from xcausal.labels.results import (
    N_SAMPLES,
    PAIR,
    STATUS,
    Quantity,
    analyse,
    label,
    lag_axis,
    pair_axes,
)
from xcausal.labels.state import Data, choose_state, pick

__all__ = [
    "N_SAMPLES",
    "PAIR",
    "STATUS",
    "Common",
    "Data",
    "Detrend",
    "Dims",
    "Quantity",
    "Record",
    "Season",
    "align",
    "analyse",
    "choose_state",
    "label",
    "lag_axis",
    "pair_axes",
    "pick",
]
