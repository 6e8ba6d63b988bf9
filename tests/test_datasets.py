import xarray as xr

from tests import make_pacific
from xcausal import datasets


def test_the_sample_is_small_complete_and_credited():
    sample = datasets.pacific()
    assert make_pacific.TARGET.stat().st_size < 1_000_000
    assert list(sample) == ["soi", "u", "v"]
    assert xr.infer_freq(sample.time) == "MS"
    for series in sample.values():
        assert series.notnull().all()
        assert series.attrs["units"]
        assert "NOAA" in series.attrs["source"]


def test_the_index_and_the_winds_share_their_months():
    sample = datasets.pacific()
    wind = sample.u.sel(lat=0, lon=180)
    by_shift = {shift: float(xr.corr(sample.soi, wind.shift(time=shift))) for shift in range(-6, 7)}
    assert min(by_shift, key=by_shift.get) == 0
    assert by_shift[0] < -0.6


def test_a_change_to_the_sample_does_not_outlive_it():
    datasets.pacific().u[:] = 0
    assert datasets.pacific().u.std() > 1


def test_the_shipped_file_is_made_from_its_sources(shared_data):
    xr.testing.assert_identical(datasets.pacific(), make_pacific.build(shared_data / "sample"))
