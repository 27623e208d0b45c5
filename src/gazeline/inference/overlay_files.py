"""Where drawn frames go: a video with the source's own times, a picture, or a folder of them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from fractions import Fraction
from pathlib import Path

import av
import cv2
from PIL import Image as Pillow

from gazeline.errors import GazelineError
from gazeline.geometry.patch import Image
from gazeline.inference.sources import Source
from gazeline.inference.video import Frame
from gazeline.storage.files import replacing
from gazeline.storage.outputs import check_output, check_outside_stage_outputs

Writer = Callable[[Frame, Image], None]

_VIDEOS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_TICK_S = Fraction(1, 90_000)


def check_overlay(path: Path, source: Source, *, force: bool) -> None:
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


def overlay_writer(path: Path, source: Source) -> AbstractContextManager[Writer]:
    if source.has_times:
        return _video(path)
    if source.kind == "picture":
        return nullcontext(lambda _, image: _save(image, path))
    return nullcontext(lambda frame, image: _save(image, path / f"{frame.name}.jpg"))


def _save(image: Image, path: Path) -> None:
    with replacing(path) as aside:
        Pillow.fromarray(image).save(aside, _PICTURES[path.suffix.lower()], quality=92)


@contextmanager
def _video(path: Path) -> Iterator[Writer]:
    with (
        replacing(path) as aside,
        aside.open("wb") as file,
        av.open(file, "w", format=_VIDEOS[path.suffix.lower()]) as video,
    ):
        stream = video.add_stream("libx264", options={"preset": "veryfast", "tune": "zerolatency"})
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _TICK_S
        last_tick = -1

        def write(frame: Frame, image: Image) -> None:
            nonlocal last_tick
            if last_tick < 0:  # the codec takes only even sides
                stream.width, stream.height = (side + side % 2 for side in image.shape[1::-1])
            sized = cv2.resize(image, (stream.width, stream.height))
            picture = av.VideoFrame.from_ndarray(sized, format="rgb24")  # type: ignore[arg-type]
            last_tick = max(round((frame.time_s or 0) / _TICK_S), last_tick + 1)
            picture.pts, picture.time_base = last_tick, _TICK_S
            video.mux(stream.encode(picture))

        yield write
        video.mux(stream.encode())
