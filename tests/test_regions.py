"""regions(), and the neighbours that it rests on."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage

import xcausal
from tests.fields import months, patch_field, patch_masks, red
from xcausal.kernels.neighbours import neighbours, on_sphere


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def partition(mask):
    values = np.ravel(mask)
    return {frozenset(np.flatnonzero(values == label)) for label in np.unique(values[values >= 0])}


def patches():
    return {frozenset(np.flatnonzero(mask)) for mask in patch_masks().values}


def linked(lat, lon):
    lat, lon = np.radians(np.meshgrid(lat, lon, indexing="ij") if np.ndim(lat) == 1 else (lat, lon))
    return {frozenset(pair) for pair in neighbours(lat.shape, on_sphere(lat, lon)).T.tolist()}


def independent_patches(rng, steps=400):
    return patch_field(rng, steps, step=np.diag([0.6, 0.5, 0.8]))


@pytest.mark.parametrize("steps", [300, 3000])
def test_patches_are_found_across_the_ends_of_the_longitudes(rng, steps):
    mask = independent_patches(rng, steps).causal.regions()
    assert partition(mask) == patches()
    areas = np.cos(np.radians(mask.lat)).broadcast_like(mask).groupby(mask).sum()
    assert (np.diff(areas) <= 0).all()


@pytest.mark.parametrize("layout", ["date line", "curvilinear", "unstructured", "transposed"])
def test_any_grid_gives_the_same_regions(rng, layout):
    data = independent_patches(rng)
    if layout == "date line":
        data = data.assign_coords(lon=data.lon % 360 - 180)
    elif layout == "transposed":
        data = data.transpose("lon", "time", "lat")
    elif layout == "unstructured":
        data = data.stack(cell=("lat", "lon")).reset_index("cell")
    else:
        lat, lon = xr.broadcast(data.lat, data.lon)
        tilted = {"TLAT": lat + 3 * np.sin(np.radians(lon)), "TLONG": (lon + lat / 5) % 360}
        data = data.assign_coords(tilted).drop_vars(["lat", "lon"]).rename(lat="j", lon="i")
    mask = data.causal.regions()
    assert partition(mask.T if layout == "transposed" else mask) == patches()


def test_cells_that_vary_together_but_do_not_touch_stay_apart(rng):
    data = independent_patches(rng)
    shared = xr.DataArray(red(rng, (400,), 0.5), {"time": data.time})
    assert partition((data + 9 * shared * patch_masks()[1:].any("region")).causal.regions()) == (
        patches()
    )
    regional = data.isel(lon=np.r_[0:8, 16:24]).assign_coords(lon=np.arange(16.0))
    assert regional.causal.regions().sel(lat=0, lon=[0, 15], method="nearest").diff("lon") != 0


def test_a_number_of_regions_are_contiguous_and_cover_the_sea():
    u = xcausal.datasets.pacific().u
    sea = u.where(u.lon != 200).where(u.lon != 205, 0)
    mask = sea.causal.regions(9)
    assert len(partition(mask)) == 9
    assert (mask.isnull() == u.lon.isin([200, 205])).all()
    assert all(ndimage.label(mask == label)[1] == 1 for label in range(9))


def test_regions_are_as_coherent_as_asked():
    u = xcausal.datasets.pacific().u
    mask = u.causal.regions(min_correlation=0.6, anomalies=False)
    for cells in partition(mask):
        correlation = np.corrcoef(u.values.reshape(len(u), -1)[:, list(cells)].T)
        assert correlation[np.triu_indices(len(cells), 1)].mean() >= 0.6 - 1e-5
    assert mask.max() > u.causal.regions(min_correlation=0.3, anomalies=False).max()


def test_lazy_regions_are_the_same_under_any_chunks(rng, computes, random_chunks):
    u = xcausal.datasets.pacific().u
    lazy = random_chunks(u, rng).causal.regions()
    assert computes.count == 0
    xr.testing.assert_identical(lazy.compute(), u.causal.regions())


def test_season_and_pool(rng):
    runs = xr.concat([independent_patches(rng, 240) for _ in range(2)], "member")
    winter = runs.time.dt.month.isin([12, 1, 2])
    data = runs.where(winter, rng.normal(size=runs.shape))
    assert partition(data.causal.regions(pool="member", season="DJF")) == patches()
    assert data.causal.regions(pool="member", season="JJA").isnull().all()


def test_neighbours_follow_the_geography():
    lat = [-10, 0, 10]
    assert frozenset({0, 7}) in linked(lat, np.arange(0, 360, 45))
    assert frozenset({0, 6}) not in linked(lat, np.arange(0, 315, 45))
    pacific = linked(lat, [-170, -160, -150, 160, 170, 180])
    assert frozenset({0, 5}) in pacific
    assert frozenset({2, 3}) not in pacific


def test_a_folded_last_row_is_joined():
    across = np.r_[np.arange(5), np.arange(5)[::-1]] * 2.0
    side = np.r_[[-1] * 5, [1] * 5]
    lat, lon = np.tile(across, (3, 1)), np.outer([5, 3, 1], side)
    assert frozenset({21, 28}) in linked(lat, lon)
    assert frozenset({1, 8}) not in linked(lat, lon)


@pytest.mark.parametrize("name", ["mpi_tos_monthly", "int_years_fosi"])
def test_real_curvilinear_grids(shared_data, name):
    data = xr.load_dataset(shared_data / f"awkward/curvilinear_{name}.nc")
    field = data["tos" if "tos" in data else "SST"]
    mask = field.causal.regions(4)
    assert len(partition(mask)) == 4
    assert mask.where(field.isnull().all("time")).isnull().all()
    assert data.causal.response(regions=mask).status == 0


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"n_regions": 0}, "n_regions=0"),
        (None, {"min_correlation": 2}, "min_correlation=2"),
        (None, {"min_area": -1}, "min_area=-1"),
        (None, {"season": ["DJF", "JJA"]}, "one season"),
        (lambda data: data.expand_dims(member=2), {}, "pool='member'"),
        (lambda data: data.expand_dims(level=2), {}, r"isel\(level=0\)"),
        (lambda data: data[:, 0, 0], {}, "single series"),
    ],
)
def test_refusals(rng, change, options, message):
    data = patch_field(rng, 60)
    with pytest.raises(ValueError, match=message):
        (change(data) if change else data).causal.regions(**options)


def test_too_many_cells_are_refused():
    data = xr.DataArray(
        np.broadcast_to(0.0, (60, 720, 1440)), {"time": months(60)}, ("time", *"yx")
    )
    with pytest.raises(ValueError, match=r"1,036,800 cells.*coarsen"):
        data.causal.regions()
