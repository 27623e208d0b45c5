"""Where drawn frames go: a video with the source's own times, a picture, or a folder of them."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
from PIL import Image as Pillow

from gazeline.errors import GazelineError
from gazeline.files import atomic_write
from gazeline.geometry.patch import Image
from gazeline.media.sources import FrameSource
from gazeline.media.video import Frame
from gazeline.storage.outputs import check_output, check_outside_stage_outputs

_VIDEOS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_TICK_S = Fraction(1, 90_000)
_MAX_SIDE_PX = 16_384  # x264's own limit


def check_overlay(path: Path, source: FrameSource, *, force: bool) -> None:
    inputs = [source.path] if source.path else []
    if source.kind != "folder":
        suffixes = _VIDEOS if source.has_times else _PICTURES
        if path.suffix.lower() not in suffixes:
            raise GazelineError(f"The overlay of a {source.kind} ends in {', '.join(suffixes)}.")
        check_output(path, force=force, inputs=inputs)
        return
    check_outside_stage_outputs(path)
    ours, theirs = path.resolve(), inputs[0].resolve()
    if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
        raise GazelineError(f"Put the overlay's folder beside {inputs[0]}, and not at {path}.")
    if path.is_file() or path.suffix.lower() in _VIDEOS | _PICTURES:
        raise GazelineError(f"The overlay of a folder is a folder, and {path} is none.")
    if not force and any(path.glob("*")):
        raise GazelineError(f"{path} is not empty. Choose another, or write into it with --force.")


class OverlayWriter:
    """Draws and writes an overlay. A failure stops it and sets `problem`, but is never raised."""

    def __init__(self, path: Path, source: FrameSource) -> None:
        self.path = path
        self.problem: str | None = None
        self._is_folder = source.kind == "folder"
        self._video = _Video(path) if source.has_times else None
        self._pictures: list[Path] = []

    def add(self, frame: Frame, drawing: Callable[[], Image]) -> None:
        if self.problem:
            return
        try:
            if self._video:
                self._video.add(drawing(), frame.time_s or 0)
            else:
                self._add_picture(drawing(), frame)
        except Exception as error:  # of whatever kind, since the table matters more
            self._stop(f"The overlay {self.path} failed at {_place_of(frame)}: {error}.")

    def save_video(self, path: Path) -> bool:
        """Return whether a video was saved. Pictures are saved as they come."""
        if not self._video:
            return False
        try:
            self._video.save(path)
        except (av.FFmpegError, OSError) as error:
            self._stop(f"The overlay {path} could not be saved: {error}.")
            return False
        return True

    def make_room(self) -> bool:
        """Stop, and delete what has been drawn. Return whether there was anything."""
        if not (self._video or self._pictures):
            return False
        self._stop(f"The overlay {self.path} was given up, to make room for the table.")
        while self._pictures:
            self._pictures.pop().unlink(missing_ok=True)
        return True

    def close(self) -> None:
        if self._video:
            self._video.close()
            self._video = None

    def _stop(self, problem: str) -> None:
        self.problem = problem
        self.close()

    def _add_picture(self, image: Image, frame: Frame) -> None:
        path = self.path / f"{frame.name}.jpg" if self._is_folder else self.path
        check_outside_stage_outputs(path)  # the input's subfolders may lead into one
        with atomic_write(path, hidden=False) as aside:
            Pillow.fromarray(image).save(aside, _PICTURES[path.suffix.lower()], quality=92)
        self._pictures.append(path)


def _place_of(frame: Frame) -> str:
    return frame.name or f"{frame.time_s:.2f} s"


class _Video:
    """A video in an unnamed file, so that a killed process leaves no faces behind."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
        self._container = av.open(self._file, "w", format=_VIDEOS[path.suffix.lower()])
        options = {"preset": "veryfast", "tune": "zerolatency"}
        self._stream = self._container.add_stream("libx264", options=options)
        self._stream.pix_fmt, self._stream.codec_context.time_base = "yuv420p", _TICK_S
        self._last_tick = -1

    def add(self, image: Image, time_s: float) -> None:
        stream = self._stream
        if self._last_tick < 0:  # the codec takes only even sides
            stream.width, stream.height = (side + side % 2 for side in image.shape[1::-1])
            if max(stream.width, stream.height) > _MAX_SIDE_PX:
                raise GazelineError(f"H.264 takes no side of over {_MAX_SIDE_PX:,} pixels")
        sized = cv2.resize(image, (stream.width, stream.height))
        picture = av.VideoFrame.from_ndarray(sized, format="rgb24")  # type: ignore[arg-type]
        self._last_tick = max(round(time_s / _TICK_S), self._last_tick + 1)
        picture.pts, picture.time_base = self._last_tick, _TICK_S
        self._container.mux(stream.encode(picture))

    def save(self, path: Path) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
        self._file.seek(0)
        with atomic_write(path, hidden=False) as aside, aside.open("wb") as file:
            shutil.copyfileobj(self._file, file)

    def close(self) -> None:
        # On a full disk, each fails again as it writes what it still holds.
        with suppress(av.FFmpegError, OSError):
            self._container.close()
        with suppress(OSError):
            self._file.close()
