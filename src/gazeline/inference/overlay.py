"""This module draws each face's gaze on its frame, and writes the drawn frames.

The overlay of a video or a camera is a video with the same times, that of a picture is a picture,
and that of a folder is a folder of pictures.
"""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image as Pillow

from gazeline.errors import GazelineError
from gazeline.files import atomic_write
from gazeline.geometry.angles import Floats, to_vector
from gazeline.geometry.eyeball import EYEBALL_CENTRE, IRIS_CENTRE, IRIS_EDGE
from gazeline.geometry.patch import Image
from gazeline.inference.face_gaze import Eye, FaceGaze
from gazeline.media.sources import FrameSource
from gazeline.media.video import Frame
from gazeline.storage.outputs import check_output, check_outside_stage_outputs

IRIS_RGB = (0, 255, 120)
GAZE_RGB = (255, 215, 0)
_EYEBALL_RGB = (90, 190, 255)
_INVALID_RGB = (255, 90, 90)
_SHADOW_RGB = (0, 0, 0)

_EYEBALL_RADIUS_MM = 12
_ARROW_LENGTH_MM = 200
_LABEL_ABOVE_EYES_MM = 85
_FRACTION_BITS = 4  # OpenCV draws at subpixel positions that are given in fixed point

_VIDEO_FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_TICK_S = Fraction(1, 90_000)  # MPEG's clock
_MAX_VIDEO_SIDE_PX = 16_384  # x264's own limit


