"""A user's video, frame by frame, as a player shows it."""

from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from gazeline.datasets.images import MAX_PIXELS
from gazeline.errors import GazelineError
from gazeline.geometry.patch import Image
from gazeline.progress import track

# Only containers: FFmpeg would also take a playlist, and fetch what it lists.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,gif,yuv4mpegpipe"
_MAX_SHORTFALL_S = 0.1  # besides a frame, against the length that the file states


@dataclass(frozen=True)
class Frame:
    image: Image | None  # RGB; None if it cannot be read
    time_s: float | None = None
    name: str | None = None  # of a picture's file
    problem: str | None = None


def video_frames(path: Path) -> Generator[Frame]:
    """Damage raises an error, after the frames that come before it."""
    with path.open("rb") as file:
        try:
            video = av.open(
                file, "r", options={"format_whitelist": _FORMATS}, metadata_errors="replace"
            )
        except (av.FFmpegError, OSError):
            raise GazelineError(
                f"{path} is no video or picture that can be read, or is cut off before its index."
            ) from None
        with video:
            stream = video.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise GazelineError(f"{path} has no pictures that can be decoded.")
            if stream.width * stream.height > MAX_PIXELS:
                raise GazelineError(f"{path} has frames of over {MAX_PIXELS // 10**6} megapixels.")
            stream.thread_type = "AUTO"  # it decodes ahead while the networks wait on Python
            count = stream.frames or round(_length_s(video) * (stream.guessed_rate or 0))
            yield from track(_decoded(path, video, stream), "frames", count)


def _decoded(path: Path, video: InputContainer, stream: av.VideoStream) -> Generator[Frame]:
    step_s, first_s = 1 / float(stream.guessed_rate or 25), None
    count, time_s, reached_s, is_whole = 0, -step_s, 0.0, True
    try:
        for packet in video.demux():  # sound too, which may rightly outlast the pictures
            if packet.pts is not None and packet.time_base:
                end = packet.pts + (packet.duration or 0)
                reached_s = max(reached_s, float(end * packet.time_base))
            if packet.stream is not stream:
                continue
            is_whole = not packet.is_corrupt
            for frame in stream.decode(packet if is_whole else None):
                # AVI stores no times of showing, and FFmpeg's guesses are out of order.
                tick = frame.dts if video.format.name == "avi" else frame.pts
                if tick is None or stream.time_base is None:
                    time_s += step_s
                else:
                    first_s = (
                        tick * stream.time_base - count * step_s if first_s is None else first_s
                    )
                    time_s = tick * stream.time_base - first_s
                count += 1
                yield Frame(_upright(frame, stream), round(time_s, 6))
            if not is_whole:
                break
    except av.FFmpegError:
        is_whole = False
    if not count:
        raise GazelineError(f"{path} has no frame that can be decoded.")
    # A length counts from 0 or from the start, by the format.
    reached_s -= min(video.start_time or 0, 0) / av.time_base
    if not is_whole or reached_s < _length_s(video) - step_s - _MAX_SHORTFALL_S:
        raise GazelineError(
            f"{path} is damaged or cut short after frame {count - 1}, at {time_s:.2f} s."
        )


def _length_s(video: InputContainer) -> float:
    return (video.duration or 0) / av.time_base


def _upright(frame: av.VideoFrame, stream: av.VideoStream) -> Image:
    """With square pixels, and turned or flipped as the file's display matrix says."""
    width_px = round(frame.width * (stream.sample_aspect_ratio or 1))
    image: NDArray[Any] = frame.to_ndarray(format="rgb24", width=width_px)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # It takes the row (x, y) to the one that is shown.
        turn = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]
        if abs(turn[0, 1]) > abs(turn[0, 0]):
            image, turn = cv2.transpose(image), turn[::-1]
        image = np.flip(image, tuple(1 - axis for axis in (0, 1) if turn[axis, axis] < 0))
    return np.ascontiguousarray(image, np.uint8)
