import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.linalg import expm, solve_discrete_lyapunov

from xcausal import simulate

A = np.array([[0.5, 0.2], [-0.4, 0.7]])
B = np.array([[1.0, 0.0, 0.5], [0.8, 0.3, 0.0]])
CHAIN = np.array([[3, -1, 0], [-1, 4, -1], [0, -1, 3]])


def covariance(data, later, earlier):
    """Across members, between two times."""
    values = data.to_dataarray().transpose("time", "variable", "member").values
    return values[later] @ values[earlier].T / data.sizes["member"]


def test_markov_is_stationary_from_its_first_step():
    data = simulate.Markov(A, B).run(6, grid={"member": 200_000})
    exact = solve_discrete_lyapunov(A, B @ B.T)
    for step in (0, 4):
        assert_allclose(covariance(data, step, step), exact, atol=0.02)
        assert_allclose(covariance(data, step + 1, step), A @ exact, atol=0.02)


def test_each_cell_can_have_its_own_matrix():
    strength = xr.DataArray([0.0, 0.5, 1.0], {"lat": [-30.0, 0.0, 30.0]})
    names = ["sst", "rain"]
    a = strength * xr.DataArray(A, {"effect": names, "cause": names})
    system = simulate.Markov(a.transpose("cause", "lat", "effect"))

    data = system.run(2, grid={"member": 50_000})
    assert data.rain.dims == ("time", "member", "lat")
    for lat in a.lat.values:
        cell = data.sel(lat=lat)
        fitted = covariance(cell, 1, 0) @ np.linalg.inv(covariance(cell, 0, 0))
        assert_allclose(fitted, a.sel(lat=lat), atol=0.02)
    measured = system.perturb(1, trials=2).response.sel(lag=1, drop=True)
    xr.testing.assert_allclose(measured, a.transpose(*measured.dims), atol=1e-10)


def test_langevin_is_exact_at_a_long_interval():
    data = simulate.Langevin(CHAIN, interval=0.5).run(4, grid={"member": 200_000})
    exact = np.linalg.inv(CHAIN) / 2
    assert_allclose(covariance(data, 2, 2), exact, atol=0.002)
    assert_allclose(covariance(data, 3, 2), expm(-0.5 * CHAIN) @ exact, atol=0.002)


def test_the_experiment_measures_powers_of_a():
    truth = simulate.Markov(A, B).perturb(5, trials=3)
    assert_allclose(truth.response, [np.linalg.matrix_power(A, t) for t in range(6)], atol=1e-11)
    assert truth.standard_error.max() < 1e-11


def test_heun_is_second_order_on_harmonic_particles():
    exact = [expm(-0.1 * t * CHAIN) for t in range(11)]
    coarse, fine = (
        abs(simulate.Particles(0, dt=dt).perturb(10, trials=2).response - exact).max()
        for dt in (0.01, 0.001)
    )
    # A mode of rate λ is off by at most (λ dt)² / 6e, and the fastest has λ = 5.
    assert fine < (5 * 0.001) ** 2 / (6 * np.e)
    assert 90 < coarse / fine < 110


@pytest.mark.parametrize("options", [{"r": 2}, {"r": 0.3, "k": 2, "b": 0.01}, {"r": 0, "b": 3}])
def test_particles_start_and_stay_in_the_density_of_their_score(options):
    system = simulate.Particles(**options, interval=0.5, dt=0.005)
    data = system.run(2, grid={"member": 40_000})
    for state in data.to_dataarray().transpose("time", "member", "variable").values:
        # Stein's identity.
        assert_allclose(-state.T @ system.score(state) / len(state), np.eye(3), atol=0.06)


def test_filtered_applies_weights_on_both_sides():
    pair = simulate.filtered({-2: 0.5, 3: -1.0}, 50, noise=0, grid={"lat": 2})
    expected = 0.5 * pair.x.shift(time=-2) - pair.x.shift(time=3)
    xr.testing.assert_allclose(pair.y[3:-2], expected[3:-2])
    as_array = xr.DataArray([0.5, -1.0], {"lag": [-2, 3]})
    xr.testing.assert_identical(simulate.filtered(as_array, 50, noise=0, grid={"lat": 2}), pair)


def test_filtered_adds_the_stated_noise():
    pair = simulate.filtered([0, 1], 20_000, noise=0.3)
    assert (pair.y - pair.x.shift(time=1)).std() == pytest.approx(0.3, rel=0.02)


@pytest.mark.parametrize("phi", [-0.6, 0, 0.98])
def test_short_memory_decays_geometrically(phi):
    x = simulate.filtered([1], 8, persistence=phi, grid={"member": 100_000}).x
    assert_allclose((x * x[0]).mean("member"), phi ** np.arange(8), atol=0.015)


@pytest.mark.parametrize("hurst", [0.3, 0.85])
def test_long_memory_scales_the_variance_of_means(hurst):
    x = simulate.filtered([1], 64, hurst=hurst, grid={"member": 20_000}).x
    for span in (1, 8, 64):
        assert x[:span].mean("time").var() == pytest.approx(span ** (2 * hurst - 2), rel=0.04)


@pytest.mark.parametrize("interval", [0.5, 2.0])
def test_discrete_weights_are_second_differences_of_the_double_integral(interval):
    weights = simulate.discrete_weights(
        lambda h: np.exp(-abs(h)), 4, interval=interval, side="both"
    )
    ends = interval * np.arange(-5, 6)
    double_integral = np.exp(-abs(ends)) + 2 * ends.clip(0)
    assert_allclose(weights, np.diff(double_integral, 2) / interval, atol=1e-12)


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: simulate.one_way_pair().run(20, seed=seed),
        lambda seed: simulate.Particles(1).run(20, seed=seed),
        lambda seed: simulate.Particles(1).perturb(2, trials=5, seed=seed),
        lambda seed: simulate.filtered([1, 2], 20, hurst=0.7, seed=seed),
    ],
)
def test_the_seed_decides_the_data_and_they_can_be_saved(make, tmp_path):
    make(1).to_netcdf(tmp_path / "data.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "data.nc"), make(1))
    assert not make(1).equals(make(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate.Markov([[1.0]]), "spectral radius of A is 1"),
        (lambda: simulate.Markov(B), "square"),
        (lambda: simulate.Markov([0.5, 0.5]), "2-D array"),
        (lambda: simulate.Markov([[np.nan]]), "missing"),
        (lambda: simulate.Markov(A, B.T), "2 rows"),
        (lambda: simulate.Markov(A, names=["x", "x"]), "2 different names"),
        (lambda: simulate.Langevin(-CHAIN), "minus sign"),
        (lambda: simulate.Markov(A).run(0), "steps must be"),
        (lambda: simulate.Markov(A).run(5, grid={"time": 3}), "repeat a name"),
        (lambda: simulate.Markov(A).run(10**6, grid={"lat": 1000, "lon": 1000}), "GiB"),
        (lambda: simulate.Markov(A).perturb(kick=0), "kick"),
        (lambda: simulate.Particles(-1), "negative"),
        (lambda: simulate.Particles(2, interval=1, dt=1).run(100), "smaller dt"),
        (lambda: simulate.filtered([], 10), "weights"),
        (lambda: simulate.filtered({0.5: 1}, 10), "whole lag"),
        (lambda: simulate.filtered([1], 10, persistence=0.5, hurst=0.8), "not both"),
        (lambda: simulate.filtered([1], 10, hurst=1), "between 0 and 1"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
