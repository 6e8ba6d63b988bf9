"""Files that appear whole or not at all, and never in place of an input."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xcausal.cli.inputs import is_zarr

_drafts: set[Path] = set()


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
    folder = path.with_name(f".xcausal-partial-{uuid.uuid4().hex}")
    draft = folder / f"draft{path.suffix}"
    _drafts.add(folder)
    try:
        folder.mkdir()
        yield draft
        _flush(draft)
        # Another job may have taken the name while this one ran.
        check_destination(path, (), overwrite)
        # From here on the folder may hold the only copy of the old output.
        _drafts.remove(folder)
        if path.exists() and (path.is_dir() or draft.is_dir()):
            path.rename(folder / "replaced")
        draft.replace(path)
        _drafts.add(folder)
    finally:
        remove_drafts()


def remove_drafts() -> None:
    for folder in list(_drafts):
        shutil.rmtree(folder, ignore_errors=True)
        _drafts.discard(folder)


def _flush(draft: Path) -> None:
    """A network disk may report that it is full only now."""
    for file in filter(Path.is_file, (draft, *draft.rglob("*"))):
        with file.open("r+b") as opened:
            os.fsync(opened.fileno())
