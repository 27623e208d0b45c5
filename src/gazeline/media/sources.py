"""Work out what a user names: many recordings, or one video, picture, folder or camera."""

import os
import re
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from gazeline.errors import GazelineError, UnusableError
from gazeline.media.images import SUFFIXES, read_image
from gazeline.media.paths import find_files, natural_order, printable
from gazeline.media.recordings import (
    VIDEO_SUFFIXES,
    Recording,
    find_recordings,
    find_targets,
    is_wildcard,
    recordings_of,
    videos_among,
)
from gazeline.media.video import Frame, video_frames
from gazeline.progress import say, track

type Given = Path | str | int  # a file, a folder, a wildcard or a camera's number
type SourceKind = Literal["video", "picture", "folder", "camera"]

# The last three cannot be decoded. They are listed so that the user hears why they are skipped.
_PICTURE_SUFFIXES = (*SUFFIXES, ".heic", ".heif", ".avif")
_CAMERA_PATTERN = r"\d{1,3}|/dev/video\d+"
_CAMERA_SIZE_PX = (1280, 720)  # A camera starts at 640×480, where eyes are needlessly small.


@dataclass(frozen=True)
class FrameSource:
    """An input to prediction, which is not opened until `frames` is iterated.

    Attributes:
        kind: What sort of input it is.
        name: The name that the people in it are named after.
        path: Its file or folder, or None for a camera.
        frames: A function that yields its frames in order.
    """

    kind: SourceKind
    name: str
    path: Path | None
    frames: Callable[[], Generator[Frame]]

    @property
    def has_times(self) -> bool:
        """Return whether the frames are one recording, in which each has a time."""
        return self.kind in ("video", "camera")


def find_input(
    given: Given | Sequence[Given], size_px: tuple[int, int] | None = None
) -> FrameSource | list[Recording]:
    """Return the recordings of a folder, a wildcard or several paths, or else `find_source`'s."""
    names = [given] if isinstance(given, str | os.PathLike | int) else list(given)
    if len(names) != 1:
        recordings = _listed_recordings([Path(os.path.abspath(str(name))) for name in names])  # noqa: PTH100
    elif is_wildcard(str(names[0])) or _is_folder_of_videos(str(names[0])):
        recordings = find_recordings(str(names[0]))
    else:
        return find_source(names[0], size_px)
    if not recordings:
        where = names[0] if len(names) == 1 else f"these {len(names)} paths"
        raise GazelineError(f"There is no video in {where}. For pictures, give their folder.")
    return recordings


def _listed_recordings(paths: list[Path]) -> list[Recording]:
    """Name the videos among absolute paths by their places in the folder that holds them all."""
    for path in paths:
        if not os.path.lexists(path):
            raise GazelineError(f"{path} is no file or folder.")
    if not paths:
        return []
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    return recordings_of(videos_among(paths), folder)


def _is_folder_of_videos(given: str) -> bool:
    """Return whether a folder holds targets, or more videos than pictures."""
    folder = Path(given)
    if not given or not folder.is_dir():
        return False
    videos = find_files(folder, *VIDEO_SUFFIXES)
    if any(map(find_targets, videos)) or len(videos) > len(find_files(folder, *_PICTURE_SUFFIXES)):
        return True
    if videos:
        say(f"Only the pictures are read. For the videos, give '{folder / '*'}' in quotes.")
    return False


def find_source(given: Given, size_px: tuple[int, int] | None = None) -> FrameSource:
    """Work out which single input a user means.

    Args:
        given: A file, a folder or a camera's number.
        size_px: The width and height to ask a camera for.
    """
    if given == "":
        raise GazelineError("The input is empty. Name a file, a folder or a camera's number.")
    path = Path(str(given))
    if path.is_dir():
        frames = partial(_folder_frames, path, _list_pictures(path))
        return FrameSource("folder", printable(path.resolve().name), path, frames)
    if path.is_file() and path.suffix.lower() in _PICTURE_SUFFIXES:
        return FrameSource("picture", printable(path.stem), path, partial(_picture_frames, path))
    if path.is_file():
        return FrameSource("video", printable(path.stem), path, partial(video_frames, path))
    if re.fullmatch(_CAMERA_PATTERN, str(given)):
        frames = partial(_camera_frames, str(given), size_px or _CAMERA_SIZE_PX)
        return FrameSource("camera", "camera", None, frames)
    raise GazelineError(f"{given} is no file or folder. For a camera, give its number, such as 0.")


def _list_pictures(folder: Path) -> list[Path]:
    """Return a folder's pictures in natural order, in which 2.png comes before 10.png."""
    paths = find_files(folder, *_PICTURE_SUFFIXES)
    if not paths:
        raise GazelineError(
            f"{folder} holds no video, and no {', '.join(SUFFIXES)} file. Give a dataset with "
            "--dataset."
        )
    return sorted(paths, key=natural_order)


def _picture_frames(path: Path) -> Generator[Frame]:
    frame = _read_picture(path, path.name)
    if frame.problem:
        raise GazelineError(f"{path} is {frame.problem}.")
    yield frame


def _folder_frames(folder: Path, paths: list[Path]) -> Generator[Frame]:
    for path in track(paths, "pictures"):
        yield _read_picture(path, path.relative_to(folder).as_posix())


def _read_picture(path: Path, name: str) -> Frame:
    try:
        return Frame(read_image(path, 3), name=printable(name))
    except UnusableError as reason:
        problem = str(reason)
        if path.suffix.lower() not in SUFFIXES:
            problem += "; save it as JPEG"
        return Frame(None, name=printable(name), problem=problem)


def _camera_frames(name: str, size_px: tuple[int, int]) -> Generator[Frame]:
    # Otherwise each of OpenCV's drivers prints its own complaint about a missing camera.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    camera = cv2.VideoCapture(int(name.removeprefix("/dev/video")))
    try:
        camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # Raw frames are slower.
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])
        camera.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # A queued frame would get too late a time.
        is_read, image = camera.read()
        if not is_read:
            raise GazelineError(
                f"Camera {name} is missing, in use or not allowed. Cameras count from 0."
            )
        say(f"Reading camera {name} at {image.shape[1]}×{image.shape[0]}. Ctrl-C stops and saves.")
        start_s, time_s = time.monotonic(), 0.0
        while is_read:
            rgb = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)
            yield Frame(rgb, round(time_s, 6))
            is_read, image = camera.read()
            time_s = time.monotonic() - start_s
        raise GazelineError(f"Camera {name} stopped after {time_s:.1f} s.")
    finally:
        camera.release()
