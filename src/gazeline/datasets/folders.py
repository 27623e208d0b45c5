"""Find a dataset's files whatever their letter case, and say what is wrong with its folder."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.media.paths import ARCHIVE_PATTERN, is_hidden, require_folder

type Layout = Sequence[str]  # a regular expression for the name at each depth

_IMAGE_SUFFIXES = (".jpg", ".png")
_SEARCH_LEVELS = 3  # How far above and below a wrong folder the right one is looked for.


def matches(folder: Path, *layout: str) -> list[Path]:
    r"""Return the sorted paths below a folder whose names match one regular expression per level.

    For example, `matches(folder, r"p\d+", r".*\.jpg")` finds p00/0001.JPG. Letter case is ignored,
    and so are hidden files.
    """
    found = [folder]
    for pattern in layout:
        parents, found = found, []
        for parent in parents:
            for name, path in _entries(parent).items():
                if re.fullmatch(pattern, name, re.IGNORECASE):
                    found.append(path)
    return found


def path_in(folder: Path, *names: str) -> Path:
    """Join names to a folder in the letter case that they have on disk, or else as given."""
    for name in names:
        folder = _entry(folder, name)
    return folder


def require_layout(folder: Path, example: str, *layouts: Layout, advice: str = "") -> None:
    """Refuse a folder in which none of the layouts matches, and name the right one if it is near.

    Args:
        folder: The folder that the user gave.
        example: A path that the dataset has, for the message.
        *layouts: Each is the patterns that `matches` takes.
        advice: What to tell the user if no likelier cause is found.
    """
    require_folder(folder)
    if _has_layout(folder, layouts):
        return
    for other in _nearby_folders(folder):
        with suppress(PermissionError):
            if _can_list(other) and _has_layout(other, layouts):
                raise GazelineError(
                    f"{folder} has no {example}. Give the folder {other}, which has."
                )
    archives = matches(folder, ARCHIVE_PATTERN)
    if archives:
        advice = f"Unpack {archives[0]} first."
    elif not advice:
        advice = "Give the folder of the unpacked dataset."
    raise GazelineError(f"{folder} has no {example}. {advice}")


def _has_layout(folder: Path, layouts: Sequence[Layout]) -> bool:
    return any(matches(folder, *layout) for layout in layouts)


def _entries(folder: Path) -> dict[str, Path]:
    """Return a folder's visible entries, sorted and by lower-case name. A file has none."""
    if not folder.is_dir():
        return {}
    paths = sorted(folder.iterdir())
    return {path.name.lower(): path for path in paths if not is_hidden(path.name)}


def _entry(folder: Path, name: str) -> Path:
    path = folder / name
    for spelling in (path, path.with_suffix(path.suffix.upper())):
        if spelling.exists():
            return spelling
    if path.suffix in _IMAGE_SUFFIXES:
        return path  # Listing a large folder for each of its missing images would be slow.
    return _entries(folder).get(name.lower(), path)


def _nearby_folders(folder: Path) -> Iterator[Path]:
    """Yield the folders a little above and below this one, the nearest first."""
    above = folder.resolve().parents
    below = [folder]
    for level in range(_SEARCH_LEVELS):
        if level < len(above):
            yield above[level]
        parents, below = below, []
        for parent in parents:
            below += [path for path in _entries(parent).values() if _can_list(path)]
        yield from below


def _can_list(path: Path) -> bool:
    return os.access(path, os.R_OK | os.X_OK) and path.is_dir()
