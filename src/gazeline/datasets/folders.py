"""Finding a dataset's files, whatever their letter case, and saying what is wrong with a folder."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.media.paths import ARCHIVE_PATTERN, is_hidden, require_folder

Layout = Sequence[str]  # a regular expression for the name at each depth

_IMAGES = (".jpg", ".png")
_LEVELS = 3  # up and down, in which a dataset is looked for


def entries(folder: Path) -> dict[str, Path]:
    """By their names in lower case, in order, without what macOS leaves. A file has none."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return {path.name.lower(): path for path in paths if not is_hidden(path.name)}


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


def require_layout(folder: Path, example: str, *layouts: Layout, mend: str = "") -> None:
    """Refuse a folder with none of `layouts`, and name the one that was meant if it is near."""
    require_folder(folder)
    if any(matches(folder, *layout) for layout in layouts):
        return
    refuse_wrong_level(folder, example, *layouts)
    if archives := matches(folder, ARCHIVE_PATTERN):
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


def _neighbours(folder: Path) -> Iterator[Path]:
    below = [folder]
    for level in range(_LEVELS):
        yield from folder.resolve().parents[level : level + 1]
        below = [path for parent in below for path in entries(parent).values() if _can_list(path)]
        yield from below


def _can_list(path: Path) -> bool:
    return os.access(path, os.R_OK | os.X_OK) and path.is_dir()
