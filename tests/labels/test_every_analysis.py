"""The other analyses share the handling of input that is tested in depth on irf and response."""

from functools import partial

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, dates, pair, stamped

OTHERS = {
    "granger": xcausal.granger,
    "dynamics": xcausal.dynamics,
    "over": partial(xcausal.response, over="lat"),
    "regions": partial(xcausal.response, regions=xr.DataArray([1, 1, 2], {"lat": [-5, 0, 5]})),
    "field_response": partial(xcausal.field_response, modes=2),
}
GRID = {"lat": [-5, 0, 5], "lon": [0, 5]}


@pytest.fixture(params=OTHERS)
def other(request):
    return lambda x, y, **options: OTHERS[request.param]({"x": x, "y": y}, **options)


@pytest.mark.parametrize("options", [{"pool": "member"}, {"pool": "member", "season": "DJF"}])
def test_many_faults_at_once_give_the_clean_result(other, options, random_chunks, computes):
    x, y = pair(300, member=range(2), **GRID)
    rng, kept = np.random.default_rng(0), np.arange(300) % 41 != 7
    y = (100 * y).round()
    climate = 5 * x.time.dt.month + xr.DataArray(np.arange(300.0), dims="time") * x.member
    awkward_x = (x + climate).where(x.time != x.time[50], np.inf)[::-1]
    (awkward_y,) = stamped([y.astype(">i2")], dates(300, "ME", calendar="360_day"))
    found = other(awkward_x.T, random_chunks(awkward_y[kept].rename(time="T"), rng), **options)
    assert computes.count == 0
    clean = other(x.where(x.time != x.time[50]), y.where(kept[:, None, None, None]), **options)
    assert_same(found.compute(), clean, 1e-6)


def test_faults_in_the_stamps_are_refused(other):
    x, y = pair(**GRID)
    merged = xr.merge([x, *stamped([y], dates(240, "ME"))], join="outer")
    days = dates(240, "D")
    halves = xr.merge([*stamped([x], days), *stamped([y], days.shift(12, "h"))], join="outer")
    for series, message in [
        ((merged.x, merged.y), "interleaved"),
        ((halves.x, halves.y), "interleaved"),
        ((x, y[[0, 0, *range(1, 240)]]), "repeated"),
        ((x[:100], y[100:]), "do not overlap"),
        ((x, *stamped([y], dates(240), bounds="time_bnds")), "Dataset accessor"),
    ]:
        with pytest.raises(ValueError, match=message):
            other(*series)


@pytest.mark.filterwarnings("error")
def test_results_round_trip(other, tmp_path):
    result = other(*pair(**GRID))
    result.to_netcdf(tmp_path / "result.nc")
    result.to_zarr(tmp_path / "result.zarr", consolidated=False)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), result)
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "result.zarr", consolidated=False), result)
