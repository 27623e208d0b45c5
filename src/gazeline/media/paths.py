"""Find input files, and say what is wrong with one that is missing, damaged or too large."""

import os
import re
from pathlib import Path

from gazeline.errors import GazelineError

ARCHIVE_PATTERN = r".*\.(zip|tar|tgz|gz|bz2|xz|7z|rar)"
MAX_BYTES = 2**30  # of a file that is read into memory whole


def find_files(folder: Path, *suffixes: str) -> list[Path]:
    """Return the sorted files, at any depth, that have one of these lower-case suffixes."""
    require_folder(folder)
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(is_hidden(name) for name in path.relative_to(folder).parts)
    )


def is_hidden(name: str) -> bool:
    """Return whether this is a dot file, or the folder that macOS adds to its zip files."""
    return name.startswith(".") or name == "__MACOSX"


def natural_order(path: Path | str) -> str:
    """Return a key for sorting, by which 2.png comes before 10.png."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def printable(name: str) -> str:
    """Escape the bytes of a file's name that are not UTF-8, since a table holds only text."""
    return os.fsencode(name).decode(errors="backslashreplace")


def require_folder(folder: Path) -> None:
    """Raise a `GazelineError` unless `folder` is a folder."""
    if folder.is_file() and re.fullmatch(ARCHIVE_PATTERN, folder.name, re.IGNORECASE):
        raise GazelineError(f"{folder} is an archive. Unpack it, and give the folder.")
    if not folder.is_dir():
        raise GazelineError(f"{folder} is not a folder. Give the folder that holds the data.")


def require_file(path: Path, advice: str = "Download and unpack it again.") -> Path:
    """Return `path` if it is a file, and otherwise raise a `GazelineError` with this advice."""
    if not path.is_file():
        raise GazelineError(f"{path} is missing. {advice}")
    return path


def require_size(path: Path, size_bytes: int) -> None:
    """Raise a `GazelineError` if the content of `path` is too large to read into memory."""
    if size_bytes > MAX_BYTES:
        raise GazelineError(f"{path} holds over 1 GiB, which is the limit for this kind of file.")


def damaged(path: Path, cause: str = "") -> GazelineError:
    """Return the error to raise for a downloaded file that cannot be read."""
    detail = f" ({cause})" if cause else ""
    return GazelineError(f"{path} is cut short or damaged{detail}. Download and unpack it again.")
