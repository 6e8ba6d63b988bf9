import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

from tests.execution.kernels import (
    SIZES,
    along_time,
    assert_products,
    chunk_at_random,
    map_products,
    noise,
    sum_gram,
)
from xcausal.execution import Operand, Output, map_tiles, sum_tiles

SCALAR = {"value": Output({}, float)}


def random_array(rng):
    dims = rng.permutation(["time", *(dim for dim in list(SIZES)[1:] if rng.random() < 0.6)])
    array = noise(rng.integers(99), **{str(dim): SIZES[dim] for dim in dims})
    return array.where(array < 2.5)


@pytest.mark.parametrize("budget", ["1GB", "2kB"])
@pytest.mark.parametrize("seed", range(20))
def test_any_layout_and_chunking_gives_the_same_map(seed, budget):
    rng = np.random.default_rng(seed)
    x, y = random_array(rng), random_array(rng)
    assert_products(map_products(x, y), x, y)
    with dask.config.set({"xcausal.memory": budget}):
        lazy = map_products(chunk_at_random(x, rng), chunk_at_random(y, rng) if seed % 3 else y)
    assert lazy["dot"].chunks is not None
    assert lazy["head"].dtype == np.float32
    assert_products(lazy, x, y)
    for lengths in lazy["head"].chunks:  # As Zarr needs them.
        assert set(lengths[:-1]) <= {max(lengths)}


@pytest.mark.parametrize("keep", [(), ("member",), ("member", "lon")])
@pytest.mark.parametrize("budget", [None, "1GB", "4kB"])
def test_sums_run_over_all_but_the_kept_dimensions(keep, budget):
    x = noise(**SIZES).astype(float)
    summed = [dim for dim in x.dims[1:] if dim not in keep]
    with dask.config.set({"xcausal.memory": budget}):
        result = sum_gram(chunk_at_random(x, np.random.default_rng(1)) if budget else x, keep)
    expected = xr.dot(x.rename(time="a"), x.rename(time="b"), dim=summed)
    xr.testing.assert_allclose(result["gram"], expected.transpose("a", "b", *keep))
    assert (result["count"] == np.prod([SIZES[dim] for dim in summed])).all()


def test_sums_have_the_same_bits_on_any_number_of_threads():
    x = noise(time=12, cell=500)
    with dask.config.set(num_workers=1):
        alone = sum_gram(x)
    with dask.config.set(num_workers=5):
        xr.testing.assert_identical(sum_gram(x), alone)


@pytest.mark.parametrize("lazy", [False, True])
def test_core_dimensions_of_one_name_may_differ_in_length(lazy):
    x, y = noise(time=9), noise(time=14, run=2, cell=4)
    operands = [
        Operand(x.variable, ("time",)),
        Operand((y.chunk(3) if lazy else y).variable, ("run", "time")),
    ]
    result = map_tiles(
        lambda x, y: {"value": x[:, 8] + y[:, 1, 13]}, operands, SCALAR, cell_bytes=1
    )
    np.testing.assert_array_equal(result["value"], x[8] + y[13, 1])


def test_a_time_first_field_is_not_copied_and_an_index_is_not_repeated():
    index, field = noise(time=12), noise(time=12, lat=5, lon=7)

    def kernel(x, y):
        return {"value": np.full(len(y), len(x) == 1 and np.shares_memory(y, field.values))}

    assert map_tiles(kernel, along_time(index, field), SCALAR, cell_bytes=2**19)["value"].all()


def test_an_empty_grid_gives_empty_results():
    x = noise(time=12, cell=0)
    assert map_products(x, x)["head"].shape == (3, 0)
    assert map_products(x.chunk(time=4), x)["head"].values.shape == (3, 0)


def test_grids_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="'cell' has length 2 in one input and 3"):
        map_products(noise(time=5, cell=2), noise(time=5, cell=3))


def test_numpy_input_runs_on_as_many_threads_as_dask_would():
    meeting = threading.Barrier(3, timeout=30)

    def meet(x):
        return {"value": np.array([meeting.wait()])}

    def on_main_thread(x):
        return {"value": np.array([threading.current_thread() is threading.main_thread()])}

    operands = along_time(noise(time=4, cell=3))
    with dask.config.set(num_workers=3):
        arrivals = map_tiles(meet, operands, SCALAR, cell_bytes=2**30)["value"]
    assert sorted(arrivals.values) == [0, 1, 2]
    with dask.config.set(scheduler="synchronous"):
        assert map_tiles(on_main_thread, operands, SCALAR, cell_bytes=2**30)["value"].all()


def blas_threads():
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


@pytest.fixture
def two_blas_threads():
    # A limit set from this thread would bind every other.
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2).result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits).result()


@pytest.mark.usefixtures("two_blas_threads")
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(("cells", "expected"), [(1, 2), (60, 1)])
def test_only_a_lone_cell_keeps_the_blas_threads(cells, expected, lazy):
    def kernel(x):
        return {"value": np.full(len(x), blas_threads())}

    x = noise(time=4, cell=cells)
    result = map_tiles(kernel, along_time(x.chunk(2) if lazy else x), SCALAR, cell_bytes=2**30)
    assert (result["value"].values == expected).all()
    assert blas_threads() == 2


@pytest.mark.parametrize("verb", [map_tiles, sum_tiles])
def test_an_error_in_one_batch_reaches_the_caller(verb):
    def kernel(x):
        if x[0, 0] == 5:
            raise ArithmeticError("cell five")
        return {"value": x[:, 0] if verb is map_tiles else x.sum()}

    x = xr.DataArray(np.arange(20.0)[None], dims=("time", "cell"))
    with dask.config.set(num_workers=3), pytest.raises(ArithmeticError, match="cell five"):
        verb(kernel, along_time(x), SCALAR, cell_bytes=2**30)
