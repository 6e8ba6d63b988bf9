"""Run a kernel over whole series, whatever holds them. The only layer that knows Dask."""

from xcausal.execution.operands import Operand, Output
from xcausal.execution.threads import on_one_thread
from xcausal.execution.verbs import map_tiles, sum_tiles

__all__ = ["Operand", "Output", "map_tiles", "on_one_thread", "sum_tiles"]
