"""Redraw the content of figures 1 to 5 of Baldovin, Cecconi and Vulpiani (2020).

    python examples/baldovin.py [FOLDER]

Lines are perturbation experiments. Markers are estimates from undisturbed records, with bars of
two standard errors.
"""

import itertools
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import xcausal
from xcausal import simulate

Y_TO_Z = {"cause": "y", "effect": "z"}
X_TO_Z = {"cause": "x", "effect": "z"}
FORMULAS = [("linear formula", None, "C3"), ("estimated score", "estimate", "C0")]

# The paper's text does not give its graph, so this is another with the same weights.
PATHS = [(1, 6, 11, 16), (5, 9, 14, 15, 16), (1, 2, 3, 4, 8, 12, 11), (3, 7, 6), (9, 13, 10, 5)]


def panels(count, title):
    figure, axes = plt.subplots(1, count, figsize=(4 * count + 1, 4), layout="constrained")
    figure.suptitle(title)
    return figure, axes


def draw_graph(ax, places, edges, dashed=()):
    for name, place in places.items():
        ax.text(*place, name, ha="center", va="center", bbox={"boxstyle": "circle", "fc": "w"})
    for edge in (*edges, *dashed):
        arrow = {"arrowstyle": "-|>", "shrinkA": 13, "shrinkB": 13, "color": "k"}
        if edge in dashed:
            arrow |= {"linestyle": "--", "connectionstyle": "arc3,rad=-0.4"}
        ax.annotate("", places[edge[1]], places[edge[0]], arrowprops=arrow)
    ax.update_datalim(list(places.values()))
    ax.margins(0.15)
    ax.set_axis_off()


def draw_estimate(ax, result, interval=1, **style):
    style = {"fmt": "o", "markersize": 4, "linewidth": 1} | style
    ax.errorbar(interval * result.lag, result.response, 2 * result.standard_error, **style)


def rescaled(experiment, data, pair):
    """Eq. 15."""
    return experiment.response.sel(pair) * data[pair["cause"]].std() / data[pair["effect"]].std()


def spurious_correlation():
    figure, (graph, responses, correlations) = panels(3, "1. Correlation without causation")
    places = {"x": (0, 1), "y": (-1, 0), "z": (1, 0)}
    draw_graph(graph, places, [("x", "y"), ("x", "z")], dashed=[("y", "x")])
    graph.set_title("x drives y and z; y feeds back by ε")
    for color, epsilon in zip(("k", "C0", "C3"), (0, 0.02, 0.04), strict=True):
        system = simulate.common_driver(epsilon)
        data = system.run(2_000_000)
        result = data.causal.response(max_lag=15, standardize=True).sel(Y_TO_Z)
        responses.plot(rescaled(system.perturb(15), data, Y_TO_Z), c=color, label=f"ε = {epsilon}")
        draw_estimate(responses, result, color=color)
        correlations.plot(result.correlation, "o-", color=color, markersize=4)
    responses.set(xlabel="lag", title="rescaled response of z to y")
    responses.legend()
    correlations.set(xlabel="lag", title="correlation of z with the earlier y")
    return figure


