"""Files that appear whole or not at all, and never in place of an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xcausal.cli.inputs import is_zarr


def check_destination(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse a destination that cannot be written, or must not be."""
    name = repr(str(path))
    for source in inputs:
        nested = path.is_relative_to(source) or source.is_relative_to(path)
        if nested or (path.exists() and path.samefile(source)):
            raise ValueError(
                f"Writing {name} would change the input {str(source)!r}. Choose another."
            )
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {name}: there is no folder {str(path.parent)!r}.")
    if not os.access(path.parent, os.W_OK):
        raise ValueError(f"Cannot write {name}: its folder is read-only.")
    if not path.exists():
        return
    if not (path.is_file() or is_zarr(path)):
        raise ValueError(f"{name} exists and is neither a file nor a Zarr store. Choose another.")
    if not overwrite:
        raise ValueError(f"{name} exists. Add --overwrite to replace it.")


@contextmanager
def whole_or_nothing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a draft to write, in a hidden folder beside ``path``, and rename it on success."""
    with tempfile.TemporaryDirectory(
        prefix=".xcausal-partial-", dir=path.parent, ignore_cleanup_errors=True
    ) as folder:
        draft = Path(folder, f"draft{path.suffix}")
        yield draft
        _flush(draft)
        # Another job may have taken the name while this one ran.
        check_destination(path, (), overwrite)
        if path.exists() and (path.is_dir() or draft.is_dir()):
            path.rename(Path(folder, "replaced"))
        draft.replace(path)


def _flush(draft: Path) -> None:
    """A network disk may report that it is full only now."""
    for file in filter(Path.is_file, (draft, *draft.rglob("*"))):
        with file.open("r+b") as opened:
            os.fsync(opened.fileno())
