"""The framework of Koutsoyiannis, Onof, Christofides and Kundzewicz (2022), on known systems.

    python examples/koutsoyiannis.py [FOLDER]

Grey bars are the true impulse response, and lines are estimates.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import xcausal
from xcausal import simulate

STEPS = 1000
HUMP = simulate.discrete_weights(lambda h: h * np.exp(-h / 2) / 4)


def panels(count, title):
    figure, axes = plt.subplots(
        1, count, figsize=(3.4 * count + 1, 3.8), sharey=True, layout="constrained"
    )
    figure.suptitle(title)
    axes[0].set_ylabel("g")
    return figure, axes


def draw(ax, result, title, truth=None):
    verdict = result.classification.causal.decode().item()
    if truth is not None:
        ax.bar(truth.lag, truth, color="0.8")
    ax.plot(result.lag, result.irf, ".-")
    ax.axvline(0, color="k", linewidth=0.5)
    ax.set_xlabel("lag of y after x")
    ax.set_title(f"{title}\n{verdict}, e = {float(result.explained_variance):.2f}", size="medium")
    print(f"{title}: {verdict}")


def classes():
    systems = {
        "x drives y": HUMP,
        "both ways": simulate.discrete_weights(lambda h: np.exp(-abs(h) / 4) / 6, side="both"),
        "same step": 0.4 * (HUMP.lag == 0),
        "unrelated": 0 * HUMP,
    }
    pairs = {k: simulate.filtered(g, STEPS, persistence=0.5, noise=0.4) for k, g in systems.items()}
    pairs["y drives x"] = pairs["x drives y"].rename(x="y", y="x")
    figure, axes = panels(len(pairs), "The classes")
    for ax, (title, pair) in zip(axes, pairs.items(), strict=True):
        draw(ax, pair.causal.irf("x", "y"), title, systems.get(title))
    return figure


def constraints():
    roughness = float((HUMP.pad(lag=(2, 0), constant_values=0).diff("lag", 2) ** 2).sum())
    fits = {
        "no constraint": {"sign": "free", "smoothing": 0},
        "g ≥ 0": {"sign": "positive", "smoothing": 0},
        "roughness limited": {"sign": "free", "max_roughness": roughness / 4},
        "both (eq. 34)": {"sign": "positive", "max_roughness": roughness / 4},
        "defaults": {},
    }
    figure, axes = panels(len(fits), "What each constraint does, with long memory in x")
    pair = simulate.filtered(HUMP, STEPS, hurst=0.9, noise=0.8)
    for ax, (title, options) in zip(axes, fits.items(), strict=True):
        draw(ax, pair.causal.irf("x", "y", **options), title, HUMP)
    return figure


def common_driver():
    """x follows the driver at once and y follows it slowly. x has no effect on y."""
    world = simulate.filtered(HUMP, STEPS, persistence=0.8, noise=0.4)
    driver, y = world.x, world.y
    x = driver + 0.4 * np.random.default_rng(1).standard_normal(STEPS)
    figure, (alone, held) = panels(2, "A common driver: x has no effect on y")
    draw(alone, xcausal.irf(x, y), "the pair alone")
    draw(held, xcausal.irf(x, y, controls=driver), "the driver held fixed")
    return figure


def rebuilt():
    pair = simulate.filtered(HUMP, STEPS, hurst=0.9, noise=0.2)
    fit = pair.causal.irf("x", "y").causal.rebuild(pair).isel(time=slice(100, 400))
    figure, ax = plt.subplots(figsize=(10, 3.5), layout="constrained")
    for name, color in {"residual": "0.8", "observed": "k", "fitted": "C1"}.items():
        ax.plot(fit.time, fit[name], color=color, linewidth=1, label=name)
    ax.set(xlabel="time", ylabel="anomaly of y", title="y rebuilt from x (eq. 24)")
    ax.legend(ncols=3)
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    for make in (classes, constraints, common_driver, rebuilt):
        make().savefig(path := folder / f"koutsoyiannis-{make.__name__}.png")
        print(path)
