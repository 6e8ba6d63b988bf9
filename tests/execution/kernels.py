"""Small kernels whose answers xarray can give by other means."""

import numpy as np
import xarray as xr

from xcausal.execution import Operand, Output, map_tiles, sum_tiles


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
