"""Read files without holding more of them than is in use."""

import math

import numpy as np
import xarray as xr
from xarray.core.types import Lock

from xcausal.execution.allocator import reusing_memory
from xcausal.execution.boxes import cut


def is_unread(variable: xr.Variable) -> bool:
    """Whether the values are still in a file that was opened without ``chunks``."""
    # xarray has no public way to ask, and `.data` would load them.
    return not variable._in_memory and variable.chunks is None


def in_pieces(variable: xr.Variable, piece_bytes: int) -> xr.Variable:
    """An unread variable as a Dask array, each chunk a run of whole chunks of the file."""
    preferred = variable.encoding.get("preferred_chunks", {})
    stored = [max(1, min(size, preferred.get(dim, 1))) for dim, size in variable.sizes.items()]
    counts = [-(-size // side) for size, side in zip(variable.shape, stored, strict=True)]
    runs = cut(counts, piece_bytes // (math.prod(stored) * variable.dtype.itemsize))
    sides = (max(run) * side for run, side in zip(runs, stored, strict=True))
    return variable.chunk(dict(zip(variable.dims, sides, strict=True)))


def after_reading(chunk: np.ndarray, lock: Lock) -> np.ndarray:
    """Get ready for the next chunk: keep freed memory, and close idle files.

    HDF5 keeps up to 64 MB of each compressed variable in each open file, and xarray keeps 128
    files open. So all but the latest are closed; xarray reopens them when it needs them.

    ``lock`` is the one under which xarray reads them. It must come through the graph as the reads'
    does, since a worker's own ``NETCDF4_PYTHON_LOCK`` is another lock.
    """
    with reusing_memory(), lock, xr.set_options(file_cache_maxsize=1):
        return chunk
