"""From the files on the command line to lazy series."""

import glob
import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import xarray as xr

from xcausal.execution.running import lazily
from xcausal.labels import choose_state, pick
from xcausal.labels.options import listing
from xcausal.labels.time_dim import time_dims


class Inputs(ExitStack):
    """The files of one command. Each is opened once, and closed on leaving the context."""

    def __init__(self, patterns: Sequence[str], dim: str | None) -> None:
        super().__init__()
        self._dim = dim
        self._opened: dict[Path, xr.Dataset] = {}
        self._given = self._open(patterns)

    @property
    def paths(self) -> list[Path]:
        return list(self._opened)

    def series(self, spec: str) -> xr.DataArray:
        """The variable ``NAME`` of the command's files, or ``FILES:NAME``, joined across files."""
        files, name = self._given, spec
        if ":" in spec and not any(spec in dataset for dataset in files.values()):
            pattern, _, name = spec.rpartition(":")
            files = self._open([pattern])
        if not files:
            raise ValueError(f"No file is given for {name!r}. List FILES, or write FILE:{name}.")
        # Looked up among all the files' variables first, so that a misspelling gets every choice.
        pick({key: None for dataset in files.values() for key in dataset.data_vars}, name)
        parts = {
            path: lazily(pick(dataset, name, dim=self._dim)[0])
            for path, dataset in files.items()
            if name in dataset.data_vars
        }
        return _join(name, parts)

    def measurements(self) -> list[str]:
        """The variables along time. Files that have no time, such as masks, add none."""
        timed = [data for data in self._given.values() if self._dim in data.dims or time_dims(data)]
        if not self._given:
            raise ValueError("No file is given. List FILES, or write --variable FILE:NAME.")
        states = (choose_state(data, dim=self._dim) for data in timed or self._given.values())
        return list(dict.fromkeys(name for state in states for name in state))

    def _open(self, patterns: Iterable[str]) -> dict[Path, xr.Dataset]:
        paths = [path for pattern in patterns for path in _expand(pattern)]
        for path in paths:
            if path not in self._opened:
                self._opened[path] = self.enter_context(_open_dataset(path))
        return {path: self._opened[path] for path in paths}


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def _expand(pattern: str) -> list[Path]:
    """Absolute paths, since a cluster's workers have their own working directories."""
    pattern = os.path.expanduser(pattern)
    found = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
    if not found:
        raise ValueError(f"No file matches {pattern!r}.")
    return [Path(path).resolve() for path in found]


def _open_dataset(path: Path) -> xr.Dataset:
    if path.is_dir() and not is_zarr(path):
        raise ValueError(
            f"{str(path)!r} is a folder, not a Zarr store. Name its files: {str(path / '*.nc')!r}."
        )
    engine = "zarr" if path.is_dir() else "netcdf4"
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            raw = xr.open_dataset(path, engine=engine, decode_times=False, decode_timedelta=False)
    except OSError as error:
        raise ValueError(
            f"Cannot read {str(path)!r} as NetCDF or Zarr: {error.strerror}."
        ) from error
    return _dated(raw)


def _dated(raw: xr.Dataset) -> xr.Dataset:
    """Decode the times where xarray can. The analyses read the rest, such as "months since"."""
    try:
        # Microseconds reach past 2262, so the files of a long run all get one type of date.
        dates = xr.coders.CFDatetimeCoder(time_unit="us")
        with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
            return xr.decode_cf(raw, decode_times=dates, decode_timedelta=False)
    except ValueError:
        return raw


def _join(name: str, parts: dict[Path, xr.DataArray]) -> xr.DataArray:
    arrays = list(parts.values())
    if len(arrays) == 1:
        return arrays[0]
    _check_units(name, parts)
    problem = (
        f"The {len(parts)} files that hold {name!r} ({listing((path.name for path in parts), 3)}) "
        "do not join into one record"
    )
    fix = "Give one run on one grid, and pick a variable's own files with FILES:NAME."
    try:
        joined = xr.combine_by_coords(
            [array.to_dataset() for array in arrays],
            data_vars="all",
            coords="minimal",
            compat="override",
            join="exact",
            combine_attrs="override",
        )[name]
    except (ValueError, TypeError) as error:
        raise ValueError(f"{problem}: {str(error).rstrip('.')}. {fix}") from error
    # Of two files with the same coordinates, xarray keeps one without a word.
    if joined.size != sum(array.size for array in arrays):
        raise ValueError(f"{problem}: some cover the same times and places. {fix}")
    return joined


def _check_units(name: str, parts: dict[Path, xr.DataArray]) -> None:
    """Joining keeps the first file's units, whatever the others say."""
    (first_path, first), *others = parts.items()
    for path, array in others:
        for key in (name, *(dim for dim in first.dims if dim in array.dims)):
            ours, theirs = (
                (a if key == name else a[key]).attrs.get("units") for a in (first, array)
            )
            if ours != theirs:
                raise ValueError(
                    f"{key!r} is in {ours!r} in {first_path.name!r} and in {theirs!r} in "
                    f"{path.name!r}. Convert the files to one unit first."
                )