def draw_faces(image: Image, faces: Sequence[FaceGaze]) -> Image:
    """Return a copy of an RGB image with each face's label, eyeballs, irises and gaze on it.

    Both eyes' arrows show the face's mean direction, and are drawn only where that is valid.
    """
    canvas = image.copy()
    font_px = max(12, min(image.shape[:2]) // 36)
    corner_lines = 0  # results with no position are listed in the top left corner
    for face in faces:
        for eye in face.eyes:
            _draw_eye(canvas, eye, face)
        text = f"{face.person}: {face.note}" if face.note else face.person
        if face.face_x_px is None or face.face_y_px is None:
            corner_lines += 1
            x_px, y_px = font_px, 1.5 * font_px * corner_lines
        else:
            above_px = _LABEL_ABOVE_EYES_MM * face.eyes[0].view.px_per_mm if face.eyes else font_px
            x_px, y_px = face.face_x_px - len(text) * font_px / 4, face.face_y_px - above_px
        left_px, baseline_px = max(round(x_px), 0), max(round(y_px), font_px)
        font, colour = cv2.FontFace("sans"), GAZE_RGB if face.valid else _INVALID_RGB
        cv2.putText(canvas, text, (left_px + 1, baseline_px + 1), _SHADOW_RGB, font, font_px)
        cv2.putText(canvas, text, (left_px, baseline_px), colour, font, font_px)
    return canvas


def _draw_eye(canvas: Image, eye: Eye, face: FaceGaze) -> None:
    view, landmarks_px = eye.view, eye.landmarks_px
    line_px = max(1, round(view.px_per_mm / 2))
    style = (cv2.LINE_AA, _FRACTION_BITS)
    eye_centre_px = view.camera.project([view.centre_mm])[0]
    start_px = eye_centre_px
    if np.isfinite(landmarks_px).all():
        start_px = landmarks_px[IRIS_CENTRE]
        centre = _fixed_point(landmarks_px[EYEBALL_CENTRE])
        radius = round(_EYEBALL_RADIUS_MM * view.px_per_mm * 2**_FRACTION_BITS)
        cv2.circle(canvas, centre, radius, _EYEBALL_RGB, line_px, *style)
        iris = np.array(_fixed_point(landmarks_px[IRIS_EDGE]))
        cv2.polylines(canvas, [iris], True, IRIS_RGB, line_px, *style)
    if face.valid:
        # Only the part across the line of sight is drawn, so that a look into the camera has no
        # length wherever the face is.
        gaze = view.rotation @ to_vector(np.array([face.pitch_deg, face.yaw_deg], float))
        one_mm_on_px = view.camera.project([view.centre_mm + gaze[:2] @ view.rotation[:2]])[0]
        tip_px = start_px + _ARROW_LENGTH_MM * (one_mm_on_px - eye_centre_px)
        start, tip = _fixed_point(start_px), _fixed_point(tip_px)
        cv2.arrowedLine(canvas, start, tip, GAZE_RGB, 2 * line_px, *style, tipLength=0.2)


def _fixed_point(points_px: Floats) -> list[int]:
    return list(np.rint(points_px * 2**_FRACTION_BITS).astype(int).tolist())


def check_overlay(path: Path, source: FrameSource, *, force: bool) -> None:
    """Refuse a path of the wrong kind for `source`, or one at which files would be lost."""
    if source.kind != "folder":
        suffixes = _VIDEO_FORMATS if source.has_times else _PICTURE_FORMATS
        if path.suffix.lower() not in suffixes:
            raise GazelineError(f"The overlay of a {source.kind} ends in {', '.join(suffixes)}.")
        check_output(path, force=force, inputs=[source.path] if source.path else [])
        return
    assert source.path is not None  # only a camera has none
    check_outside_stage_outputs(path)
    overlay, pictures = path.resolve(), source.path.resolve()
    if overlay.is_relative_to(pictures) or pictures.is_relative_to(overlay):
        raise GazelineError(f"Put the overlay's folder beside {source.path}, and not at {path}.")
    if path.is_file() or path.suffix.lower() in _VIDEO_FORMATS | _PICTURE_FORMATS:
        raise GazelineError(f"The overlay of a folder is a folder, but {path} names a file.")
    if not force and any(path.glob("*")):
        raise GazelineError(f"{path} is not empty. Choose another, or write into it with --force.")


class OverlayWriter:
    """This writer stores an overlay's frames.

    The gaze table matters more than its overlay, so a failure is never raised: it stops the writer
    and sets `problem`.
    """

    def __init__(self, path: Path, source: FrameSource) -> None:
        self.path = path
        self.problem: str | None = None
        self._is_folder = source.kind == "folder"
        self._video = _VideoEncoder(path) if source.has_times else None
        self._pictures: list[Path] = []

    def add(self, frame: Frame, draw: Callable[[], Image]) -> None:
        """Write what `draw` returns as the overlay of `frame`, unless the writer has stopped."""
        if self.problem:
            return
        try:
            if self._video and frame.time_s is not None:
                self._video.add(draw(), frame.time_s)
            else:
                self._add_picture(draw(), frame)
        except Exception as error:  # OpenCV, Pillow and FFmpeg share no narrower class
            place = frame.name if frame.name else f"{frame.time_s:.2f} s"
            self._stop(f"The overlay {self.path} failed at {place}: {error}.")

    def save_video(self, path: Path) -> bool:
        """Save the video, and return whether there was one. Pictures are saved as they come."""
        if not self._video:
            return False
        try:
            self._video.save(path)
        except (av.FFmpegError, OSError) as error:
            self._stop(f"The overlay {path} could not be saved: {error}.")
            return False
        return True

    def make_room(self) -> bool:
        """Stop, delete what has been drawn, and return whether that freed any of the disk."""
        if not (self._video or self._pictures):
            return False
        self._stop(f"The overlay {self.path} was given up, to make room for the table.")
        while self._pictures:
            self._pictures.pop().unlink(missing_ok=True)
        return True

    def close(self) -> None:
        """Discard the video's temporary file."""
        if self._video:
            self._video.close()
            self._video = None

    def _stop(self, problem: str) -> None:
        self.problem = problem
        self.close()

    def _add_picture(self, image: Image, frame: Frame) -> None:
        path = self.path / f"{frame.name}.jpg" if self._is_folder else self.path
        check_outside_stage_outputs(path)  # the input's subfolders may lead into one
        with atomic_write(path, hidden=False) as temporary:
            picture_format = _PICTURE_FORMATS[path.suffix.lower()]
            Pillow.fromarray(image).save(temporary, picture_format, quality=92)
        self._pictures.append(path)


class _VideoEncoder:
    """This encodes H.264 into an unnamed file, so that a killed process leaves no faces behind."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
        self._container = av.open(self._file, "w", format=_VIDEO_FORMATS[path.suffix.lower()])
        options = {"preset": "veryfast", "tune": "zerolatency"}
        self._stream = self._container.add_stream("libx264", options=options)
        self._stream.cctx.pix_fmt = "yuv420p"
        self._stream.cctx.time_base = _TICK_S
        self._last_tick = -1

    def add(self, image: Image, time_s: float) -> None:
        if self._last_tick < 0:
            self._set_size(image)
        sized = cv2.resize(image, (self._stream.cctx.width, self._stream.cctx.height))
        picture = av.VideoFrame.from_ndarray(sized, format="rgb24")  # type: ignore[arg-type]
        self._last_tick = max(round(time_s / _TICK_S), self._last_tick + 1)
        picture.pts, picture.time_base = self._last_tick, _TICK_S
        self._container.mux(self._stream.encode(picture))

    def save(self, path: Path) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
        self._file.seek(0)
        with atomic_write(path, hidden=False) as temporary, temporary.open("wb") as file:
            shutil.copyfileobj(self._file, file)

    def close(self) -> None:
        # On a full disk, each of these fails again as it writes what it still holds.
        with suppress(av.FFmpegError, OSError):
            self._container.close()
        with suppress(OSError):
            self._file.close()

    def _set_size(self, first_image: Image) -> None:
        height_px, width_px = first_image.shape[:2]
        # The codec takes only even sides.
        self._stream.cctx.width = width_px + width_px % 2
        self._stream.cctx.height = height_px + height_px % 2
        if max(self._stream.cctx.width, self._stream.cctx.height) > _MAX_VIDEO_SIDE_PX:
            raise GazelineError(f"H.264 takes no side of over {_MAX_VIDEO_SIDE_PX:,} pixels")
