"""`response` against least squares, statsmodels and simulations with a known answer."""

import numpy as np
import pytest
from statsmodels.tsa.api import VAR

import xcausal
from tests.benchmarks.cases import markov, powers, share, state
from tests.benchmarks.climate_systems import CLIMATE_SYSTEMS
from tests.benchmarks.systems import SYSTEMS

CHAIN = np.array([[0.5, 0, 0], [0.5, 0.5, 0], [0, 0.5, 0.5]])


@pytest.mark.parametrize("size", [1, 3, 14, 40])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("season", [None, [12, 1, 2, 3]])
def test_each_lag_is_the_least_squares_regression(size, missing, season):
    rng = np.random.default_rng(0)
    paths = markov(rng, 0.6 * np.eye(size) + 0.2 * np.eye(size, k=-1), 2, 500, 0.3)
    paths = paths * rng.uniform(0.5, 2, (size, 1)) + 100
    paths[rng.random(paths.shape) < missing / size] = np.nan
    result = xcausal.response(state(paths), anomalies=False, max_lag=13, season=season).isel(cell=1)
    complete = np.isfinite(paths[1]).all(axis=0)
    starts = complete & np.isin(np.arange(500) % 12 + 1, season or range(1, 13))
    for lag in (0, 1, 2, 12, 13):
        s = np.flatnonzero(starts[: 500 - lag] & complete[lag:])
        early, late = paths[1][:, s], paths[1][:, s + lag]
        expected = np.linalg.lstsq(np.c_[early.T - 100, np.ones(len(s))], late.T)[0][:-1].T
        np.testing.assert_allclose(result.response[lag], expected, atol=1e-10)
        correlation = np.corrcoef(late, early)[:size, size:]
        np.testing.assert_allclose(result.correlation[lag], correlation, atol=1e-10)
        assert lag != 1 or result.n_samples == len(s)


def test_one_step_is_the_var_of_statsmodels():
    paths = markov(np.random.default_rng(1), CHAIN, 1, 2000, 0.5) * [[1], [10], [0.1]]
    result = xcausal.response(state(paths), anomalies=False).isel(cell=0)
    fit = VAR(paths[0].T).fit(1)
    step = fit.coefs[0]
    np.testing.assert_allclose(result.response[1], step, rtol=1e-9)
    np.testing.assert_allclose(result.standard_error[1], fit.stderr[1:].T, rtol=0.1)
    np.testing.assert_allclose(result.degree, fit.long_run_effects() - np.eye(3), rtol=1e-8)
    np.testing.assert_allclose(result.degree_sum, result.response[1:].sum("lag"), rtol=1e-12)
    assert result.spectral_radius == pytest.approx(1 / abs(fit.roots).min())


def test_standardize_scales_by_the_deviations():
    paths = markov(np.random.default_rng(2), CHAIN, 1, 300) * [[1], [10], [0.1]]
    plain, scaled = (
        xcausal.response(state(paths), anomalies=False, standardize=flag).isel(cell=0)
        for flag in (False, True)
    )
    ratio = paths[0].std(axis=1) / paths[0].std(axis=1)[:, None]
    for name in ("response", "standard_error", "degree", "degree_sum"):
        np.testing.assert_allclose(scaled[name], plain[name] * ratio, rtol=1e-10)


def test_an_unstable_system_has_no_degree():
    paths = markov(np.random.default_rng(3), [[1.01, 0], [0.3, 0.5]], 3, 300)
    result = xcausal.response(state(paths), anomalies=False)
    assert (result.spectral_radius > 1).all()
    assert result.degree.isnull().all()
    assert result.degree_sum.notnull().all()


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_intervals_cover_the_truth(correlation):
    step = np.array([[0.8, 0], [0.3, 0.5]])
    result = xcausal.response(state(markov(np.random.default_rng(4), step, 3000, 600, correlation)))
    covered = abs(result.response - powers(step, 20)[..., None]) < 1.96 * result.standard_error
    coverage = covered.mean("cell")[1:]
    assert coverage.min() > 0.9
    assert coverage.max() < 0.975


def test_a_chain_has_direct_and_indirect_links():
    result = xcausal.response(state(markov(np.random.default_rng(5), CHAIN, 300, 1200)))
    assert (share(result.link, "direct")[[1, 2], [0, 1]] > 0.9).all()
    assert share(result.link, "indirect")[2, 0] > 0.9
    assert (share(result.link, "none")[np.triu_indices(3, 1)] > 0.9).all()
    assert (result.onset_lag[2, 0] == 2).mean() > 0.9
    assert (share(result.link, "undefined").diagonal() == 1).all()


def test_correlated_noise_is_a_synchronous_link():
    result = xcausal.response(
        state(markov(np.random.default_rng(6), 0.7 * np.eye(2), 400, 600, 0.9))
    )
    assert share(result.link, "synchronous")[0, 1] > 0.93


@pytest.mark.parametrize("kind", ["persistent", "oscillating", "rain", "seasonal variance"])
def test_unrelated_series_are_seldom_linked(kind):
    pair = (SYSTEMS | CLIMATE_SYSTEMS)[kind][1](np.random.default_rng(7), 1000, 600)
    assert share(xcausal.response(state(np.stack(pair, axis=1))).link, "none")[0, 1] > 0.93


def test_the_markov_test_keeps_its_level_and_misses_a_variable_when_one_is_missing():
    paths = markov(np.random.default_rng(8), CHAIN, 1000, 600)
    assert 0.03 < (xcausal.response(state(paths)).markov_p_value < 0.05).mean() < 0.07
    assert (xcausal.response(state(paths[:, ::2])).markov_p_value < 0.05).mean() > 0.95
