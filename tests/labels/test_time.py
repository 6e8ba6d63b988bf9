"""Each form of time axis gives the result of its clean twin, or an error that says what to do."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, dates, pair, stamped, words

MONTHS = dates(240)
DAYS = dates(1500, "D")
HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)


@pytest.mark.parametrize("name", ["TIME", "T", "valid_time", "time_counter", "anything"])
def test_time_is_found_under_any_name_and_in_any_position(analyse, name):
    x, y = pair(lat=[0, 1], lon=[0, 1, 2])
    found = analyse(x.rename(time=name).transpose("lat", name, "lon"), y.T)
    assert_same(found, analyse(x, y))


def test_time_is_found_from_an_auxiliary_coordinate(analyse):
    x, y = pair()
    nemo = y.rename(time="time_counter").drop_vars("time_counter")
    nemo = nemo.assign_coords(time_centered=("time_counter", MONTHS + 14 * DAY))
    assert_same(analyse(x, nemo), analyse(x, y))


def test_an_unknown_time_dimension_must_be_named(analyse):
    x, y = (array.drop_vars("time").rename(time="k") for array in pair(site=[0, 1]))
    with pytest.raises(ValueError, match=r"dim=; the choices are 'k', 'site'"):
        analyse(x, y)
    assert analyse(x, y, dim="k").status.dims == ("site",)


MONTHLY = {
    "middle": MONTHS + 14 * DAY,
    "end": dates(240, "ME"),
    "06:00": MONTHS + 6 * HOUR,
    "730.5 hours": MONTHS[0] + 730.5 * HOUR * np.arange(240),
    "730.5 hours from the middle": MONTHS[0] + 730.5 * HOUR * (np.arange(240) + 0.5),
    "mixed": MONTHS[:100].append(MONTHS[100:] + 14 * DAY),
    "noleap": dates(240, calendar="noleap"),
    "360_day": dates(240, "ME", calendar="360_day"),
    "julian": dates(240, calendar="julian"),
    "all_leap": dates(240, calendar="all_leap"),
    "periods": MONTHS.to_period("M"),
    "time zone": MONTHS.tz_localize("Asia/Tokyo"),
    "text": MONTHS.strftime("%Y-%m"),
    "dates": MONTHS.date,
    "YYYYMM": 100 * MONTHS.year + MONTHS.month,
    "YYYYMMDD": 10000 * MONTHS.year + 100 * MONTHS.month + 15,
    "decimal years": 1980 + np.arange(240) / 12,
    "rounded decimal years": np.round(1980 + np.arange(240) / 12, 2),
    "float32 decimal years": (1980 + (np.arange(240) + 0.5) / 12).astype("f4"),
}


@pytest.mark.parametrize("form", MONTHLY)
def test_months_are_matched_by_period(analyse, form):
    x, y = pair()
    odd_x, odd_y = stamped((x, y), MONTHLY[form])
    clean = analyse(x, y, season="DJF")
    assert_same(analyse(odd_x, odd_y, season="DJF"), clean)
    assert_same(found := analyse(x, odd_y, season="DJF"), clean)
    assert found.time_step == "1 month"


@pytest.mark.parametrize(
    ("values", "attrs"),
    [
        (np.arange(240), {"units": "months since 1980-01-01"}),
        (np.arange(240) + 240.5, {"units": "months since 1960-01-01", "calendar": "360"}),
        (np.arange(240.0) + 12, {"units": "months since jan 1979"}),
        (np.arange(240) / 12, {"units": "years since 1980-1-1"}),
        (30 * np.arange(240) + 15, {"units": "days since 1980-01-01", "calendar": "360_day"}),
    ],
)
def test_undecoded_times_are_read(analyse, values, attrs):
    x, y = pair()
    (raw,) = stamped([y], values, **attrs)
    assert_same(analyse(x, raw, season="JJA"), analyse(x, y, season="JJA"))


def test_months_without_an_origin_lose_their_cycle_but_have_no_seasons(analyse):
    clean = pair()
    counted = stamped(clean, np.arange(240), units="months")
    assert_same(analyse(*counted), analyse(*clean))
    with pytest.raises(ValueError, match="season='DJF' needs dates"):
        analyse(*counted, season="DJF")
    with pytest.raises(ValueError, match="cannot be matched"):
        analyse(clean[0], counted[1])


@pytest.mark.parametrize("start", ["0001-01-01", "1575-01-01", "2255-01-01", "9000-01-01"])
def test_any_year_works(analyse, start):
    clean = pair()
    assert_same(analyse(*stamped(clean, dates(240, start=start, use_cftime=True))), analyse(*clean))


def test_years_pair_in_any_form(analyse):
    x, y = pair(time=dates(80, "YS"))
    for years in (1980 + np.arange(80), 1980.5 + np.arange(80), dates(80, "YE")):
        assert_same(found := analyse(x, *stamped([y], years)), analyse(x, y))
        assert found.time_step == "1 year"


def test_seasonal_means_pair_whether_stamped_at_their_start_or_middle(analyse):
    x, y = pair(time=dates(160, "QS-DEC", "1979-12-01"))
    (middle,) = stamped([y], x.indexes["time"] + 45 * DAY)
    assert_same(analyse(x, middle, season="DJF"), analyse(x, y, season="DJF"))


@pytest.mark.parametrize("steps", [np.arange(240) + 7, 0.01 * np.arange(240), 5 * np.arange(240)])
def test_step_numbers_are_regular_steps(analyse, steps):
    bare = [array.drop_vars("time") for array in pair()]
    assert_same(analyse(*stamped(bare, steps)), analyse(*bare))


def test_ages_run_backward(analyse):
    bare = [array.drop_vars("time") for array in pair()]
    assert_same(analyse(*stamped(bare, 100 * np.arange(240, 0, -1), units="yr BP")), analyse(*bare))


def test_daily_decimal_years_are_days(analyse):
    x, y = pair(time=DAYS)
    decimal = DAYS.year + (DAYS.day_of_year - 0.5) / (365 + DAYS.is_leap_year)
    assert_same(analyse(x, *stamped([y], decimal)), analyse(x, y))


def test_a_series_without_stamps_pairs_by_position_only(analyse):
    x, y = pair()
    assert_same(analyse(x.drop_vars("time"), y), analyse(x, y))
    with pytest.raises(ValueError, match="'x' has no time coordinate, so its 239 steps"):
        analyse(x[1:].drop_vars("time"), y)


@pytest.mark.parametrize(
    ("time", "offset"), [(DAYS, 6 * HOUR), (DAYS, 23 * HOUR), (dates(1500, "6h"), 3 * HOUR)]
)
def test_days_and_hours_are_matched_by_period(analyse, time, offset):
    x, y = pair(time=time)
    assert_same(analyse(x, *stamped([y], time + offset)), analyse(x, y))


def test_stamps_with_rounding_error_are_regular(analyse):
    time = dates(1500, "h")
    wobble = pd.to_timedelta(np.random.default_rng(0).integers(-20, 20, 1500), "s")
    x, y = pair(time=time)
    assert_same(analyse(*stamped([x], time + wobble), y), analyse(x, y))


def test_hours_stay_regular_when_the_clocks_change(analyse):
    x, y = pair(time=dates(1500, "h", "2020-03-01"))
    local = x.indexes["time"].tz_localize("UTC").tz_convert("Europe/Paris")
    assert_same(analyse(x, *stamped([y], local)), analyse(x, y))


def test_days_without_leap_years_pair_by_date(analyse):
    x, y = pair(time=DAYS)
    leap_day = (y.time.dt.month == 2) & (y.time.dt.day == 29)
    clean = analyse(x, y.where(~leap_day))
    assert_same(analyse(x, y.convert_calendar("noleap")), clean)
    assert_same(analyse(x, y[~leap_day]), clean)


def test_days_of_unlike_calendars_are_refused(analyse):
    x, y = pair(time=DAYS)
    with pytest.raises(ValueError, match=r"'y' \(360_day calendar\).*convert_calendar"):
        analyse(x, *stamped([y], dates(1500, "D", calendar="360_day")))


def _each_year(days):
    return pd.DatetimeIndex(
        [pd.Timestamp(y, 1, 1) + d * DAY for y in range(2000, 2012) for d in days]
    )


_YEARS = dates(4383, "D", "2000-01-01")
_NO_LEAP = _YEARS[(_YEARS.month != 2) | (_YEARS.day != 29)]
COMPOSITES = {
    "pentads": (_NO_LEAP[::5], 73, "5 days"),
    "pentads at their end": (_NO_LEAP[4::5], 73, "5 days"),
    "pentads by day of year": (_each_year(range(0, 365, 5)), 73, "5 days"),
    "six pentads a month": (_YEARS[_YEARS.day.isin([1, 6, 11, 16, 21, 26])], 72, "5 days"),
    "dekads": (_YEARS[_YEARS.day.isin([1, 11, 21])], 36, "10 days"),
    "dekads at their end": (_YEARS[_YEARS.day.isin([10, 20]) | _YEARS.is_month_end], 36, "10 days"),
    "8 days": (_each_year(range(0, 365, 8)), 46, "8 days"),
    "16 days": (_each_year(range(0, 365, 16)), 23, "16 days"),
    "52 weeks": (_each_year(range(0, 364, 7)), 52, "7 days"),
}


@pytest.mark.parametrize("form", COMPOSITES)
def test_composites_that_restart_are_regular_steps(analyse, form):
    time, per_year, step = COMPOSITES[form]
    x, y = pair(time=time)
    bare = x.drop_vars("time"), y.drop_vars("time")
    assert_same(analyse(x, y, anomalies=False), analyse(*bare, anomalies=False))
    cycle = 50 * np.cos(2 * np.pi * np.arange(len(time)) / per_year)
    assert_same(found := analyse(x + cycle, y + cycle), analyse(x, y))
    assert found.time_step == step


def test_different_steps_are_refused(analyse):
    with pytest.raises(ValueError, match=r"'x' has steps of 1 day, 'y' has steps of 1 month.*Resa"):
        analyse(pair(time=DAYS)[0], pair()[1])


def test_irregular_sampling_is_refused(analyse):
    days = np.random.default_rng(0).integers(1, 40, 240).cumsum()
    with pytest.raises(ValueError, match=r"irregular.*resample"):
        analyse(*pair(time=MONTHS[0] + days * DAY))


MERGES = {
    "start and middle": (MONTHS, MONTHS + 14 * DAY),
    "start and 16th": (MONTHS, MONTHS + 15.5 * DAY),
    "start and end": (MONTHS, dates(240, "ME")),
    "monthly at 00:00 and 06:00": (MONTHS, MONTHS + 6 * HOUR),
    "daily at 00:00 and 06:00": (DAYS, DAYS + 6 * HOUR),
    "partly overlapping": (MONTHS, dates(240, "ME", "1995-01-01")),
}


def _merged(first, second):
    return xr.merge([pair(time=first)[0], pair(time=second)[1]], join="outer")


@pytest.mark.parametrize("form", MERGES)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_merged_pair_is_refused_at_the_call(analyse, form, lazy, computes):
    merged = _merged(*MERGES[form]).chunk() if lazy else _merged(*MERGES[form])
    with pytest.raises(ValueError, match=r"19\d\d-\d\d-\d\d.*interleaved.*pass them separately"):
        analyse(merged.x, merged.y)
    assert computes.count == 0


def test_a_merged_pair_with_regular_stamps_is_refused_when_its_values_are_read(analyse):
    merged = _merged(DAYS, DAYS + 12 * HOUR)
    with pytest.raises(ValueError, match=r"take turns.*12:00:00"):
        analyse(merged.x, merged.y)
    lazy = analyse(merged.x.chunk(), merged.y)
    with pytest.raises(ValueError, match="take turns"):
        lazy.compute()


def test_truly_twice_monthly_series_work(analyse):
    assert words(analyse(*pair(time=_YEARS[_YEARS.day.isin([1, 16])])).status) == "ok"


def test_different_periods_are_as_if_padded(analyse):
    x, y = pair(400)
    x, y = x[:330], y[60:]
    assert_same(analyse(x, y), analyse(*xr.align(x, y, join="outer")))


def test_x_is_used_beyond_the_period_of_y():
    x, y = pair(400)
    assert xcausal.irf(x, y[100:300], max_lag=10).n_samples == 200
    assert xcausal.irf(x[100:300], y[100:300], max_lag=10).n_samples == 180


def test_periods_must_overlap(analyse):
    x, y = pair()
    with pytest.raises(ValueError, match=r"do not overlap.*1988-04-01.*1988-05-01"):
        analyse(x[:100], y[100:])


def test_missing_steps_and_stamps_are_gaps(analyse):
    x, y = pair(400)
    kept = np.ones(400, bool)
    kept[[17, 90, 91, *range(200, 215)]] = False
    clean = analyse(x.where(kept), y.where(kept))
    assert_same(analyse(x[kept], y[kept]), clean)
    assert_same(analyse(*stamped((x, y), x.indexes["time"].where(kept))), clean)
    assert_same(analyse(x, y[kept]), analyse(x, y.where(kept)))


def test_time_is_sorted(analyse):
    x, y = pair()
    shuffled = np.random.default_rng(0).permutation(240)
    assert_same(analyse(x[::-1], y[shuffled]), analyse(x, y))
    assert_same(analyse(x[shuffled], y[shuffled]), analyse(x, y))


def test_a_repeated_stamp_is_named(analyse):
    x, y = pair()
    with pytest.raises(ValueError, match=r"1988-04-01 is repeated in 'y'.*drop_duplicates\('time'"):
        analyse(x, xr.concat([y[:100], y[99:]], "time"))


def test_a_stray_stamp_is_refused(analyse):
    time = dates(500, "h").insert(0, pd.Timestamp("1900-01-01"))
    with pytest.raises(ValueError, match="stray stamp"):
        analyse(*pair(time=time))


def test_pandas_series_work(tmp_path):
    x, y = pair()
    pd.DataFrame({"x": x, "y": y}, MONTHS.rename("Date")).to_csv(tmp_path / "indices.csv")
    for parse in (True, False):
        table = pd.read_csv(tmp_path / "indices.csv", index_col=0, parse_dates=parse)
        assert_same(xcausal.irf(table.x.to_xarray(), table.y.to_xarray()), xcausal.irf(x, y))
    plain = xcausal.irf(pd.Series(x).to_xarray(), pd.Series(y).to_xarray())
    assert words(plain.classification) == "potentially_causal"
    with pytest.raises(TypeError, match="to_xarray"):
        xcausal.irf(table.x, table.y)
