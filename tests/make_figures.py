"""Draw the manual's figures from the sample: ``python -m tests.make_figures``."""

from pathlib import Path

import xcausal

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main():
    ds = xcausal.datasets.pacific()
    results = {
        "quickstart": ds.causal.irf("soi", "u").causal.fdr(0.05),
        "curve": ds.sel(lat=5, lon=160).causal.irf("soi", "u", bootstrap=200),
        "graph": ds.u.causal.response(regions=ds.u.causal.regions(6), max_lag=12).causal.fdr(0.05),
    }
    for name, result in results.items():
        result.causal.plot().savefig(IMAGES / f"{name}.png", dpi=100)


if __name__ == "__main__":
    main()
