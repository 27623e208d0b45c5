"""A user's video, frame by frame, as a player shows it."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.geometry.patch import Image
from gazeline.media.images import MAX_PIXELS
from gazeline.media.paths import damaged, require_file
from gazeline.progress import track

# Only containers: FFmpeg would also take a playlist, and fetch what it lists.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,gif,yuv4mpegpipe"
_JOIN_S = 0.5  # a smaller step back in time is only a careless recorder's
_MAX_SHORTFALL_S = 0.1  # besides a frame, against the length that the file states


@dataclass(frozen=True)
class Frame:
    image: Image | None  # RGB; None if it cannot be read
    time_s: float | None = None
    name: str | None = None  # of a picture's file
    problem: str | None = None


def video_frames(path: Path) -> Generator[Frame]:
    """Damage raises an error, but only after every frame that can be read."""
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
    step_s = 1 / float(stream.guessed_rate or 25)
    time_s, shift_s, count, damage = -step_s, None, 0, None
    for stamp_s, picture in _pictures(video, stream):
        if picture is None:
            damage = damage or (
                f"after frame {count - 1}, at {time_s:.2f} s" if count else "at its start"
            )
            if stamp_s is None or shift_s is None or stamp_s + shift_s <= time_s:
                continue
        if stamp_s is not None and (shift_s is None or stamp_s + shift_s < time_s - _JOIN_S):
            shift_s = time_s + step_s - stamp_s  # at the start, and where recordings were joined
        time_s = (
            time_s + step_s
            if stamp_s is None or shift_s is None
            else max(stamp_s + shift_s, time_s)
        )
        count += 1
        if picture is None:
            yield Frame(None, round(time_s, 6), problem="damaged frame")
        else:
            yield Frame(_upright(picture, stream), round(time_s, 6) + 0.0)
    if not count:
        raise GazelineError(f"{path} has no frame that can be decoded.")
    if damage:
        raise GazelineError(f"{path} is damaged or cut short {damage}.")


def _pictures(
    video: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[float | None, av.VideoFrame | None]]:
    """In order of showing, with the file's own seconds. Damage gives None in place of a picture."""
    lost_s: list[float] = []  # frames that build on a damaged one would be made up in part
    is_lost, reached_s = False, 0.0

    def seconds(item: "av.Packet[Any] | av.VideoFrame") -> float | None:
        # AVI stores no times of showing, and FFmpeg's guesses are out of order.
        tick = item.dts if video.format.name == "avi" else item.pts
        return None if tick is None or not stream.time_base else float(tick * stream.time_base)

    try:
        for packet in video.demux():  # sound too, which may rightly outlast the pictures
            if packet.pts is not None and packet.time_base:
                end = packet.pts + (packet.duration or 0)
                reached_s = max(reached_s, float(end * packet.time_base))
            if packet.stream is not stream or not packet.size:
                continue
            if is_lost and packet.is_keyframe and not packet.is_corrupt:
                yield from ((stamp_s, None) for stamp_s in sorted(lost_s))
                lost_s, is_lost = [], False
            if not is_lost:
                frames, is_lost = _decode(stream, packet)
                yield from ((seconds(frame), frame) for frame in frames)
                yield from [(None, None)] * is_lost
            if is_lost and (stamp_s := seconds(packet)) is not None:
                lost_s.append(stamp_s)
    except av.FFmpegError:
        is_lost = True
    frames, is_broken = _decode(stream, None)
    yield from ((seconds(frame), frame) for frame in frames)
    yield from ((stamp_s, None) for stamp_s in sorted(lost_s))
    frame_s = 1 / float(stream.guessed_rate or 25)
    if is_lost or is_broken or reached_s < _length_s(video) - frame_s - _MAX_SHORTFALL_S:
        yield None, None


def _decode(
    stream: av.VideoStream, packet: "av.Packet[Any] | None"
) -> tuple[list[av.VideoFrame], bool]:
    """The frames, and whether the packet is damaged. Then they are those that were still due."""
    if packet is None or not packet.is_corrupt:
        with suppress(av.FFmpegError):
            return stream.decode(packet), False
    frames = []
    with suppress(av.FFmpegError):
        frames = stream.decode(None)
    stream.codec_context.flush_buffers()
    return frames, True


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


def read_frames(path: Path, count: int, step: int) -> Iterator[Image]:
    """Every `step`-th frame, in RGB. There must be `count`, or labels would meet other frames."""
    decoded = 0
    try:
        # The format is named, since FFmpeg would take a playlist for one and fetch what it lists.
        with require_file(path).open("rb") as file, av.open(file, "r", format="mp4") as video:
            stream = video.streams.video[0]
            if stream.width * stream.height > 2048 * 2048:
                raise GazelineError(f"{path} is over 4 megapixels, so it is no video of patches.")
            stream.codec_context.thread_count = 1  # people are read side by side
            for decoded, frame in enumerate(video.decode(stream), 1):
                if decoded <= count and (decoded - 1) % step == 0:
                    yield np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
    except (av.FFmpegError, IndexError, OSError):
        raise damaged(path) from None
    if decoded != count:
        raise damaged(path, f"it has {decoded} frames, and its labels {count}")
