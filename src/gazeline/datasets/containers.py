"""Read the text, HDF5 and zip files in which datasets keep many samples or labels.

A damaged image is skipped, but a damaged file of this kind loses too much, so it stops the run.
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.media.paths import damaged, require_file, require_size

_MAX_HDF5_ROWS = 2_000_000
_MAX_HDF5_VALUES_PER_ROW = 2**22


def read_lines(path: Path) -> list[tuple[int, list[str]]]:
    """Return the number, counted from 1, and the words of each line that is not blank."""
    require_size(path, require_file(path).stat().st_size)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise damaged(path, "it is not UTF-8 text") from None
    return [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]


def parse_numbers(words: list[str], count: int, path: Path, line: int) -> Floats:
    """Return the first `count` numbers in a line's words, which commas may separate further."""
    fields = " ".join(words).replace(",", " ").split()
    try:
        return np.asarray_chkfinite(fields[:count], float).reshape(count)
    except ValueError:
        raise damaged(path, f"line {line} lacks its {count} numbers") from None


def read_numbers(path: Path, count: int) -> Floats:
    """Return the first `count` numbers of each line of a text file, as (lines, count)."""
    rows = [parse_numbers(words, count, path, line) for line, words in read_lines(path)]
    return np.reshape(rows, (len(rows), count))


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open an HDF5 file, and turn any failure to read it into an error that names it."""
    try:
        with h5py.File(require_file(path), "r", locking=False) as file:
            yield file
    except OSError, RuntimeError:
        raise damaged(path) from None


def hdf5_array(file: h5py.File, key: str, *shape: int | None) -> Any:
    """Return a numeric array of an HDF5 file, which is not read until it is indexed.

    It must have `shape`, in which None stands for any length. It may have more axes after those,
    if they are of length one.
    """
    path, array = Path(file.filename), file.get(key)
    if not isinstance(array, h5py.Dataset) or array.dtype.kind not in "uifb" or not array.shape:
        raise damaged(path, f"it has no array {key}")
    if not _has_shape(array.shape, shape):
        wanted = "×".join("N" if size is None else str(size) for size in shape)
        raise damaged(path, f"{key} has the shape {array.shape}, and not {wanted}")
    rows = array.shape[0]
    if rows > _MAX_HDF5_ROWS or array.size > _MAX_HDF5_VALUES_PER_ROW * max(rows, 1):
        raise GazelineError(f"{path}: {key} is far larger than any gaze dataset's.")
    return array


def _has_shape(actual: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    if len(actual) < len(wanted) or any(size != 1 for size in actual[len(wanted) :]):
        return False
    return all(size is None or size == actual[axis] for axis, size in enumerate(wanted))


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip file, and turn any failure to read it into an error that names it."""
    try:
        with zipfile.ZipFile(require_file(path)) as archive:
            require_size(path, sum(member.file_size for member in archive.infolist()))
            yield archive
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        raise damaged(path) from None
