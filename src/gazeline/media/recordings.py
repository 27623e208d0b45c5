"""The layout of a folder of recordings, which `record` writes and `predict` and training read.

Each video is a person's, as `ann.mp4`, or one of their sessions, as `ann/monday.mp4`. Beside it may
lie the targets that they looked at, as `ann.targets.csv` or `ann/monday.targets.csv`.
"""

import glob
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.media.paths import find_files, is_hidden, natural_order, printable, require_folder
from gazeline.progress import say
from gazeline.storage.tables.formats import SUFFIXES as TABLE_SUFFIXES

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".ogv", ".mxf", ".y4m"),
)

_TARGETS_SUFFIX = ".targets"  # which stands before the table's own suffix
_MAX_NAME_BYTES = 100
# A folder may be copied to any system, so a name must also suit Windows, which allows the least.
_FORBIDDEN_CHARACTERS = '/\\:*?"<>|'
_DEVICE_NAMES = r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?"


@dataclass(frozen=True)
class Recording:
    """A recording is one video of one person.

    Attributes:
        person: The name of the video, or of the folder in which it lies.
        session: The video's path inside the person's folder, without its suffix, or None if the
            video is named after the person.
        video: The video's file.
        targets: The table of the targets that the person looked at, or None if there is none.
    """

    person: str
    session: str | None
    video: Path
    targets: Path | None

    @property
    def name(self) -> str:
        """Return PERSON or PERSON/SESSION, which no other recording of its folder has."""
        return self.person if self.session is None else f"{self.person}/{self.session}"


def find_recordings(given: Path | str) -> list[Recording]:
    """Return the recordings in a folder, at any depth, or those that a wildcard matches.

    A wildcard, such as `study/*/monday.mp4`, chooses among the recordings of the folder that stands
    before its first pattern. The result is in natural order, and is empty if there is no video.

    Raises:
        GazelineError: `given` is neither, or two files claim the same recording.
    """
    if not is_wildcard(given):
        folder = Path(given)
        recordings = recordings_of(_videos_in(folder), folder)
        _mention_unused_targets(folder, recordings)
        return recordings
    parts = Path(given).parts
    fixed_parts = list(itertools.takewhile(lambda part: not glob.has_magic(part), parts))
    folder = Path(*fixed_parts)
    require_folder(folder)
    pattern = str(Path(*parts[len(fixed_parts) :]))
    matches = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    videos = videos_among(folder / match for match in matches)
    return recordings_of(videos, folder)


def is_wildcard(given: Path | str) -> bool:
    """Return whether this is a pattern, and not the name of a file such as `ann [2].mp4`."""
    return glob.has_magic(str(given)) and not os.path.lexists(given)


def videos_among(paths: Iterable[Path]) -> list[Path]:
    """Return the videos among these paths, and those inside the folders among them, once each."""
    videos = []
    for path in paths:
        if is_hidden(path.name) and path.name != "..":
            continue
        if path.is_dir():
            videos += _videos_in(path)
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            videos.append(path)
    return list(dict.fromkeys(videos))


def recordings_of(videos: Iterable[Path], folder: Path) -> list[Recording]:
    """Name videos by their places inside `folder`, and find their targets."""
    by_name: dict[str, Recording] = {}
    for video in videos:
        path = video.relative_to(folder).with_suffix("").as_posix()
        # macOS may store é as two characters, which would make a second person of one name.
        person, _, session = unicodedata.normalize("NFC", printable(path)).partition("/")
        recording = Recording(person, session if session else None, video, find_targets(video))
        if recording.name in by_name:
            raise GazelineError(
                f"{by_name[recording.name].video} and {video} are both the recording "
                f"{recording.name}. Rename one, or move it out of the folder."
            )
        by_name[recording.name] = recording
    return sorted(by_name.values(), key=_person_and_session)


def find_targets(video: Path) -> Path | None:
    """Return the table of targets that lies beside a video, or None if there is none."""
    tables = [targets_path(video, suffix) for suffix in TABLE_SUFFIXES]
    found = [table for table in tables if table.exists()]
    if len(found) > 1:
        raise GazelineError(f"{found[0]} and {found[1]} are both {video}'s targets. Keep one.")
    return found[0] if found else None


def targets_path(video: Path, suffix: str = ".csv") -> Path:
    """Return where a video's targets belong.

    >>> targets_path(Path("ann.b.webm")).name
    'ann.b.targets.csv'
    """
    return video.with_name(f"{video.stem}{_TARGETS_SUFFIX}{suffix}")


def video_path(folder: Path, person: str, session: str | None, suffix: str) -> Path:
    """Return where a new recording's video belongs, which is always inside `folder`."""
    check_name(person, "person")
    if session is None:
        return folder / f"{person}{suffix}"
    check_name(session, "session")
    return folder / person / f"{session}{suffix}"


def check_name(name: str, kind: str = "person") -> None:
    """Refuse a person's or a session's name that would not stay one visible file's name."""
    if not name:
        fault = "is empty"
    elif not name.isprintable() or any(character in _FORBIDDEN_CHARACTERS for character in name):
        fault = f"has a control character or one of {' '.join(_FORBIDDEN_CHARACTERS)}"
    elif name != name.strip(" ."):
        fault = "starts or ends with a dot or a space"
    elif is_hidden(name) or re.fullmatch(_DEVICE_NAMES, name, re.IGNORECASE):
        fault = "is reserved by macOS or Windows"
    elif len(name.encode()) > _MAX_NAME_BYTES:
        fault = f"is over {_MAX_NAME_BYTES} bytes long"
    else:
        return
    raise GazelineError(f"The {kind}'s name {name!r} {fault}, so no file can have it.")


def _videos_in(folder: Path) -> list[Path]:
    return [path for path in find_files(folder, *VIDEO_SUFFIXES) if not path.is_dir()]


def _person_and_session(recording: Recording) -> tuple[str, str, str]:
    session = "" if recording.session is None else recording.session
    # The plain name keeps p1 and p01 apart, whose natural order is the same.
    return natural_order(recording.person), recording.person, natural_order(session)


def _mention_unused_targets(folder: Path, recordings: list[Recording]) -> None:
    """Name each table of targets that has no video, since a misspelt name would go unnoticed."""
    if not recordings:
        return
    used = [recording.targets for recording in recordings if recording.targets]
    for table in find_files(folder, *TABLE_SUFFIXES):
        if table.stem.lower().endswith(_TARGETS_SUFFIX) and not any(map(table.samefile, used)):
            say(f"{table} is not used. The targets of NAME.mp4 are called NAME.targets.csv.")
