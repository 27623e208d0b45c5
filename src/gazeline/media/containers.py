"""The files that hold many samples or labels. A damaged one stops the run: it is no small loss."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.media.folders import require_file

MAX_BYTES = 2**30  # of a text file, or of a .mat or .zip file once unpacked
MAX_ROWS = 2_000_000  # of an HDF5 array

_MAT_HEADER_BYTES, _MAT_COMPRESSED = 128, 15


def damaged(path: Path, why: object = "") -> GazelineError:
    cause = f" ({why})" if why else ""
    return GazelineError(f"{path} is cut short or damaged{cause}. Download and unpack it again.")


def read_lines(path: Path) -> list[tuple[int, list[str]]]:
    """The number and the words of each line that is not blank."""
    _require_size(path, require_file(path).stat().st_size)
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


def read_matlab(path: Path) -> dict[str, Any]:
    """A classic .mat file, with structs as dicts and without axes of length one."""
    _require_size(path, require_file(path).stat().st_size)
    try:
        _require_size(path, _unpacked_bytes(path))
        content: dict[str, Any] = scipy.io.loadmat(path, simplify_cells=True)
    except GazelineError:
        raise
    except Exception:  # scipy raises nearly every kind on a broken file
        raise damaged(path) from None
    return content


def numbers_in(content: Any, keys: str, shape: tuple[int, ...], path: Path) -> NDArray[Any]:
    """The array under dotted `keys` of `read_matlab`'s result. A -1 in `shape` is any size."""
    try:
        for key in keys.split("."):
            content = content[key]
        array = np.asarray(content)
        sizes = [size for size in shape if size > 1]
        if array.dtype.kind in "uif" and list(array.shape[array.ndim - len(sizes) :]) == sizes:
            return np.asarray_chkfinite(array.reshape(shape))
    except (KeyError, IndexError, TypeError, ValueError):
        pass
    wanted = "×".join("N" if size < 0 else str(size) for size in shape)
    raise damaged(path, f"{keys} is not {wanted} numbers")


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
            _require_size(path, sum(member.file_size for member in archive.infolist()))
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise damaged(path) from None


def _require_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise GazelineError(f"{path} holds over 1 GiB, far more than any gaze dataset's such file.")


def _unpacked_bytes(path: Path) -> int:
    """What a .mat file's variables say of their own sizes, which a compressed one says inside."""
    total = 0
    with path.open("rb") as file:
        order = "<2I" if file.read(_MAT_HEADER_BYTES).endswith(b"IM") else ">2I"
        while tag := file.read(8):
            kind, size = struct.unpack(order, tag)
            end = file.tell() + size
            if kind == _MAT_COMPRESSED:
                size = struct.unpack(order, zlib.decompressobj().decompress(file.read(4096), 8))[1]
            if end > path.stat().st_size:
                raise EOFError
            total += size
            file.seek(end)
    return total
