import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.linalg import solve_discrete_lyapunov

import xcausal
from xcausal import simulate

DOUBLE_WELL = simulate.Particles(2, interval=0.25, dt=0.005)
A = np.array([[0.7, 0, 0], [0.3, 0.6, 0], [0, 0, 0.8]])
B = np.array([[1, 0, 0], [0.8, 0.6, 0], [0, 0, 1]])


@pytest.fixture(scope="module")
def particles():
    """The experiment, and the response by each formula."""
    data = DOUBLE_WELL.run(500_000)
    scores = {"linear": None, "exact": DOUBLE_WELL.score, "estimated": "estimate"}
    found = {name: data.causal.response(max_lag=8, score=score) for name, score in scores.items()}
    return found | {"experiment": DOUBLE_WELL.perturb(8, trials=20_000)}


def misfit(particles, name):
    """The error at each lag from 1, and the same in standard errors."""
    found, truth = (particles[key].isel(lag=slice(1, None)) for key in (name, "experiment"))
    error = abs(found.response - truth.response)
    return error, error / np.hypot(found.standard_error, truth.standard_error)


def test_the_exact_score_matches_the_experiment_where_the_linear_formula_fails(particles):
    exact, linear = (misfit(particles, name)[1] for name in ("exact", "linear"))
    assert exact.max() < 3
    assert linear.max() > 20
    assert linear.sel(effect="z", cause="x").max() > 3


def test_the_estimated_score_more_than_halves_the_error(particles):
    estimated, linear = (misfit(particles, name)[0] for name in ("estimated", "linear"))
    assert (estimated**2).mean() ** 0.5 < (linear**2).mean() ** 0.5 / 2


def test_what_rests_on_linearity_is_left_out(particles):
    result = particles["exact"]
    assert result.degree.isnull().all()
    assert result.markov_p_value.isnull()
    assert_allclose(result.degree_sum, result.response[1:].sum("lag"))
    assert_allclose(result.response[0], np.eye(3))
    assert result.link.sel(cause="x", effect="y").causal.decode() == "direct"
    assert (result.score, particles["estimated"].score) == ("given", "estimate")


def test_an_estimate_helps_where_the_true_score_is_no_polynomial():
    x = np.random.default_rng(0).standard_normal((200, 500))
    for t in range(1, len(x)):
        x[t] += 1.5 * np.tanh(x[t - 1])
    truth = np.mean(1.5 / np.cosh(x[100:]) ** 2)
    data = xr.DataArray(x[100:], dims=("time", "run"))
    linear, estimated = (
        data.causal.response(max_lag=1, pool="run", anomalies=False, score=score).response[1].item()
        for score in (None, "estimate")
    )
    assert abs(estimated - truth) < abs(linear - truth) / 4


@pytest.mark.parametrize("season", [None, "DJF"])
def test_a_gaussian_score_gives_the_linear_formula_across_gaps(season):
    precision = np.linalg.inv(solve_discrete_lyapunov(A, B @ B.T))
    data = simulate.Markov(A, B).run(1200, grid={"run": 2})
    data["time"] = xr.date_range("1900", periods=1200, freq="MS")
    data.y[[7, 300, 301]] = np.nan
    options = {"season": season, "pool": "run", "standardize": True}
    given = data.causal.response(score=lambda x: -x @ precision, **options)
    assert_allclose(given.response, data.causal.response(**options).response, atol=1e-10)


def test_on_gaussian_data_the_estimate_is_linear_and_keeps_the_level():
    data = simulate.Markov(A, B).run(1000, grid={"cell": 200})
    linear, estimated = (data.causal.response(max_lag=5, score=s) for s in (None, "estimate"))
    difference = abs(estimated.response - linear.response)[1:]
    assert (difference.max(["lag", "effect", "cause"]) < 1e-9).mean() > 0.95
    assert (difference < 2 * linear.standard_error[1:]).all()
    assert 0.03 < (estimated.p_value[1:].sel(effect="z", cause=["x", "y"]) < 0.05).mean() < 0.07


@pytest.mark.parametrize("anomalies", [True, False])
def test_a_score_function_sees_the_datas_own_units_and_mean(anomalies):
    data = DOUBLE_WELL.run(2000)
    options = {"max_lag": 2, "anomalies": anomalies}
    plain = data.causal.response(score=DOUBLE_WELL.score, **options)
    moved = (3 * data + 280).causal.response(
        score=lambda x: DOUBLE_WELL.score((x - 280) / 3) / 3, **options
    )
    xr.testing.assert_allclose(moved, plain)


def test_a_cell_outside_the_scores_domain_is_singular():
    data = DOUBLE_WELL.run(500) + xr.DataArray([0, 100], dims="cell")
    result = data.causal.response(score=lambda x: np.where(x < 50, -x, np.inf))
    assert result.status.causal.decode().values.tolist() == ["ok", "singular"]


@pytest.mark.parametrize(
    ("size", "score", "message"),
    [(2, "kde", "'estimate', or a function"), (7, "estimate", "up to 6"), (2, np.sum, "shape")],
)
def test_mistakes_are_named(size, score, message):
    with pytest.raises(ValueError, match=message):
        xcausal.response(simulate.Markov(0.5 * np.eye(size)).run(300), score=score)
