"""Results describe themselves, and survive being saved."""

import cf_xarray  # noqa: F401
import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import pair, words
from xcausal.labels.units import ratio


@pytest.fixture
def packed(tmp_path):
    """Pressure and temperature at stations, read from int16."""
    x, y = pair(site=["Apia", "Nadi"])
    y[:, 1] = np.nan
    dataset = xr.Dataset(
        {"x": (1e5 + 100 * x).assign_attrs(units="Pa"), "y": y.assign_attrs(units="K", code=167)},
        {"lat": ("site", [-13.8, -17.8], {"units": "degrees_north", "bounds": "lat_bnds"})},
    )
    packing = {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -32767}
    encoding = {"x": packing | {"add_offset": 1e5}, "y": packing, "lat": packing}
    dataset.to_netcdf(tmp_path / "packed.nc", encoding=encoding)
    return xr.load_dataset(tmp_path / "packed.nc")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("options", [{}, {"season": ["DJF", "JJA"]}, {"pool": "site"}])
def test_results_round_trip(analyse, packed, tmp_path, lazy, options):
    source = packed.chunk(site=1, time=100) if lazy else packed
    result = analyse(source.x, source.y, **options).causal.fdr()
    assert not any(variable.encoding for variable in result.variables.values())
    result.to_netcdf(tmp_path / "result.nc")
    result.to_zarr(tmp_path / "result.zarr", consolidated=False)
    for saved in (
        xr.load_dataset(tmp_path / "result.nc"),
        xr.open_zarr(tmp_path / "result.zarr", consolidated=False).load(),
    ):
        xr.testing.assert_identical(saved, result.compute())
        assert {n: v.dtype for n, v in saved.items()} == {n: v.dtype for n, v in result.items()}
        assert words(saved.status) == words(result.status)


def test_attributes_follow_cf(analyse, packed):
    result = analyse(packed.x, packed.y)
    assert (result.status.cf == "no_data").values.tolist() == [False, True]
    assert result.cf["latitude"].attrs == {"units": "degrees_north"}
    names = [variable.long_name for variable in result.values()]
    assert len(set(names)) == len(names)
    for variable in result.values():
        assert "code" not in variable.attrs
        assert "units" in variable.attrs or "effect_units" in variable.coords
        if variable.cf.is_flag_variable:
            assert variable.dtype == variable.flag_values.dtype == np.int8
    assert result.xcausal_version == xcausal.__version__
    assert result.lag.dtype.kind == "i"


def test_units_of_an_impulse_response(packed):
    result = packed.causal.irf("x", "y", bootstrap=20)
    expected = {"irf": "K Pa-1", "gain_upper": "K Pa-1", "intercept": "K", "smoothing": "Pa2"}
    expected |= {"roughness": "(K Pa-1)2", "delay": "1"}
    assert {name: result[name].units for name in expected} == expected


def test_units_of_a_response(packed):
    mixed = packed.causal.response().response.sel(effect="y", cause="x")
    assert "units" not in mixed.attrs
    assert (mixed.effect_units, mixed.cause_units) == ("K", "Pa")
    assert packed.causal.response(standardize=True).response.units == "1"
    assert packed.causal.response("y").response.units == "1"


@pytest.mark.parametrize(
    ("above", "below", "expected"),
    [
        ("K", "K", "1"),
        ("K", "1", "K"),
        ("1", "hPa", "hPa-1"),
        ("mm/day", "m s-1", "(mm/day) (m s-1)-1"),
    ],
)
def test_ratios_of_units(above, below, expected):
    assert ratio(above, below) == expected


def test_the_input_is_left_as_it_was(analyse, packed):
    before = packed.copy(deep=True)
    analyse(packed.x, packed.y)
    xr.testing.assert_identical(packed, before)
    assert packed.lat.encoding == before.lat.encoding


def test_decode_is_lazy_and_allows_for_masks(packed, computes):
    status = packed.chunk().causal.response().status
    decoded = status.where(status.site == "Nadi").causal.decode()
    assert computes.count == 0
    assert decoded.values.tolist() == ["", "no_data"]
    with pytest.raises(ValueError, match="'x' has no flag_values"):
        packed.x.causal.decode()
