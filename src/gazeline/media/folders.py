"""Finding a dataset's files, whatever their letter case, and saying what is wrong with a folder."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gazeline.errors import GazelineError

Layout = Sequence[str]  # a regular expression for the name at each depth

_ARCHIVE = r".*\.(zip|tar|tgz|gz|bz2|xz|7z|rar)"
_IMAGES = (".jpg", ".png")
_LEVELS = 3  # up and down, in which a dataset is looked for


def entries(folder: Path) -> dict[str, Path]:
    """By their names in lower case, in order, without what macOS leaves. A file has none."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return {path.name.lower(): path for path in paths if not _is_litter(path.name)}


def matches(folder: Path, *layout: str) -> list[Path]:
    found = [folder]
    for pattern in layout:
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        found = [path for parent in found for name, path in entries(parent).items() if fits(name)]
    return found


def child(folder: Path, *names: str) -> Path:
    """The path as it is spelt on disk or, if there is none, as given."""
    for name in names:
        path = folder / name
        # Listing a folder of images for each of them would be slow, and only this is usual there.
        upper_suffix = path.with_suffix(path.suffix.upper())
        found = next((each for each in (path, upper_suffix) if each.exists()), None)
        folder = found or (
            path if path.suffix in _IMAGES else entries(folder).get(name.lower(), path)
        )
    return folder


def require_file(path: Path, mend: str = "Download and unpack it again.") -> Path:
    if not path.is_file():
        raise GazelineError(f"{path} is missing. {mend}")
    return path


def find_files(folder: Path, *suffixes: str) -> list[Path]:
    """Files at any depth, in a fixed order."""
    _require_folder(folder)
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(map(_is_litter, path.relative_to(folder).parts))
    )


def require_layout(folder: Path, example: str, *layouts: Layout, mend: str = "") -> None:
    """Refuse a folder with none of `layouts`, and name the one that was meant if it is near."""
    _require_folder(folder)
    if any(matches(folder, *layout) for layout in layouts):
        return
    refuse_wrong_level(folder, example, *layouts)
    if archives := matches(folder, _ARCHIVE):
        mend = f"Unpack {archives[0]} first."
    mend = mend or "Give the folder of the unpacked dataset."
    raise GazelineError(f"{folder} has no {example}. {mend}")


def refuse_wrong_level(folder: Path, example: str, *layouts: Layout) -> None:
    """If a folder a little above or below has one of `layouts`."""
    for other in filter(_can_list, _neighbours(folder)):
        with suppress(PermissionError):
            if any(matches(other, *layout) for layout in layouts):
                raise GazelineError(
                    f"{folder} has no {example}. Give the folder {other}, which has."
                )


def _require_folder(folder: Path) -> None:
    if folder.is_file() and re.fullmatch(_ARCHIVE, folder.name, re.IGNORECASE):
        raise GazelineError(f"{folder} is an archive. Unpack it, and give the folder.")
    if not folder.is_dir():
        raise GazelineError(f"{folder} is not a folder. Give the folder that holds the data.")


def _neighbours(folder: Path) -> Iterator[Path]:
    below = [folder]
    for level in range(_LEVELS):
        yield from folder.resolve().parents[level : level + 1]
        below = [path for parent in below for path in entries(parent).values() if _can_list(path)]
        yield from below


def _can_list(path: Path) -> bool:
    return os.access(path, os.R_OK | os.X_OK) and path.is_dir()


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
