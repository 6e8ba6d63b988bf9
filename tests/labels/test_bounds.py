"""Means stamped at the end of their interval."""

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, dates, pair


def with_bounds(y, edges, stamps):
    bounds = ("time", "nbnd"), np.stack([edges[:-1], edges[1:]], axis=1)
    time = "time", stamps, {"bounds": "time_bnds"}
    return xr.Dataset({"y": ("time", y.values), "time_bnds": bounds}, {"time": time})


@pytest.fixture
def model():
    """An index, its partner, and the partner as CESM would write it."""
    x, y = pair()
    edges = dates(241, calendar="noleap")
    return x, y, with_bounds(y, edges, edges[1:])


@pytest.mark.parametrize("freq", ["MS", "YS", "D", "6h", "7D"])
@pytest.mark.parametrize("stamps", [slice(1, None), slice(-1)], ids=["end", "start"])
def test_the_bounds_decide(freq, stamps):
    edges = dates(241, freq)
    x, y = pair(time=edges[:-1])
    assert_same(with_bounds(y, edges, edges[stamps]).causal.irf(x, "y"), xcausal.irf(x, y))


@pytest.mark.parametrize("options", [{}, {"decode_coords": "all"}, {"chunks": {"time": 12}}])
def test_bounds_are_read_from_a_file(model, tmp_path, options):
    x, y, dataset = model
    dataset.time.encoding["units"] = "days since 1980-01-01"
    dataset.to_netcdf(tmp_path / "model.nc")
    with xr.open_dataset(tmp_path / "model.nc", **options) as opened:
        assert_same(opened.causal.irf(x, "y"), xcausal.irf(x, y))
        # Cuts of one file share its convention, whatever that is.
        cut = xcausal.irf(opened.y[12:], opened.y.shift(time=1) + x.values)
        assert_same(cut, xcausal.irf(y[12:], y.shift(time=1) + x))


def test_the_bounds_decide_the_season(model):
    _, y, dataset = model
    assert_same(dataset.causal.response(season="DJF"), y.causal.response(season="DJF"))


def test_lost_bounds_are_refused_only_where_they_matter(model, analyse):
    x, y, dataset = model
    with pytest.raises(ValueError, match="Dataset accessor"):
        analyse(x, dataset.y)
    twin = dataset.y.copy(data=x.values).rename("x")
    assert_same(analyse(twin, dataset.y), analyse(x, y))
    with pytest.raises(ValueError, match="Dataset accessor"):
        analyse(twin, dataset.y, season="DJF")


def test_an_index_made_from_the_dataset_shares_its_convention(model):
    x, y, dataset = model
    index = dataset.y.copy(data=x.values).rename("x")
    assert_same(dataset.causal.irf(index, "y", season="JJA"), xcausal.irf(x, y, season="JJA"))


def test_an_index_with_borrowed_stamps_is_refused(model):
    x, _, dataset = model
    with pytest.raises(ValueError, match="same stamps and no bounds"):
        dataset.causal.irf(x.assign_coords(time=dataset.time.values), "y")


def test_lazy_bounds_are_read_only_if_the_stamps_leave_doubt(model, computes):
    x, y, closing = model
    closing.chunk(time=12).causal.response()
    edges = dates(241)
    middle = with_bounds(y, edges, edges[:-1] + (edges[1:] - edges[:-1]) / 2)
    middle.chunk(time=12).causal.irf(x, "y", season="DJF")
    assert computes.count == 0
