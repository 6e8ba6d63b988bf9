"""Small kernels whose answers xarray can give by other means."""

import dask.array as da
import numpy as np
import xarray as xr

from xcausal.execution import Operand, Output, map_tiles, sum_tiles

SIZES = {"time": 12, "member": 3, "lat": 5, "lon": 7}


def products(x, y):
    product = x.astype(float) * y
    return {"dot": product.sum(-1), "head": product[:, :3], "unwanted": None}


def gram(x):
    return {"gram": x.T.astype(float) @ x, "count": len(x)}


def along_time(*arrays):
    return [Operand(array.variable, ("time",)) for array in arrays]


def map_products(x, y, cell_bytes=2**20):
    outputs = {"dot": Output({}, np.float64), "head": Output({"lag": 3}, np.float32)}
    return xr.Dataset(map_tiles(products, along_time(x, y), outputs, cell_bytes=cell_bytes))


def sum_gram(x, keep=()):
    steps = x.sizes["time"]
    outputs = {"gram": Output({"a": steps, "b": steps}, np.float64), "count": Output({}, int)}
    return xr.Dataset(sum_tiles(gram, along_time(x), outputs, cell_bytes=2**20, keep=keep))


def assert_products(result, x, y):
    product = (x.astype(float) * y).compute()
    head = product.isel(time=slice(3)).rename(time="lag").astype(np.float32)
    expected = xr.Dataset({"dot": product.sum("time", skipna=False), "head": head})
    xr.testing.assert_allclose(result.compute(), expected, check_dim_order=False)


def noise(seed=0, **sizes):
    values = np.random.default_rng(seed).standard_normal(tuple(sizes.values()), np.float32)
    return xr.DataArray(values, dims=tuple(sizes))


def chunk_at_random(array, rng):
    chunks = {}
    for dim, size in array.sizes.items():
        edges = np.unique([0, size, *rng.integers(0, size, rng.integers(0, 4))])
        chunks[dim] = tuple(np.diff(edges).tolist())
    return array.chunk(chunks)


class Logged:
    """An array that notes each read in a file, so that reads in other processes count too."""

    def __init__(self, values, log, good_reads=None):
        self.values, self.log, self.good_reads = values, log, good_reads
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

    def __getitem__(self, box):
        with self.log.open("a") as log:
            log.write(f"{box}\n")
        if self.good_reads and self.log.read_text().count("\n") > self.good_reads:
            raise OSError("damaged file")
        return self.values[box]


def logged(array, log, steps=10, good_reads=None):
    """``array`` in chunks of ``steps`` along its first dimension, with reads noted in ``log``."""
    source = Logged(array.values, log, good_reads)
    chunks = (steps, *array.shape[1:])
    lazy = da.from_array(source, chunks, name=False, meta=np.empty((0,) * array.ndim, array.dtype))
    return array.copy(data=lazy)


def assert_read_once(log, chunks):
    reads = log.read_text().splitlines()
    assert len(reads) == len(set(reads)) == chunks
