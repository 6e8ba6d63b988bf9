import cftime
import numpy as np
import pytest

from xcausal.labels.calendars import YEAR_LENGTH, day_of, month_of, year_of


@pytest.mark.parametrize("calendar", YEAR_LENGTH)
def test_days_are_counted_as_cftime_counts_them(calendar):
    rng = np.random.default_rng(0)
    elapsed = np.r_[rng.integers(0, 3_000_000, 500), 577_700:577_800]  # The latter span 1582.
    stamps = cftime.num2date(elapsed, "days since 0001-01-01", calendar)
    months = np.array([12 * stamp.year + stamp.month - 1 for stamp in stamps])
    days = day_of(months, np.array([stamp.day - 1.0 for stamp in stamps]), calendar)
    assert np.ptp(days - elapsed) == 0
    np.testing.assert_array_equal(month_of(days, calendar)[0], months)
    reformed = (calendar == "standard") & (months // 12 == 1582)
    day_of_year = np.array([stamp.dayofyr for stamp in stamps])
    np.testing.assert_array_equal(year_of(days, calendar)[1][~reformed] + 1, day_of_year[~reformed])
