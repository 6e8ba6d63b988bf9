import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import xcausal

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="package")
def known():
    """Rows of cells where y lags x by 3 days, leads it by 2, is unrelated, and is missing."""
    rng = np.random.default_rng(0)
    time = xr.date_range("2000-01-01", periods=1500)
    x = xr.DataArray(rng.normal(size=1500), {"time": time}, attrs={"units": "K"})
    grid = {"lat": [0.0, 20.0, 60.0, 70.0], "lon": [170.0, 180.0, -170.0]}
    noise = xr.DataArray(rng.normal(size=(1500, 4, 3)), {"time": time} | grid)
    rows = [2 * x.shift(time=3), -x.shift(time=-2), 0 * x, np.nan * x]
    y = xr.concat(rows, noise.lat) + 0.3 * noise
    return xr.Dataset({"x": x, "y": y.assign_attrs(units="m s-1")})


@pytest.fixture(scope="package")
def known_map(known):
    return known.causal.irf("x", "y", alpha=0.001)


@pytest.fixture(scope="package")
def chain():
    """a raises b, which lowers c."""
    matrix = [[0.5, 0, 0], [0.4, 0.5, 0], [0, -0.4, 0.5]]
    data = xcausal.simulate.Markov(matrix, names=list("abc")).run(4000)
    return data.causal.response(alpha=0.001)


@pytest.fixture(scope="package")
def results():
    """One result of every shape."""
    data = xcausal.datasets.pacific().isel(lat=slice(3, 7), lon=slice(2, 8))
    cell, seasons = data.isel(lat=1, lon=2), ["DJF", "JJA"]
    field = data.causal.field_response(["u", "soi"], modes=8, season=seasons)
    mask = data.u.causal.regions(3)
    points = data.stack(station=["lat", "lon"]).reset_index("station")
    tilted = data.rename(lat="j", lon="i")
    tilted = tilted.assign_coords(lat=tilted.j + tilted.i / 9, lon=tilted.i - tilted.j)
    levels = xr.concat([data.u, data.v], xr.DataArray([850, 200], dims="level", name="level"))
    return {
        "irf map": data.causal.irf("soi", "u").causal.fdr(),
        "irf seasons": data.causal.irf("soi", "u", season=seasons),
        "irf levels": xcausal.irf(data.soi, levels),
        "irf curvilinear": tilted.causal.irf("soi", "u"),
        "irf stations": points.causal.irf("soi", "u"),
        "irf row": data.isel(lon=[0]).causal.irf("soi", "u"),
        "irf plain grid": data.drop_vars(["lat", "lon"]).causal.irf("soi", "u"),
        "irf cell": cell.causal.irf("soi", "u", bootstrap=50, season=seasons),
        "irf empty": xcausal.irf(data.soi, data.u * np.nan),
        "rebuild": cell.causal.irf("soi", "u").causal.rebuild(cell),
        "response map": data.causal.response(["u", "v"]).causal.fdr(),
        "response pair": data.causal.response().sel(cause="soi", effect="u"),
        "response cell": cell.causal.response(season=seasons),
        "response of one": cell.u.causal.response(),
        "response empty": (cell * np.nan).causal.response(),
        "network": data.u.causal.response(regions=mask, season=seasons),
        "granger map": data.causal.granger(["u", "v"]).causal.fdr(),
        "granger cell": cell.causal.granger(),
        "dynamics map": data.causal.dynamics(["u", "v"]),
        "dynamics cell": cell.causal.dynamics(at_lag=[1, 2]),
        "dynamics field": data.u.causal.field_response(modes=3).causal.dynamics(),
        "field": field,
        "perturb": field.causal.perturb({"u": mask}).sel(lag=[1]),
        "sensitivity": field.sel(season="DJF").causal.sensitivity({"u": mask == 0}),
        "strength": field.causal.strength(),
        "regions": mask,
    }


SHAPES = [
    *(f"irf {shape}" for shape in ("map", "seasons", "levels", "curvilinear", "stations", "row")),
    *("irf plain grid", "irf cell", "irf empty", "rebuild"),
    *(f"response {shape}" for shape in ("map", "pair", "cell", "of one", "empty")),
    *("network", "granger map", "granger cell", "dynamics map", "dynamics cell", "dynamics field"),
    *("field", "perturb", "sensitivity", "strength", "regions"),
]


@pytest.fixture(params=SHAPES)
def result(request, results):
    return results[request.param]
