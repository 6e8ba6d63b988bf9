"""What a careful user would write without xcausal. Inputs are NumPy arrays with time last."""

import cvxpy as cp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import brentq, nnls
from scipy.signal import detrend


def normal_equations(x, y, max_lag):
    """X'X and X'y of one cell, for lags -max_lag..max_lag."""
    design = sliding_window_view(x.astype(float), 2 * max_lag + 1)[:, ::-1]
    design = design - design.mean(axis=0)
    target = y[max_lag:-max_lag].astype(float)
    return design.T @ design, design.T @ (target - target.mean())


def second_difference(max_lag):
    return np.diff(np.eye(2 * max_lag + 1), 2, axis=0)


def penalised(gram, cross, penalty):
    root = cholesky(gram + penalty, check_finite=False)
    return nnls(root, solve_triangular(root, cross, trans=1, check_finite=False))[0]


def irf_scipy(x, y, max_lag, max_roughness):
    """Nonnegative impulse responses of (cell, time) arrays: nnls inside a search for the weight."""
    psi = second_difference(max_lag)
    rough = psi.T @ psi

    def one(gram, cross):
        def excess(log_weight):
            g = penalised(gram, cross, np.exp(log_weight) * rough)
            return np.log(((psi @ g) ** 2).sum() / max_roughness + 1e-300)

        g = penalised(gram, cross, 0)
        if ((psi @ g) ** 2).sum() <= max_roughness:
            return g
        return penalised(gram, cross, np.exp(brentq(excess, -8, 22, xtol=1e-6)) * rough)

    return np.array([one(*normal_equations(a, b, max_lag)) for a, b in zip(x, y, strict=True)])


def irf_cvxpy(x, y, max_lag, max_roughness):
    """The same problem, compiled once by cvxpy and solved in each cell. Needs data near 1."""
    size, rows = 2 * max_lag + 1, x.shape[1] - 2 * max_lag
    root, target, g = cp.Parameter((size, size)), cp.Parameter(size), cp.Variable(size, nonneg=True)
    smooth = cp.norm(second_difference(max_lag) @ g) <= max_roughness**0.5
    problem = cp.Problem(cp.Minimize(cp.sum_squares(root @ g - target)), [smooth])
    fits = []
    for a, b in zip(x, y, strict=True):
        gram, cross = normal_equations(a, b, max_lag)
        root.value = cholesky(gram / rows)
        target.value = solve_triangular(root.value, cross / rows, trans=1)
        problem.solve(solver="CLARABEL")
        fits.append(g.value)
    return np.array(fits)


def response_numpy(data, max_lag, batch=100):
    """C(t) C(0)^-1 of a (cell, variable, time) array, in batches that stay in cache."""
    steps, parts = data.shape[-1], []
    for start in range(0, len(data), batch):
        a = np.ascontiguousarray(data[start : start + batch], dtype=float)
        a = a - a.mean(axis=-1, keepdims=True)
        cov = np.stack(
            [a[..., t:] @ a[..., : steps - t].swapaxes(1, 2) for t in range(max_lag + 1)], 1
        )
        parts.append(cov @ np.linalg.inv(cov[:, :1]))
    return np.concatenate(parts)


def response_statsmodels(data, max_lag):
    from statsmodels.tsa.api import VAR

    return np.array([VAR(cell.T.astype(float)).fit(1).ma_rep(max_lag) for cell in data])


def classify_granger(x, y, alpha=0.05, max_order=12):
    """One pair's class from a VAR of the detrended pair (order by AIC), with Bonferroni."""
    from statsmodels.tsa.api import VAR

    model = VAR(detrend(np.c_[x, y], axis=0))
    fit = model.fit(max(1, model.select_order(max_order).aic))
    forward, backward = (fit.test_causality(k, 1 - k).pvalue < alpha / 3 for k in (1, 0))
    return _class_of(forward, backward, fit.test_inst_causality(0).pvalue < alpha / 3)


def classify_pcmci(x, y, alpha=0.05, max_lag=20):
    """The same from PCMCI's partial correlations, with Bonferroni over the lags of each side."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    search = PCMCI(DataFrame(detrend(np.c_[x, y], axis=0)), ParCorr())
    p = search.run_pcmci(tau_max=max_lag)["p_matrix"]
    forward, backward = (p[k, 1 - k, 1:].min() * max_lag < alpha / 3 for k in (0, 1))
    return _class_of(forward, backward, p[0, 1, 0] < alpha / 3)


def _class_of(forward, backward, same_step):
    if forward and backward:
        return "potentially_hen_or_egg"
    if forward or backward:
        return "potentially_causal" if forward else "potentially_anticausal"
    return "synchronous" if same_step else "noncausal"
