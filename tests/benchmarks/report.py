"""Run the chosen parts of a benchmark, and print Markdown tables."""

import argparse

import numpy as np


def row(*cells):
    shown = (f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells)
    print("| " + " | ".join(shown) + " |", flush=True)


def run_parts(parts, description):
    """Each part is a function of a random generator, which is fresh unless a seed is given."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in parts))
    parser.add_argument("--seed", type=int, default=np.random.SeedSequence().entropy % 10**6)
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    for part in parts:
        if part.__name__ in (arguments.parts or [part.__name__]):
            print(f"\n## {part.__name__}")
            part(np.random.default_rng(arguments.seed))
