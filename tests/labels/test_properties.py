"""What must hold for any input, tried on seeded random maps with gaps and bad cells."""

import numpy as np
import pytest
import xarray as xr

import xcausal
from tests.labels.samples import assert_same, pair, words

MIRROR = {"potentially_causal": "potentially_anticausal"}
MIRROR |= {after: before for before, after in MIRROR.items()}


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def maps(rng):
    """Two fields with links of every kind and strength."""
    steps = int(rng.integers(150, 400))
    a, b = pair(steps, seed=rng.integers(1000), linked=False, lat=range(4), lon=range(5))

    def echo(source):
        weights = rng.normal(size=(4, 5)) * (rng.random((4, 5)) < 0.5)
        return weights * source.roll(time=int(rng.integers(4)))

    x, y = (a + echo(b)).rename("x"), (b + echo(a)).rename("y")
    x, y = (array.where(rng.random(array.shape) > 0.03 * rng.integers(2)) for array in (x, y))
    x[:, 0, 0], y[:, 1, 1], y[:30, 2], x[70:85, :, 3] = np.nan, 1.0, np.nan, np.nan
    return x, y


def test_chunks_do_not_matter(analyse, maps, rng, random_chunks):
    x, y = maps
    expected = analyse(x, y)
    assert_same(analyse(random_chunks(x, rng), random_chunks(y.T, rng)).compute(), expected)
    index = x[:, 3, 0].drop_vars(["lat", "lon"])
    assert_same(analyse(index, random_chunks(y, rng)).compute(), analyse(index, y))


@pytest.mark.parametrize(
    ("x_chunks", "y_chunks"), [({"time": 1}, {"time": 1}), ({"time": 7}, {"lat": 1}), ({}, None)]
)
def test_extreme_chunks_do_not_matter(analyse, x_chunks, y_chunks):
    x, y = pair(60, lat=range(3))
    found = analyse(x.chunk(x_chunks), y if y_chunks is None else y.chunk(y_chunks))
    assert all(variable.chunks is not None for variable in found.values())
    assert_same(found.compute(), analyse(x, y))


def test_resampled_bounds_do_not_depend_on_chunks(maps, rng, random_chunks):
    x, y = (array[:, 2:, :2] for array in maps)
    found = xcausal.irf(random_chunks(x, rng), y, bootstrap=20, seed=3).compute()
    assert_same(found, xcausal.irf(x, y, bootstrap=20, seed=3))


def test_a_cell_alone_is_as_in_the_map(analyse, maps):
    x, y = maps
    whole = analyse(x, y)
    for cell in np.ndindex(4, 5):
        where = dict(zip(("lat", "lon"), cell, strict=True))
        assert_same(analyse(x.isel(where), y.isel(where)), whole.isel(where))


def test_offsets_do_not_matter(analyse, maps, rng):
    x, y = maps
    assert_same(analyse(x + 1e3 * rng.normal(size=(4, 5)), y - 273.15), analyse(x, y), 1e-6)


def test_an_impulse_response_scales_with_its_units(maps, rng):
    x, y = maps
    a, b = 10 ** rng.uniform(-8, 8, 2)
    found = xcausal.irf(a * x, b * y)
    factors = dict.fromkeys(["irf", "gain", "gain_forward", "gain_backward"], b / a)
    factors |= {"intercept": b, "roughness": (b / a) ** 2, "smoothing": a**2}
    found = found.assign({name: found[name] / factor for name, factor in factors.items()})
    assert_same(found, xcausal.irf(x, y), 1e-6)


def test_a_response_scales_with_its_units(maps, rng):
    x, y = maps
    a, b = 10 ** rng.uniform(-8, 8, 2)
    found = xcausal.response({"x": a * x, "y": b * y})
    ratio = xr.DataArray([[1, a / b], [b / a, 1]], dims=("effect", "cause"))
    scaled = ("response", "standard_error", "degree", "degree_sum")
    found = found.assign({name: found[name] / ratio for name in scaled})
    assert_same(found, xcausal.response({"x": x, "y": y}), 1e-6)


def test_swapping_x_and_y_mirrors_the_class(maps):
    x, y = maps
    forward, backward = xcausal.irf(x[10:], y), xcausal.irf(y, x[10:])
    mirrored = [[MIRROR.get(word, word) for word in row] for row in words(forward.classification)]
    assert words(backward.classification) == mirrored
    np.testing.assert_array_equal(backward.direction, -forward.direction)
    np.testing.assert_allclose(backward.p_value, forward.p_value, 1e-6)
    np.testing.assert_allclose(backward.p_forward, forward.p_backward, 1e-6)


def test_the_order_of_a_state_does_not_matter(maps):
    x, y = maps
    swapped = xcausal.response({"y": y, "x": x}).sel(effect=["x", "y"], cause=["x", "y"])
    assert_same(swapped, xcausal.response({"x": x, "y": y}))


def test_the_call_computes_nothing_and_lags_add_no_tasks(analyse, computes):
    x, y = (array.chunk(time=50, lat=2) for array in pair(600, member=range(2), lat=range(4)))
    options = {"season": ["DJF", "JJA"], "pool": "member"}
    results = [analyse(x, y, max_lag=lag, **options).causal.fdr() for lag in (2, 40)]
    assert computes.count == 0
    assert len(results[0].__dask_graph__()) == len(results[1].__dask_graph__())
