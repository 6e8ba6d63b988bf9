"""How often the classes, links and intervals are right, on fresh seeds.

python -m tests.benchmarks.accuracy [--seed N] [part ...]
"""

import warnings
from pathlib import Path

import numpy as np
import xarray as xr

import xcausal
from tests.benchmarks import baselines
from tests.benchmarks.cases import (
    KERNELS,
    LAGS,
    common_driver,
    convolved,
    forced_runs,
    integrated_driver,
    irf_of,
    markov,
    monthly,
    powers,
    share,
    state,
)
from tests.benchmarks.climate_systems import CLIMATE_SYSTEMS, with_gaps
from tests.benchmarks.report import row, run_parts
from tests.benchmarks.systems import CAUSAL, NONE, SYSTEMS

KINDS = SYSTEMS | CLIMATE_SYSTEMS
DATA = Path(__file__).parents[2] / ".." / "shared" / "data"
PAIRS = 1000


def percent(value):
    return f"{100 * float(value):.1f}"


def _rates_by_kind(rates_of):
    for group in (SYSTEMS, CLIMATE_SYSTEMS):
        rates = []
        for kind, (truth, make) in group.items():
            rates.append(rates_of(truth, make))
            row(kind, *map(percent, rates[-1]))
        row("mean", *map(percent, np.mean(rates, axis=0)))


def classes(rng):
    def rates_of(truth, make):
        return [share(irf_of(*make(rng, PAIRS, n)).classification, truth) for n in (600, 5000)]

    row("kind", "% right, 600 steps", "5,000 steps")
    _rates_by_kind(rates_of)


