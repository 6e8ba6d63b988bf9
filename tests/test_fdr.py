import numpy as np
import pytest
import xarray as xr
from scipy.stats import false_discovery_control

import xcausal
from tests.labels.samples import assert_same, pair, words


@pytest.fixture(scope="module")
def dataset():
    """Links from absent to plain along longitude, and one empty cell."""
    x, y = pair(linked=False, lat=range(10), lon=range(20))
    y = y + x.shift(time=1) * np.maximum(x.lon - 12, 0) / 20
    y[:, 0, 0] = np.nan
    return xr.Dataset({"x": x, "y": y})


def survivors(p_value, q):
    valid = ~np.isnan(p_value)
    kept = np.zeros(p_value.shape, bool)
    kept[valid] = false_discovery_control(p_value[valid]) <= q
    return kept


def test_classes_are_withdrawn_as_scipy_would(dataset):
    before = dataset.causal.irf("x", "y", bootstrap=20)
    after = before.causal.fdr(0.05)
    kept = survivors(before.p_value.values, 0.05)
    withdrawn = ~kept & (before.p_value.values <= 0.05)
    assert kept.any()
    assert withdrawn.any()
    np.testing.assert_array_equal(after.p_value <= after.fdr_threshold, kept)
    assert set(after.classification.causal.decode().values[withdrawn]) == {"noncausal"}
    assert not after.direction.values[withdrawn].any()
    assert np.isnan(after[["delay", "delay_upper"]].to_array().values[:, withdrawn]).all()
    others = xr.DataArray(~withdrawn, dims=("lat", "lon"))
    xr.testing.assert_equal(after[list(before)].where(others), before.where(others))
    for name in before:
        assert after[name].dtype == before[name].dtype
        assert after[name].long_name == before[name].long_name
    assert after.fdr_q == 0.05
    assert "fdr_q" not in before.attrs


def test_links_are_those_of_an_analysis_at_the_threshold(dataset):
    before = dataset.causal.response()
    after = before.causal.fdr(0.05)
    linked = after.link.causal.decode().isin(["direct", "indirect", "synchronous"])
    np.testing.assert_array_equal(linked, survivors(before.link_p_value.values, 0.05))
    assert (after.link != before.link).any()
    assert_same(after[list(before)], dataset.causal.response(alpha=float(after.fdr_threshold)))


def test_granger_pairs_survive_as_scipy_says(dataset):
    before = dataset.causal.granger()
    kept = survivors(before.p_value.values, 0.05)
    assert 0 < kept.sum() < (before.p_value <= 0.05).sum()
    np.testing.assert_array_equal(before.causal.fdr(0.05).significant, kept)


def test_each_family_has_its_own_threshold(dataset):
    result = dataset.causal.irf("x", "y")
    by_longitude = result.causal.fdr(0.05, dim="lat")
    assert by_longitude.fdr_threshold.dims == ("lon",)
    for lon in (0, 15, 19):
        assert_same(by_longitude.sel(lon=lon), result.sel(lon=lon).causal.fdr(0.05))


def test_nothing_is_found_that_the_analysis_did_not_find(dataset):
    result = dataset.causal.irf("x", "y", alpha=0.001)
    generous = result.causal.fdr(0.5)
    assert generous.fdr_threshold == 0.001
    assert_same(generous[list(result)], result)


def test_maps_of_noise_are_mostly_left_empty():
    x, y = pair(linked=False, map=range(30), cell=range(100))
    found = xcausal.irf(x, y).causal.fdr(0.05, dim="cell").classification.causal.decode()
    assert (found != "noncausal").any("cell").sum() <= 4


def test_masked_cells_are_no_tests(dataset):
    result = dataset.causal.response()
    masked = result.where(result.lon > 9).causal.fdr()
    assert_same(masked.isel(lon=slice(10, None)), result.isel(lon=slice(10, None)).causal.fdr())
    assert masked.link.isel(lon=0).isnull().all()


def test_a_single_pair_is_a_family_of_one():
    assert words(xcausal.irf(*pair()).causal.fdr().classification) == "potentially_causal"


@pytest.mark.parametrize("dim", [None, "lon"])
def test_a_lazy_result_stays_lazy(dataset, computes, dim):
    def both(data):
        return data.causal.irf("x", "y").causal.fdr(dim=dim), data.causal.response().causal.fdr()

    lazy = both(dataset.chunk(lat=4, lon=7))
    assert computes.count == 0
    for found, expected in zip(lazy, both(dataset), strict=True):
        assert_same(found.compute(), expected)


def test_refusals(dataset):
    result = dataset.causal.response()
    for bad, options, message in [
        (result, {"q": 5}, "q=5 is not valid"),
        (result, {"dim": "lag"}, "dim='lag'.*'effect', 'cause', 'lat', 'lon'"),
        (dataset, {}, "applies to a result of 'irf'"),
        (result[["link"]], {}, "needs 'link_p_value', 'p_value'"),
        (result.sel(lag=[1, 2]), {}, "needs all the lags"),
        (result.causal.fdr(), {}, "original result"),
    ]:
        with pytest.raises(ValueError, match=message):
            bad.causal.fdr(**options)
