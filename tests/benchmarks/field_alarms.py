"""How often perturb, sensitivity and strength find a link between two fields that have none.

Run with ``python -m tests.benchmarks.field_alarms [trials]``. Each field has modes with memories
from 0.9 to 0.2. The table gives the share of cells and lags with p ≤ 0.05.
"""

import sys
import warnings

import numpy as np
import xarray as xr
from scipy.signal import lfilter

import xcausal
from tests.fields import months, patch_field, patch_masks

KINDS = ("independent", "shared noise", "seasonal", "skewed", "measurement noise")


def unlinked_fields(rng, kind, modes=3, steps=480):
    """Fields ``a`` and ``b`` of 30 cells, and a pattern of ``a`` within its modes."""
    noise = rng.normal(size=(2, modes, steps))
    if kind in ("shared noise", "seasonal"):
        noise += rng.normal(size=steps)
    if kind == "seasonal":
        noise *= 1 + 0.6 * np.cos(np.arange(steps) * np.pi / 6)
    if kind == "skewed":
        noise = rng.exponential(size=noise.shape) - 1
    memories = np.linspace(0.9, 0.2, modes)
    state = np.stack([lfilter([1], [1, -m], noise[:, k]) for k, m in enumerate(memories)], axis=-1)
    if kind == "measurement noise":
        state += rng.normal(size=state.shape)
    shapes = rng.normal(size=(2, modes, 30))
    fields = {name: (("time", "x"), one) for name, one in zip("ab", state @ shapes, strict=True)}
    pattern = xr.DataArray(rng.normal(size=modes) @ shapes[0], dims="x")
    return xr.Dataset(fields, {"time": months(steps)}), {"a": pattern}


def alarms(rng, kind, modes, trials, max_lag=6):
    """The rates of perturb and of sensitivity."""
    found = []
    for _ in range(trials):
        data, pattern = unlinked_fields(rng, kind, modes)
        field = xcausal.field_response(data, modes=modes, max_lag=max_lag).causal
        results = field.perturb(pattern), field.sensitivity(pattern)
        found.append([(result.b_p_value.values[1:] <= 0.05).mean() for result in results])
    return np.mean(found, axis=0)


def main(trials=100):
    warnings.simplefilter("ignore", UserWarning)
    rng = np.random.default_rng(0)
    print(f"{'480 months':18} {'modes':>6} {'perturb':>8} {'sensitivity':>12}")
    for kind in KINDS:
        for modes in (3, 12):
            forward, backward = alarms(rng, kind, modes, trials)
            print(f"{kind:18} {2 * modes:6} {forward:8.1%} {backward:12.1%}", flush=True)
    found = []
    for _ in range(trials):
        field = patch_field(rng, 480, step=np.diag([0.6, 0.5, 0.8])).causal.field_response()
        maps = field.causal.strength()[["outgoing", "incoming"]].to_dataarray()
        found.append((maps > 0).where(patch_masks().any("region")).mean(["lat", "lon"]))
    print("strength of independent patches: {:.1%} out, {:.1%} in".format(*np.mean(found, axis=0)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
