"""The default and the limit of max_lag follow the rows that can be fitted."""

import re

import numpy as np
import pytest

import xcausal
from tests.labels.samples import assert_same, dates, pair, words


@pytest.mark.parametrize(
    ("steps", "options", "lags"), [(600, {}, 20), (54, {}, 5), (360, {"season": "DJF"}, 9)]
)
def test_the_default_is_a_tenth_of_the_rows_up_to_twenty(analyse, steps, options, lags):
    result = analyse(*pair(steps), **options)
    assert result.max_lag == result.lag.max() == lags
    assert words(result.status) == "ok"


def test_the_default_fits_in_a_run(analyse):
    result = analyse(*pair(24, member=range(100)), pool="member")
    assert 6 <= result.max_lag <= 12
    assert words(result.status) == "ok"


@pytest.mark.parametrize("anomalies", [True, False])
@pytest.mark.parametrize(
    ("series", "options"),
    [
        (pair(54), {}),
        (pair(240), {}),
        (pair(240), {"season": "JJA"}),
        (pair(time=dates(400, "D")), {}),
        (pair(24, member=range(30)), {"pool": "member"}),
    ],
)
def test_too_long_a_lag_is_refused_with_one_that_works(analyse, series, options, anomalies):
    options = options | {"anomalies": anomalies}
    with pytest.raises(ValueError, match="max_lag=900 is too long") as refusal:
        analyse(*series, max_lag=900, **options)
    longest = int(re.search(r"fits is max_lag=(\d+)", str(refusal.value))[1])
    assert words(analyse(*series, max_lag=longest, **options).status) == "ok"
    with pytest.raises(ValueError, match=f"fits is max_lag={longest}"):
        analyse(*series, max_lag=longest + 1, **options)


def test_a_lag_past_the_limit_is_refused(analyse):
    with pytest.raises(ValueError, match=r"past the limit.*max_lag=1000"):
        analyse(*pair(time=np.arange(20_000)), max_lag=10**12)


def test_a_handful_of_steps_is_refused(analyse):
    with pytest.raises(ValueError, match="too short"):
        analyse(*pair(6))


@pytest.mark.parametrize(("time", "too_long"), [(dates(720), 3), (dates(4000, "D"), 100)])
def test_no_lag_joins_winters_that_were_selected_beforehand(analyse, time, too_long):
    x, y = (array[2:-100] for array in pair(time=time))
    winter = x.time.dt.season == "DJF"
    found = analyse(x[winter], y[winter])
    assert words(found.status) == "ok"
    masked = analyse(x.where(winter), y.where(winter), max_lag=found.max_lag)
    assert_same(found, masked, 1e-4)  # A quarter of the year barely determines the harmonics.
    with pytest.raises(ValueError, match="season='DJF'"):
        analyse(x[winter], y[winter], max_lag=too_long)


def test_winters_of_y_against_the_whole_of_x_are_fitted():
    x, y = pair(720)
    result = xcausal.irf(x, y[y.time.dt.season == "DJF"])
    assert words(result.status) == "ok"
    assert words(result.classification) == "potentially_causal"
