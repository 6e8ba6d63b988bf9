"""The exact values of Baldovin, Cecconi and Vulpiani (2020), through the public calls."""

import itertools

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.integrate import simpson
from scipy.linalg import expm

import xcausal
from tests.exact import EXACT, exact_record
from xcausal import simulate

LAGS = np.arange(13)
X2_TO_X1 = {"cause": "x2", "effect": "x1"}
Y_TO_Z = {"cause": "y", "effect": "z"}
X_TO_Z = {"cause": "x", "effect": "z"}


def model_8(r):
    return exact_record(np.sqrt(0.5) * np.array([[1, 1], [0, 1]]), np.diag([1, r]), ["x1", "x2"])


def model_17(epsilon, steps=30):
    return exact_record([[0.5, epsilon, 0], [0.5, 0.5, 0], [0.5, 0, 0.5]], steps=steps)


@pytest.mark.parametrize("r", [0.1, 1, 10])
def test_model_8_responds_alike_at_any_noise(r):
    exact = [2 ** (-t / 2) * np.array([[1, t], [0, 1]]) for t in LAGS]
    result = model_8(r).causal.response(max_lag=12, **EXACT)
    assert_allclose(result.response, exact, atol=1e-10)
    assert_allclose(result.degree.sel(X2_TO_X1), 4 + 3 * np.sqrt(2))
    assert_allclose(result.degree_sum, sum(exact[1:]), atol=1e-9)
    assert_allclose(simulate.one_way_pair(1, r).perturb(12, trials=2).response, exact, atol=1e-10)


@pytest.mark.parametrize(
    ("r", "granger", "rescaled"),
    [
        (0.1, 0.0882926071, 0.1961161351),
        (1, 0.5596157879, 0.3535533906),
        (10, 2.0508097290, 0.4016096645),
    ],
)
def test_model_8_granger_and_rescaled_response_depend_on_the_noise(r, granger, rescaled):
    found = model_8(r).causal.granger(**EXACT)
    assert_allclose(granger, np.log((1 + 4 * r + 2 * r**2) / (1 + 3 * r)), atol=1e-10, rtol=0)
    assert_allclose(found.granger.sel(X2_TO_X1), granger, atol=1e-10, rtol=0)
    assert_allclose(found.transfer_entropy.sel(X2_TO_X1), granger / 2, atol=1e-10, rtol=0)
    assert_allclose(found.granger.sel(cause="x1", effect="x2"), 0, atol=1e-12)
    assert_allclose(found.information_flow.sel(X2_TO_X1), r / (1 + 3 * r) / np.sqrt(2))
    response = model_8(r).causal.response(standardize=True, **EXACT).response.sel(X2_TO_X1)
    assert_allclose(response[1], rescaled, atol=1e-10, rtol=0)


def test_model_8_has_the_corrected_covariances():
    r = 3
    data = simulate.one_way_pair(1, r).run(2, grid={"member": 400_000}).to_dataarray()
    first, second = data.transpose("time", "variable", "member").values / 400_000**0.5
    assert_allclose(first @ first.T, 2 * np.array([[1 + 3 * r, r], [r, r]]), rtol=0.015)
    assert_allclose(second @ first.T, 2**0.5 * np.array([[1 + 4 * r, 2 * r], [r, r]]), rtol=0.015)


@pytest.mark.parametrize("epsilon", [0, 0.02, 0.04])
def test_model_17_reaches_z_from_y_only_through_the_feedback(epsilon):
    s = np.sqrt(0.5 * epsilon)
    exact = ((0.5 + s) ** LAGS + (0.5 - s) ** LAGS) / 2 - 0.5**LAGS
    result = model_17(epsilon).causal.response(max_lag=12, **EXACT).sel(Y_TO_Z)
    assert_allclose(result.response, exact, atol=1e-11)
    assert_allclose(result.degree, 4 * epsilon / (1 - 2 * epsilon), atol=1e-11)
    measured = simulate.common_driver(epsilon).perturb(12, trials=2).response
    assert_allclose(measured.sel(Y_TO_Z), exact, atol=1e-11)
    conditional = model_17(epsilon).causal.granger(**EXACT).transfer_entropy
    assert_allclose(conditional.sel(Y_TO_Z), 0, atol=1e-12)


@pytest.mark.parametrize(("epsilon", "entropy"), [(0, 0.0043248708), (0.04, 0.0060926774)])
def test_model_17_misleads_pairwise_transfer_entropy(epsilon, entropy):
    pairwise = model_17(epsilon).causal.granger(conditional=False, **EXACT).transfer_entropy
    assert_allclose(pairwise.sel(Y_TO_Z), entropy, atol=1e-10, rtol=0)


def test_model_17_correlates_y_and_z_without_a_link():
    result = model_17(0).causal.response(**EXACT).sel(Y_TO_Z)
    assert_allclose(result.correlation[0], 5 / 14)
    assert result.link.causal.decode() == "none"


def test_a_response_of_two_hundredths_takes_about_26_000_steps_to_see():
    result = simulate.common_driver(0.04).run(26_000).causal.response().sel(Y_TO_Z).sel(lag=2)
    assert 0.02 / result.standard_error == pytest.approx(3, abs=0.15)
    assert abs(result.response - 0.02) < 3 * result.standard_error


