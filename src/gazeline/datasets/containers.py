"""The files that hold many samples or labels. A damaged one stops the run: it is no small loss."""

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

MAX_ROWS = 2_000_000  # of an HDF5 array


def read_lines(path: Path) -> list[tuple[int, list[str]]]:
    """The number and the words of each line that is not blank."""
    require_size(path, require_file(path).stat().st_size)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise damaged(path, "it is not UTF-8 text") from None
    return [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]


def to_numbers(words: list[str], count: int, path: Path, line: int) -> Floats:
    """The first `count` numbers, which spaces or commas separate."""
    try:
        return np.asarray_chkfinite(
            " ".join(words).replace(",", " ").split()[:count], float
        ).reshape(count)
    except ValueError:
        raise damaged(path, f"line {line} lacks its {count} numbers") from None


def read_numbers(path: Path, count: int) -> Floats:
    """(N, count), from a line each."""
    rows = [to_numbers(words, count, path, line) for line, words in read_lines(path)]
    return np.reshape(rows, (len(rows), count))


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(require_file(path), "r", locking=False) as file:
            yield file
    except (OSError, RuntimeError):
        raise damaged(path) from None


def array_in(file: h5py.File, key: str, *shape: int | None) -> Any:
    """An array that is read when it is indexed. Axes of length one at its end do not count."""
    array = file.get(key)
    if not isinstance(array, h5py.Dataset) or array.dtype.kind not in "uifb" or not array.shape:
        raise damaged(Path(file.filename), f"it has no array {key}")
    padded = (*shape, *[1] * (array.ndim - len(shape)))
    if len(padded) != array.ndim or any(
        a not in (None, b) for a, b in zip(padded, array.shape, strict=True)
    ):
        wanted = "×".join(str(size or "N") for size in shape)
        raise damaged(Path(file.filename), f"{key} has the shape {array.shape}, and not {wanted}")
    if array.shape[0] > MAX_ROWS or array.size > 2**22 * max(array.shape[0], 1):
        raise GazelineError(f"{file.filename}: {key} is far larger than any gaze dataset's.")
    return array


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(require_file(path)) as archive:
            require_size(path, sum(member.file_size for member in archive.infolist()))
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise damaged(path) from None
