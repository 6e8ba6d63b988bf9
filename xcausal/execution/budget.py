"""How much memory a computation may use."""

import functools
from pathlib import Path

import dask.config
import psutil
from dask.utils import parse_bytes

SETTING = "xcausal.memory"

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@functools.cache
def machine_memory() -> int:
    """The bytes of RAM, or of a container's share of it."""
    total = int(psutil.virtual_memory().total)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return total if limit == "max" else min(total, int(limit))


def memory_budget(memory: int | None = None) -> int:
    """The setting ``xcausal.memory`` in bytes, by default a quarter of ``memory`` or of RAM."""
    setting = dask.config.get(SETTING, None)
    if setting is None:
        return (memory or machine_memory()) // 4
    try:
        budget = parse_bytes(setting)
    except (AttributeError, ValueError):
        budget = 0
    if budget <= 0:
        raise ValueError(
            f"The Dask setting {SETTING} must be a size such as '2GB', not {setting!r}."
        )
    return budget