def peers(rng):
    """Needs tigramite. The peers are slow, so they get a tenth of the pairs."""

    def rates_of(truth, make):
        pairs = list(zip(*make(rng, PAIRS // 10, 600), strict=True))
        rules = baselines.classify_granger, baselines.classify_pcmci
        return [np.mean([rule(*pair) == truth for pair in pairs]) for rule in rules]

    row("kind, 600 steps", "% right, Granger", "PCMCI")
    _rates_by_kind(rates_of)


def false_alarms(rng):
    row("kind", "% under 0.05, 240 steps", "600 steps", "% under 0.001, 240 steps", "600 steps")
    rates = []
    for kind, (truth, make) in KINDS.items():
        if truth == NONE:
            p = [irf_of(*make(rng, 20 * PAIRS, steps)).p_value for steps in (240, 600)]
            rates.append([100 * float((v <= level).mean()) for level in (0.05, 0.001) for v in p])
            row(kind, *rates[-1])
    row("mean", *np.mean(rates, axis=0))


def gaps(rng):
    row("kind, 5% missing", "% right, at different steps", "at the same steps")
    for kind in ("hump", "strong hump", "oscillating", "persistent", "running means"):
        truth, make = SYSTEMS[kind]
        found = [
            irf_of(*with_gaps(make, 0.05, same)(rng, 2 * PAIRS, 600)) for same in (False, True)
        ]
        row(kind, *(percent(share(result.classification, truth)) for result in found))


def pooled(rng):
    """x and y are unrelated, and each has a signal that its runs share."""
    row("runs", "steps", "signal", "its memory", "% false alarms: irf", "response", "granger")
    for runs, steps in ((20, 24), (10, 100), (6, 240)):
        for size, memory in ((0, 0), (0.6, 0.8), (2, 0.8), (1, 0.95)):
            data = {name: forced_runs(rng, 2 * PAIRS, runs, steps, size, memory) for name in "xy"}
            found = (
                xcausal.irf(*data.values(), pool="member").p_value,
                xcausal.response(data, pool="member").link_p_value[0, 1],
                xcausal.granger(data, pool="member").p_value[0, 1],
            )
            row(runs, steps, size, memory, *(percent((p <= 0.05).mean()) for p in found))


def controls(rng):
    row("driver", "% noncausal without it", "with it")
    for driven in (common_driver, integrated_driver):
        x, y, z = driven(rng, PAIRS, 600)
        found = (irf_of(x, y, controls=given).classification for given in ((), monthly(z)))
        row(driven.__name__, *(percent(share(flags, NONE)) for flags in found))


def smoothing(rng):
    settings = [
        {},
        {"explained": 0.2},
        {"explained": 0.3, "memory": 0, "noise": 0},
        {"explained": 0.9, "memory": 0.9},
        {"memory": 0.5, "noise": 0.85},
    ]
    row("response", *(setting or "default" for setting in settings))
    ratios = []
    for name, kernel in KERNELS.items():
        ratios.append([])
        for setting in settings:
            x, y, g = convolved(rng, kernel, 200, 600, **setting)
            errors = [
                np.linalg.norm(irf_of(x, y, smoothing=weight).irf.T - g, axis=1).mean()
                for weight in ("auto", *10 ** np.arange(-1, 6.1, 0.5))
            ]
            ratios[-1].append(errors[0] / min(errors[1:]))
        row(name, *ratios[-1])
    row("geometric mean", np.exp(np.log(ratios).mean()), "worst", np.max(ratios))


def _true_lags(g):
    running = np.r_[0, g.cumsum()] / g.sum()
    k = np.argmax(running >= 0.5)
    return g @ LAGS / g.sum(), np.interp(0.5, running[k - 1 : k + 1], LAGS[k - 1] + [-0.5, 0.5])


def bias(rng):
    row("response", "e", "gain / truth", "mean_lag / truth", "delay - truth")
    for name in ("hump", "slow decay", "pure delay"):
        for explained in (0.1, 0.5, 0.9):
            x, y, g = convolved(rng, KERNELS[name], PAIRS, 600, explained)
            found, (mean, median) = irf_of(x, y).median("cell"), _true_lags(g)
            ratios = found.gain / g.sum(), found.mean_lag / mean, found.delay - median
            row(name, explained, *map(float, ratios))
    row("kind", "median delay", "truth: the free fit of 100,000 steps")
    for kind, (truth, make) in KINDS.items():
        if truth == CAUSAL:
            long = [series[:1] for series in make(rng, 1, 100_000)]
            exact = irf_of(*long, sign="free", smoothing=0, side="past")
            delay = irf_of(*make(rng, PAIRS, 600)).delay.median()
            row(kind, float(delay), _true_lags(np.r_[np.zeros(20), exact.irf[:, 0]])[1])


def bootstrap(rng):
    row("response", "noise memory", "g", "g at its peak", "gain", "mean_lag", "median_lag", "delay")
    for name in ("hump", "slow decay", "pure delay"):
        for noise in (0.5, 0.9):
            x, y, g = convolved(rng, KERNELS[name], PAIRS, 600, noise=noise)
            result, (mean, median) = irf_of(x, y, bootstrap=200), _true_lags(g)
            truths = {"irf": g[:, None], "gain": g.sum(), "mean_lag": mean}
            truths |= {"median_lag": median, "delay": median}
            hit = [
                (result[f"{v}_lower"] <= t) & (t <= result[f"{v}_upper"]) for v, t in truths.items()
            ]
            row(name, noise, *(percent(h.mean()) for h in (hit[0], hit[0][g.argmax()], *hit[1:])))
    result = irf_of(*rng.normal(size=(2, PAIRS, 600)), bootstrap=200)
    hit = [(result[f"{v}_lower"] <= 0) & (result[f"{v}_upper"] >= 0) for v in ("irf", "gain")]
    row("none", 0, percent(hit[0].mean()), "", percent(hit[1].mean()), "", "", "")


def responses(rng):
    chain = [[0.5, 0, 0], [0.5, 0.5, 0], [0, 0.5, 0.5]]
    systems = {
        "white": np.zeros((2, 2)),
        "chain": chain,
        "oscillator": [[0.7, -0.35], [0.35, 0.7]],
        "one-way, 0.8": [[0.8, 0], [0.3, 0.8]],
        **{f"unlinked, {phi}": phi * np.eye(2) for phi in (0.8, 0.9, 0.95)},
    }
    row("system", "noise correlation", "least coverage", "most", "false link", "Markov", "bias")
    for name, step in systems.items():
        for correlation in (0, 0.9):
            result = xcausal.response(state(markov(rng, step, 10 * PAIRS, 600, correlation)))
            error = result.response - powers(step, 20)[..., None]
            coverage = (abs(error) < 1.96 * result.standard_error).mean("cell")[1:]
            linked = result.onset_lag[0, -1].notnull().mean() if step[0][-1] == 0 else np.nan
            rates = coverage.min(), coverage.max(), linked, (result.markov_p_value < 0.05).mean()
            row(name, correlation, *map(percent, rates), float(error.mean("cell")[:, 0, 0].min()))
    paths = markov(rng, chain, PAIRS, 1200)
    result = xcausal.response(state(paths))
    truth = [["undefined", "none", "none"], ["direct", "undefined", "none"]]
    truth = np.array([*truth, ["indirect", "direct", "undefined"]])
    right = (result.link.causal.decode() == truth[..., None]).mean("cell")
    row("chain: least % right", percent(right.min()))
    row("chain: % with onset_lag 2 from end to end", percent((result.onset_lag[2, 0] == 2).mean()))
    hidden = xcausal.response(state(paths[:, ::2])).markov_p_value
    row("chain without its middle: % caught", percent((hidden < 0.05).mean()))
    for kind, (truth, make) in KINDS.items():
        if truth == NONE:
            result = xcausal.response(state(np.stack(make(rng, 10 * PAIRS, 600), axis=1)))
            row(f"% false lagged links: {kind}", percent(result.onset_lag[0, 1].notnull().mean()))


def australia(rng):
    """Niño3.4 against rain. Both tests are set to 5% on the index shifted by whole years."""
    index = xr.load_dataset(DATA / "series" / "monthly_indices.nc").nino34_ersst5.dropna("time")
    rain = xr.load_dataset(DATA / "fields" / "gpcp_2.5deg_australia_1982-2010.nc").precip
    index = index[: len(index) // 12 * 12]

    def scores(years):
        result = xcausal.irf(index.roll(time=12 * years), rain)
        return result.p_value, -abs(result.cross_correlation).max("lag")

    unrelated = np.array([scores(years) for years in range(5, len(index) // 12 - 5)])
    row("test", f"cells found of {rain[0].size}")
    row("irf at alpha=0.05", int((scores(0)[0] <= 0.05).sum()))
    row("  its false alarms on the shifted index, %", percent((unrelated[:, 0] <= 0.05).mean()))
    for k, name in enumerate(("irf, set to 5%", "largest lagged correlation, set to 5%")):
        row(name, int((scores(0)[k] <= np.quantile(unrelated[:, k], 0.05)).sum()))


PARTS = [
    classes,
    peers,
    false_alarms,
    gaps,
    pooled,
    controls,
    smoothing,
    bias,
    bootstrap,
    responses,
    australia,
]

if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="statsmodels")
    run_parts(PARTS, __doc__)
