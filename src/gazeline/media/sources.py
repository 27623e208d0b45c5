"""Frames from whatever a user names: a video, a picture, a folder of pictures or a camera."""

import os
import re
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from gazeline.errors import GazelineError, UnusableError
from gazeline.media.images import SUFFIXES, read_image
from gazeline.media.paths import find_files
from gazeline.media.video import Frame, video_frames
from gazeline.progress import say, track

_PICTURES = (*SUFFIXES, ".heic", ".heif", ".avif")  # the last get a reason, and not silence
_CAMERA = r"\d{1,3}|/dev/video\d+"
_CAMERA_SIZE_PX = (1280, 720)  # a camera starts at 640×480, where eyes are needlessly small


@dataclass(frozen=True)
class FrameSource:
    kind: Literal["video", "picture", "folder", "camera"]
    name: str  # that its faces are named after
    path: Path | None
    frames: Callable[[], Generator[Frame]]

    @property
    def has_times(self) -> bool:
        return self.kind in ("video", "camera")


def find_source(given: Path | str | int, size_px: tuple[int, int] | None = None) -> FrameSource:
    """A number is a camera, which is asked for `size_px`."""
    path = Path(str(given))
    if given == "":
        raise GazelineError("The input is empty. Name a file, a folder or a camera's number.")
    if path.is_dir():
        return FrameSource(
            "folder", _text(path.resolve().name), path, partial(_pictures, path, _listed(path))
        )
    if path.is_file() and path.suffix.lower() in _PICTURES:
        return FrameSource("picture", _text(path.stem), path, partial(_picture, path))
    if path.is_file():
        return FrameSource("video", _text(path.stem), path, partial(video_frames, path))
    if re.fullmatch(_CAMERA, str(given)):
        return FrameSource("camera", "camera", None, partial(_camera, str(given), size_px))
    raise GazelineError(f"{given} is no file or folder. For a camera, give its number, such as 0.")


def _listed(folder: Path) -> list[Path]:
    if not (paths := find_files(folder, *_PICTURES)):
        raise GazelineError(
            f"{folder} holds no {', '.join(SUFFIXES)} file. Give videos one at a time, and a "
            "dataset with --dataset."
        )
    # 2.png comes before 10.png.
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), str(path)))


def _picture(path: Path) -> Generator[Frame]:
    if (frame := _read(path, path.name)).problem:
        raise GazelineError(f"{path} is {frame.problem}.")
    yield frame


def _pictures(folder: Path, paths: list[Path]) -> Generator[Frame]:
    for path in track(paths, "pictures"):
        yield _read(path, path.relative_to(folder).as_posix())


def _read(path: Path, name: str) -> Frame:
    try:
        return Frame(read_image(path, 3), name=_text(name))
    except UnusableError as reason:
        mend = "; save it as JPEG" * (path.suffix.lower() not in SUFFIXES)
        return Frame(None, name=_text(name), problem=f"{reason}{mend}")


def _text(name: str) -> str:
    """A file's name may be any bytes, and a table holds text."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _camera(name: str, size_px: tuple[int, int] | None) -> Generator[Frame]:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # each driver would complain
    camera = cv2.VideoCapture(int(name.removeprefix("/dev/video")))
    try:
        width_px, height_px = size_px or _CAMERA_SIZE_PX
        camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # raw frames come slowly
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, width_px)
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, height_px)
        camera.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # a queued frame would get too late a time
        is_read, image = camera.read()
        if not is_read:
            raise GazelineError(
                f"Camera {name} is missing, in use or not allowed. Cameras count from 0."
            )
        say(f"Reading camera {name} at {image.shape[1]}×{image.shape[0]}. Ctrl-C stops and saves.")
        start_s = now_s = time.monotonic()
        while is_read:
            rgb = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)
            yield Frame(rgb, round(now_s - start_s, 6))
            (is_read, image), now_s = camera.read(), time.monotonic()
        raise GazelineError(f"Camera {name} stopped after {now_s - start_s:.1f} s.")
    finally:
        camera.release()
