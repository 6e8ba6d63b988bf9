import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.linalg import expm, logm, solve_continuous_lyapunov

import xcausal
from tests.exact import EXACT, exact_record
from xcausal import simulate

DRIFTS = {
    "oscillating": np.array([[0.1, -0.6, 0.3], [0.15, 0.1, 0.0], [0.0, 0.0, 0.5]]),
    "defective": np.array([[0.2, -0.9, 0.0], [0.0, 0.2, -0.5], [0.0, 0.0, 0.2]]),
}
NOISE = np.array([[1.0, 0.5, 0.0], [0.5, 2.0, -0.3], [0.0, -0.3, 0.4]])


def sampled(drift):
    step, stationary = expm(-drift), solve_continuous_lyapunov(drift, NOISE)
    return exact_record(step, stationary - step @ stationary @ step.T)


@pytest.mark.parametrize("name", DRIFTS)
def test_the_model_is_recovered_at_every_lag(name):
    drift = DRIFTS[name]
    models = sampled(drift).causal.dynamics(at_lag=[1, 2, 5], **EXACT)
    assert models.at_lag.values.tolist() == [1, 2, 5]
    for lag in models.at_lag:
        model = models.sel(at_lag=lag)
        assert_allclose(model.drift, drift, atol=1e-9)
        assert_allclose(model.degree, np.linalg.inv(drift), atol=1e-7)
        assert_allclose(model.noise_covariance, NOISE, atol=1e-8)


def test_modes_come_least_damped_first():
    model = sampled(DRIFTS["oscillating"]).causal.dynamics(at_lag=2, **EXACT)
    assert_allclose(model.decay_time, [10, 10, 2])
    assert_allclose(model.period, [2 * np.pi / 0.3, 2 * np.pi / 0.3, np.inf])


@pytest.mark.parametrize("name", DRIFTS)
def test_optimal_growth_is_the_largest_singular_value_squared(name):
    drift = DRIFTS[name]
    model = sampled(drift).causal.dynamics(at_lag=2, max_lag=40, **EXACT)
    spread = np.sqrt(np.diag(solve_continuous_lyapunov(drift, NOISE)))
    assert model.optimal_growth[0] == 1
    for lag in (1, 7, 40):
        growth = np.linalg.norm(expm(-lag * drift) * spread / spread[:, None], 2) ** 2
        assert_allclose(model.optimal_growth[lag], growth, rtol=1e-7)
        start = model.optimal_perturbation[lag].values
        assert_allclose(np.linalg.norm(start / spread), 1)
        assert_allclose(np.linalg.norm(expm(-lag * drift) @ start / spread) ** 2, growth, rtol=1e-7)


@pytest.mark.parametrize("season", [None, "JJA"])
def test_drift_is_the_logarithm_of_the_response(season):
    data = simulate.Langevin(DRIFTS["oscillating"]).run(1200)
    data["time"] = xr.date_range("1900", periods=1200, freq="MS")
    data.y[100:130] = np.nan
    model = xcausal.dynamics(data, at_lag=2, season=season)
    response = data.causal.response(season=season).response.sel(lag=2)
    assert_allclose(model.drift, -logm(response.values) / 2, atol=1e-10)
    assert model.degree.isnull().all() == bool(season)


def test_the_tau_test_exposes_a_hidden_variable():
    drift = sampled(DRIFTS["defective"]).x.causal.dynamics(at_lag=[1, 6], **EXACT).drift
    assert drift.sel(at_lag=6) > 2 * drift.sel(at_lag=1)


def test_a_cell_without_a_real_logarithm_says_so():
    a = xr.DataArray([np.diag([0.5, 0.6]), np.diag([0.5, -0.6])], dims=("cell", "effect", "cause"))
    model = simulate.Markov(a).run(500).causal.dynamics()
    assert model.status.causal.decode().values.tolist() == ["ok", "no_logarithm"]
    estimates = model.drop_vars(["status", "n_samples"]).sel(lag=slice(1, None))
    for values in estimates.values():
        assert values.isel(cell=0).notnull().all()
        assert values.isel(cell=1).isnull().all()


def test_a_growing_mode_has_a_negative_decay_time_and_no_degree():
    growing = xr.DataArray(2.0 ** np.arange(30), dims="time")
    model = growing.causal.dynamics(anomalies=False, max_lag=1000)
    assert_allclose(model.decay_time, -1 / np.log(2))
    assert_allclose(model.optimal_growth[[10, 1000]], [4.0**10, np.inf])
    assert model.degree.isnull().all()


