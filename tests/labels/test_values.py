"""Awkward values give the result of their clean twin, or a status."""

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, dates, pair, words

pytestmark = pytest.mark.filterwarnings("error")
CYCLE = np.tile(np.random.default_rng(0).normal(size=12), 20)


@pytest.mark.parametrize(
    ("values", "status"),
    [
        (np.nan, "no_data"),
        (9.969209968386869e36, "no_data"),
        (0, "constant"),
        (-1.8, "constant"),
        (280 + 10 * CYCLE, "constant"),
        (np.where(np.arange(240) % 50 == 0, CYCLE, np.nan), "too_short"),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_bad_cell_gets_a_status_and_leaves_the_others_alone(analyse, values, status, dtype):
    x, y = pair(cell=range(3))
    y = y.astype(dtype)
    clean = analyse(x, y)
    y[:, 1] = values
    for found in (analyse(x, y), analyse(x, y.chunk(cell=1)).compute()):
        assert words(found.status) == ["ok", status, "ok"]
        assert found.p_value.isel(cell=1).isnull().all()
        assert_same(found.isel(cell=[0, 2]), clean.isel(cell=[0, 2]))


@pytest.mark.parametrize("marker", [np.inf, -np.inf, 9.969209968386869e36])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_impossible_values_are_missing(analyse, marker, dtype):
    x, y = (array.astype(dtype) for array in pair())
    kept = np.arange(240) % 37 != 5
    assert_same(analyse(x.where(kept, marker), y), analyse(x.where(kept), y))


def test_valid_samples_are_used_and_counted():
    x, y = pair(480, cell=range(3))
    y[100:124, 1] = np.nan
    y[[50, 300], 2] = x[[70, 200], 2] = np.nan
    # A short gap in x is filled, so only the missing values of y cost rows.
    assert xcausal.irf(x, y, max_lag=5).n_samples.values.tolist() == [470, 446, 468]
    assert xcausal.response({"x": x, "y": y}).n_samples.values.tolist() == [479, 454, 471]


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"), [(100, 101325, "f4"), (1e-6, 1e-5, "f4"), (1e-3, 1e6, "f8")]
)
def test_extreme_magnitudes_are_as_the_rescaled_series(scale, offset, dtype):
    x, y = pair()
    stored = (offset + scale * y).astype(dtype)
    back = (stored.astype(float) - offset) / scale
    assert_same(
        xcausal.response({"x": x, "y": stored}, standardize=True),
        xcausal.response({"x": x, "y": back}, standardize=True),
    )
    found, clean = xcausal.irf(x, stored), xcausal.irf(x, back)
    np.testing.assert_allclose(found.irf / scale, clean.irf, atol=1e-6)
    assert words(found.classification) == words(clean.classification) == "potentially_causal"


@pytest.mark.parametrize("dtype", ["i2", "i8", "u1", ">f8", ">i4", ">f4", "f2"])
def test_any_real_type_is_as_floats(analyse, dtype):
    x, y = pair(cell=range(2))
    whole = (10 * y + 100).round()
    assert_same(analyse(x, whole.astype(dtype)), analyse(x, whole))


@pytest.mark.parametrize("chunks", [None, {}])
def test_a_file_opened_without_decoding_is_as_if_decoded(analyse, tmp_path, chunks, computes):
    x, y = pair(cell=range(2))
    packing = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -32767}
    dataset = xr.Dataset({"x": x, "y": y.where(y < 3)})
    dataset.to_netcdf(tmp_path / "packed.nc", encoding={"y": packing})
    with xr.open_dataset(tmp_path / "packed.nc", decode_cf=False, chunks=chunks) as raw:
        found = analyse(raw.x, raw.y)
        assert computes.count == 0
        assert_same(found.compute(), analyse(*xr.load_dataset(tmp_path / "packed.nc").values()))


def test_precision_follows_the_input(analyse):
    x, y = pair()
    single = analyse(x.astype("f4"), y.astype("f4"))
    assert {str(v.dtype) for v in single.values()} == {"float32", "int32", "int8"}
    assert_same(single, analyse(x.astype("f4").astype(float), y.astype("f4")), 1e-6)
    assert analyse(x, y.astype("f4")).p_value.dtype == float


@pytest.mark.parametrize("dtype", [complex, str, "M8[s]"])
def test_other_types_are_refused(analyse, dtype):
    x, y = pair()
    with pytest.raises(TypeError, match=r"'y' holds .* not real numbers"):
        analyse(x, y.astype(int).astype(dtype))


def test_identical_variables_are_singular():
    x, y = pair()
    assert words(xcausal.response({"x": x, "y": y, "again": 2 * x}).status) == "singular"
    assert words(xcausal.irf(x, y, controls=x).status) == "singular"


def test_more_variables_than_samples_are_refused():
    x, _ = pair(40, k=range(50))
    with pytest.raises(ValueError, match="39 rows for 50 unknowns"):
        x.to_dataset("k").causal.response()


@pytest.mark.parametrize("gaps", [False, True])
def test_any_annual_cycle_and_linear_trend_leave_monthly_results_unchanged(analyse, gaps):
    x, y = pair()
    if gaps:
        x, y = x.where(np.arange(240) % 29 > 0), y.where(abs(np.arange(240) - 100) > 8)
    climate = 30 * CYCLE + 0.3 * np.arange(240)
    assert_same(analyse(x + climate, y - 2 * climate[::-1]), analyse(x, y))


def _shared_climates(time):
    clock = xr.DataArray(time, dims="time").dt
    year = 2 * np.pi * (clock.dayofyear - 1 + clock.hour / 24) / clock.days_in_year
    along = np.linspace(0, 1, len(time))
    sunshine = np.maximum(np.sin(2 * np.pi * (clock.hour - 6) / 24), 0)
    return (10 * np.cos(year) + 3 * np.sin(2 * year) + 20 * sunshine + 10 * along**2).values


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "julian"])
@pytest.mark.parametrize(("freq", "steps"), [("MS", 360), ("D", 730), ("6h", 1500), ("h", 3000)])
def test_a_shared_cycle_and_trend_are_no_link(calendar, freq, steps):
    time = dates(steps, freq, calendar=calendar)
    climate = _shared_climates(time)[:, None]
    x, y = (a + climate for a in pair(time=time, linked=False, cell=range(40)))
    kept = np.random.default_rng(0).random(steps) > 0.02
    x, y = x[kept], y[kept]
    assert np.mean(np.array(words(xcausal.irf(x, y).classification)) == "noncausal") > 0.8
    links = xcausal.response({"x": x, "y": y}).link.sel(cause="x", effect="y")
    assert np.mean(np.array(words(links)) == "none") > 0.8
    raw = xcausal.response({"x": x, "y": y}, anomalies=False).link.sel(cause="x", effect="y")
    assert "none" not in words(raw)