def network():
    edges = [edge for path in PATHS for edge in itertools.pairwise(path)]
    a = 0.5 * np.eye(16)
    for cause, effect in edges:
        a[effect - 1, cause - 1] = 0.25
    system = simulate.Markov(a)
    data = system.run(500_000)

    matrices, (graph, *images) = panels(5, "2. The response at lag 1 is the graph")
    draw_graph(graph, {k + 1: (k % 4, -(k // 4)) for k in range(16)}, edges)
    graph.set_title("arrows 0.25; each node on itself 0.5")
    response = data.causal.response(max_lag=8).response
    for ax, lag in zip(images, (1, 2, 4, 8), strict=True):
        extent = (0.5, 16.5, 16.5, 0.5)
        image = ax.imshow(response.sel(lag=lag), cmap="Blues", vmin=0, vmax=0.5, extent=extent)
        ticks = [1, 4, 8, 12, 16]
        ax.set(title=f"R({lag})", xlabel="cause", ylabel="effect", xticks=ticks, yticks=ticks)
    matrices.colorbar(image, ax=images, shrink=0.8)

    paths, (responses, correlations) = panels(2, "3. A response begins at the length of the path")
    result, experiment = data.causal.response(standardize=True), system.perturb(trials=2)
    for color, cause, length in (("C0", "x1", 3), ("C3", "x5", 4)):
        pair = {"cause": cause, "effect": "x16"}
        label = f"{cause} → x16, {length} arrows"
        responses.plot(rescaled(experiment, data, pair), color=color, label=label)
        draw_estimate(responses, result.sel(pair), color=color)
        correlations.plot(result.correlation.sel(pair), "o-", color=color, markersize=4)
    responses.set(xlabel="lag", xticks=range(0, 21, 2), title="rescaled response")
    responses.legend()
    correlations.set(xlabel="lag", xticks=range(0, 21, 2), title="correlation")
    return matrices, paths


def nonlinear_particles():
    figure, (weak, strong, densities, errors) = panels(4, "4. Three particles, x–y–z")
    interval, lags, members = 0.25, 18, 16
    strengths, overshoots = (0, 0.5, 1, 2), []
    for r in strengths:
        system = simulate.Particles(r, interval=interval, dt=0.0125)
        data = system.run(125_000, grid={"member": members})
        truth = system.perturb(lags, trials=10_000).response.sel(X_TO_Z)
        ax = {0.5: weak, 2: strong}.get(r)
        means = []
        for label, score, color in FORMULAS:
            each = data.causal.response(max_lag=lags, score=score).response.sel(X_TO_Z)
            spread = each.std("member", ddof=1) / members**0.5
            if ax:
                result = xr.Dataset({"response": each.mean("member"), "standard_error": spread})
                draw_estimate(ax, result, interval, color=color, label=label)
            error = 100 * (each.integrate("lag") / truth.integrate("lag") - 1)
            means.append(error.mean())
            place = r + (0.03 if score else -0.03)
            errors.errorbar(place, means[-1], 2 * error.std() / members**0.5, fmt="o", color=color)
        overshoots.append(means[0] - means[1])
        if ax:
            ax.plot(interval * truth.lag, truth, "k", label="experiment")
            ax.set(xlabel="time", title=f"response of z to x, r = {r}")
        density, edges = np.histogram(data.x, 100, (-1.6, 1.6), density=True)
        densities.stairs(density, edges, label=f"{r = }")
    # The two formulas share their sampling error, so their difference is precise.
    errors.plot(strengths, overshoots, "ks-", label="linear less score")
    errors.axhline(0, color="k", linewidth=0.5)
    errors.set(xlabel="r", title="error of the degree x → z (%)")
    densities.set(xlabel="x", title="density of x")
    for ax in (weak, densities, errors):
        ax.legend()
    return figure


def hidden_variable():
    figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
    system = simulate.common_driver(0.02)
    data = system.run(300_000)
    ax.plot(system.perturb(15).response.sel(Y_TO_Z), "k", label="experiment")
    whole = data.causal.response(max_lag=15).sel(Y_TO_Z)
    draw_estimate(ax, whole, color="k", label="from x, y and z")
    for marker, dimension in zip("s^v", (1, 2, 10), strict=True):
        delayed = xr.Dataset(
            {f"{n}{k or ''}": data[n].shift(time=k) for n in "yz" for k in range(dimension)}
        )
        result = xcausal.response(delayed, max_lag=15, anomalies=False).sel(Y_TO_Z)
        draw_estimate(ax, result, fmt=f"{marker}:", label=f"from y and z, {dimension = }")
    ax.set(xlabel="lag", ylabel="response of z to y", title="5. Embedding does not replace x")
    ax.legend()
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    figures = [spurious_correlation(), *network(), nonlinear_particles(), hidden_variable()]
    for number, figure in enumerate(figures, 1):
        figure.savefig(path := folder / f"baldovin-{number}.png")
        print(path)