@pytest.mark.filterwarnings("error")
def test_a_neutral_chain_has_a_drift():
    time = xr.DataArray(np.arange(100.0), dims="time")
    model = xcausal.dynamics({"speed": time, "distance": time**2}, anomalies=False)
    assert_allclose(model.drift, [[0, 0], [-2, 0]], atol=1e-8)


def test_units_follow_the_input():
    data = simulate.Langevin(DRIFTS["oscillating"]).run(300)
    for series in data.values():
        series.attrs["units"] = "K"
    model = data.causal.dynamics()
    assert (model.noise_covariance.units, model.optimal_perturbation.units) == ("K2", "K")
    data.x.attrs["units"] = "m"
    model = data.causal.dynamics()
    assert "units" not in model.drift.attrs
    assert model.cause_units.values.tolist() == ["m", "K", "K"]


def test_a_network_leaves_out_its_empty_elements_and_keeps_the_sizes_of_the_rest():
    drift, data = DRIFTS["oscillating"], sampled(DRIFTS["oscillating"])
    stations = data.assign(dry=0 * data.x)[["x", "dry", "y", "z"]].to_dataarray("station")
    model = stations.causal.dynamics(over="station", **EXACT)
    assert_allclose(model.drift.drop_sel(cause="dry", effect="dry"), drift, atol=1e-9)
    assert_allclose(model.decay_time, [10, 10, 2, np.nan])
    assert_allclose(model.optimal_growth[4], np.linalg.norm(expm(-4 * drift), 2) ** 2)
    assert model.optimal_perturbation[4].isnull().values.tolist() == [False, True, False, False]


def test_regions_are_the_means_of_their_cells():
    data = simulate.Langevin(DRIFTS["oscillating"]).run(500).to_dataarray("region")
    cells = data.drop_vars("region").isel(region=xr.DataArray([0, 0, 1, 2, 2], dims="cell"))
    model = cells.causal.dynamics(regions=xr.DataArray([1, 1, 2, 3, 3], dims="cell"))
    assert_allclose(model.drift, data.causal.dynamics(over="region").drift, atol=1e-10)


@pytest.mark.parametrize("season", [None, "DJF", ["DJF", "JJA"]])
def test_a_saved_field_has_the_logarithm_of_its_response(season, tmp_path):
    data = xcausal.datasets.pacific().astype(float).drop_isel(time=range(100, 110))
    data.causal.field_response(modes=2, season=season).to_netcdf(tmp_path / "field.nc")
    field = xr.load_dataset(tmp_path / "field.nc")
    model = field.causal.dynamics()
    assert_allclose(expm(-model.drift.values), field.response.sel(lag=1), atol=1e-9)
    assert model.degree.notnull().all() == (season is None)
    assert model.u_optimal_perturbation.units == "m s-1"
    assert model.time_step == field.time_step
    with pytest.raises(ValueError, match="Give the other options to field_response"):
        field.causal.dynamics(season="JJA")


def test_a_field_with_all_its_modes_grows_as_its_cells_do(computes):
    data = simulate.Langevin(DRIFTS["oscillating"]).run(300, grid={"member": 3})
    data = data.assign(land=np.nan * data.x).to_dataarray("cell", name="t").chunk()
    lazy = data.causal.field_response(modes=3, pool="member").causal.dynamics(at_lag=[1, 2])
    assert computes.count == 0
    cells = data.causal.dynamics(over="cell", pool="member", at_lag=[1, 2])
    assert_allclose(lazy.optimal_growth, cells.optimal_growth, rtol=1e-8)
    assert_allclose(abs(lazy.t_optimal_perturbation), abs(cells.optimal_perturbation), rtol=1e-6)


def test_enso_is_a_damped_oscillation_of_a_few_years(shared_data):
    indices = xr.load_dataset(shared_data / "series" / "xro_indices_oras5.nc")
    model = indices.causal.dynamics(["Nino34", "WWV"])
    assert 36 < model.period[0] < 60
    assert 6 < model.decay_time[0] < 36
    assert model.drift.sel(effect="Nino34", cause="WWV") < 0
    assert model.drift.sel(effect="WWV", cause="Nino34") > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_lag": 0}, "at_lag=0"),
        ({"at_lag": []}, "a list of lags"),
        ({"at_lag": [1, 500]}, "at_lag=500 is too long"),
        ({"max_lag": 10**6}, "from 1 to 1000"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        simulate.common_driver().run(100).causal.dynamics(**options)