def test_the_onset_of_a_response_is_the_length_of_the_path():
    chain = 0.5 * np.eye(4) + 0.25 * np.eye(4, k=-1)
    result = simulate.Markov(chain).run(400_000).causal.response(alpha=0.001)
    assert result.onset_lag.sel(cause="x1")[1:].values.tolist() == [1, 2, 3]
    links = result.link.causal.decode()
    assert links.sel(cause="x1")[1:].values.tolist() == ["direct", "indirect", "indirect"]
    assert links.sel(effect="x1")[1:].values.tolist() == ["none"] * 3


def test_harmonic_particles_need_the_logarithm():
    drift = np.array([[3, -1, 0], [-1, 4, -1], [0, -1, 3]])
    degree = np.array([[11, 3, 1], [3, 9, 3], [1, 3, 11]]) / 30
    interval = 0.2
    step = expm(-interval * drift)
    data = exact_record(step, (degree - step @ degree @ step.T) / 2)
    model = data.causal.dynamics(**EXACT)
    assert_allclose(model.drift / interval, drift, atol=1e-9)
    assert_allclose(model.degree * interval, degree)
    assert_allclose(model.noise_covariance / interval, np.eye(3), atol=1e-9)
    # (I − R)/Δ would make x act on z directly.
    assert data.causal.response(**EXACT).response.sel(X_TO_Z)[1] / interval > 0.05


def particle_degrees(r):
    """The true degree 2 C(0), and that of the linear formula, ∫ C(t) dt C(0)⁻¹, by quadrature.

    The integral solves the generator's Poisson equation, here among odd polynomials.
    """
    places = np.linspace(-2.6, 2.6, 41)
    state = np.reshape(np.meshgrid(places, places, places), (3, -1))
    energy = ((1 - r) * state**2 + r * state**4).sum(0) + (np.diff(state, axis=0) ** 2).sum(0) / 2
    weight = np.exp(-2 * energy) / np.exp(-2 * energy).sum()
    powers = np.array([p for p in itertools.product(range(8), repeat=3) if sum(p) in (1, 3, 5, 7)])
    table = state[:, None] ** np.arange(8)[:, None]

    def monomials(p):
        return table[0, p[:, 0]] * table[1, p[:, 1]] * table[2, p[:, 2]]

    slopes = [powers[:, [k]] * monomials(powers - np.eye(3, dtype=int)[k]) for k in range(3)]
    stiffness = sum(slope * weight @ slope.T for slope in slopes) / 2
    overlap, covariance = monomials(powers) * weight @ state.T, state * weight @ state.T
    integral = overlap.T @ np.linalg.solve(stiffness, overlap)
    return 2 * covariance, integral @ np.linalg.inv(covariance)


@pytest.mark.parametrize(
    ("r", "degree", "overshoot"), [(0.5, 0.03637, 0.017), (1, 0.043055, 0.048), (2, 0.06261, 0.148)]
)
def test_anharmonic_particles_have_the_degree_of_their_covariance(r, degree, overshoot):
    true, linear = particle_degrees(r)
    assert true[2, 0] == pytest.approx(degree, abs=5e-6)
    assert linear[2, 0] / true[2, 0] - 1 == pytest.approx(overshoot, abs=5e-4)

    system = simulate.Particles(r, dt=0.01)
    experiment = system.perturb(60, trials=4000)
    measured, error = (simpson(experiment[name], dx=0.1, axis=0) for name in experiment)
    assert (abs(measured - true) < 3 * error + 1e-4).all()
    found = system.run(300_000).causal.response(max_lag=50)
    summed, error = (simpson(found[n], dx=0.1, axis=0) for n in ("response", "standard_error"))
    assert (abs(summed - linear) < 3 * error).all()


def embedded(data, dimension):
    return xr.Dataset(
        {f"{name}{k or ''}": data[name].shift(time=k) for name in "yz" for k in range(dimension)}
    )


@pytest.mark.parametrize(
    ("dimension", "wrong"), [(1, 0.08583155), (2, 0.09325645), (10, 0.09307033)]
)
def test_embedding_does_not_replace_a_hidden_variable(dimension, wrong):
    result = xcausal.response(embedded(model_17(0.02), dimension), max_lag=2, **EXACT)
    assert_allclose(result.response.sel(Y_TO_Z)[1], wrong, atol=1e-8, rtol=0)


def test_a_deep_embedding_passes_the_markov_check_and_stays_wrong():
    data = simulate.common_driver(0.02).run(100_000)
    shallow, deep = (xcausal.response(embedded(data, d), anomalies=False) for d in (1, 10))
    assert shallow.markov_p_value < 1e-6
    assert deep.markov_p_value > 0.05
    assert deep.link.sel(Y_TO_Z).causal.decode() == "direct"


@pytest.mark.parametrize(("correlation", "naive_level"), [(0.5, 0.10), (0.8, 0.23), (0.95, 0.56)])
def test_correlated_noise_raises_no_false_alarms(correlation, naive_level):
    """A test against independent AR(1) series would, since it ignores C(0)⁻¹."""
    mixing = np.linalg.cholesky([[1, correlation], [correlation, 1]])
    data = simulate.Markov(0.7 * np.eye(2), mixing).run(1000, grid={"cell": 3000})
    result = data.causal.response(max_lag=2, anomalies=False).sel(lag=1, cause="x", effect="y")
    naive = abs(result.response) > 1.96 * np.sqrt((1 - 0.7**2) / 1000)
    assert naive.mean() == pytest.approx(naive_level, abs=0.03)
    assert (result.p_value < 0.05).mean() == pytest.approx(0.05, abs=0.015)
