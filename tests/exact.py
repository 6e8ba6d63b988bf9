"""Records whose sample covariances are exactly those of a linear Markov system.

They let exact values be tested through the public calls, with ``**EXACT`` as the options.
"""

import numpy as np
import xarray as xr
from scipy.linalg import solve_discrete_lyapunov

EXACT = {"pool": "run", "anomalies": False}


def exact_record(a, noise=None, names="xyz", steps=30):
    """Short runs that, pooled, have mean 0 and the covariance Aᵗ C(0) between any two steps.

    The runs are the columns of a square root of a whole path's covariance, and their negatives.
    """
    a = np.asarray(a, float)
    size = len(a)
    stationary = solve_discrete_lyapunov(a, np.eye(size) if noise is None else np.asarray(noise))
    lagged = [np.linalg.matrix_power(a, t) @ stationary for t in range(steps)]
    path = np.block(
        [[lagged[t - s] if t >= s else lagged[s - t].T for s in range(steps)] for t in range(steps)]
    )
    root = np.linalg.cholesky(path * len(path))
    runs = np.c_[root, -root].reshape(steps, size, -1)
    return xr.Dataset({names[k]: (("time", "run"), runs[:, k]) for k in range(size)})
