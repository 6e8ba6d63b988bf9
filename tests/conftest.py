import os
from pathlib import Path

import dask
import numpy as np
import pytest

SHARED_DATA = Path(__file__).parents[1] / ".." / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data, which is not part of the repository."""
    if not SHARED_DATA.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"there is no real data in {SHARED_DATA}")
    return SHARED_DATA


class CountingScheduler:
    def __init__(self):
        self.count = 0

    def __call__(self, graph, keys, **options):
        self.count += 1
        return dask.get(graph, keys, **options)


@pytest.fixture
def computes():
    """Makes Dask run on a scheduler whose ``count`` is the number of computes so far."""
    scheduler = CountingScheduler()
    with dask.config.set(scheduler=scheduler):
        yield scheduler


@pytest.fixture
def random_chunks():
    """``random_chunks(data, rng)`` cuts every dimension at up to three random places."""

    def chunk(data, rng):
        chunks = {}
        for dim, size in data.sizes.items():
            cuts = np.unique([0, size, *rng.integers(0, size, rng.integers(4))])
            chunks[dim] = tuple(np.diff(cuts).tolist())
        return data.chunk(chunks)

    return chunk
