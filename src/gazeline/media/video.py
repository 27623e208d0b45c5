"""Decode video.

`video_frames` reads a user's recording as a player shows it, and goes on past damage.
`every_nth_frame` reads a dataset's clip, whose frames must match its labels one for one.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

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

# The formats are listed because FFmpeg would otherwise accept a playlist, and fetch what it lists.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,gif,yuv4mpegpipe"
_MAX_CLIP_PIXELS = 2048 * 2048
_DEFAULT_RATE_HZ = 25  # for a file that states none
# A longer step back in time is where two recordings were joined. A shorter one is jitter.
_MAX_JITTER_S = 0.5
# A video is cut short if it ends more than this, plus one frame, before the length that it states.
_MAX_SHORTFALL_S = 0.1


@dataclass(frozen=True)
class Frame:
    """One frame of a video or camera, or one picture.

    Attributes:
        image: The (H, W, 3) RGB image, or None if it could not be read.
        time_s: The time since the first frame, or None for a picture.
        name: The name of a picture's file.
        problem: Why the image could not be read.
    """

    image: Image | None
    time_s: float | None = None
    name: str | None = None
    problem: str | None = None


def video_frames(path: Path, label: str = "frames") -> Generator[Frame]:
    """Yield a video's frames, upright and with times that start at zero and never go back.

    `label` names the video in reports of progress.

    Raises:
        GazelineError: The file is no video, or it is damaged. Damage is raised last, after every
            frame that can be read.
    """
    with path.open("rb") as file:
        try:
            video = _open_video(file)
        except av.FFmpegError, OSError:
            raise GazelineError(
                f"{path} is no video or picture that can be read, or is cut off before its index."
            ) from None
        with video:
            stream = _video_stream(path, video, MAX_PIXELS)
            stream.cctx.thread_type = "AUTO"  # FFmpeg then decodes ahead while the networks run.
            count = stream.frames
            if not count and stream.guessed_rate:
                count = round(_duration_s(video) * stream.guessed_rate)
            yield from track(_timed_frames(path, video, stream), label, count)


def every_nth_frame(path: Path, step: int, expected_frames: int) -> Iterator[Image]:
    """Yield every `step`-th frame of a dataset's clip, as (H, W, 3) RGB.

    Raises:
        GazelineError: The clip is damaged, or has not `expected_frames` frames in all, in which
            case labels would be paired with the wrong frames.
    """
    count = 0
    try:
        with require_file(path).open("rb") as file, _open_video(file) as video:
            stream = _video_stream(path, video, _MAX_CLIP_PIXELS)
            stream.cctx.thread_count = 1  # Each core already reads another person.
            for frame in video.decode(stream):
                if count < expected_frames and count % step == 0:
                    yield np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
                count += 1
    except av.FFmpegError, OSError:
        raise damaged(path) from None
    if count != expected_frames:
        raise damaged(path, f"it has {count} frames, and its labels {expected_frames}")


def _open_video(file: BinaryIO) -> InputContainer:
    return av.open(file, "r", options={"format_whitelist": _FORMATS})


def _video_stream(path: Path, video: InputContainer, max_pixels: int) -> av.VideoStream:
    stream = video.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.cctx is None:
        raise GazelineError(f"{path} has no pictures that can be decoded.")
    if stream.cctx.width * stream.cctx.height > max_pixels:
        raise GazelineError(f"{path} has frames of over {max_pixels // 10**6} megapixels.")
    return stream


def _timed_frames(path: Path, video: InputContainer, stream: av.VideoStream) -> Generator[Frame]:
    """Turn the file's timestamps into times since its start, and raise any damage at the end."""
    interval_s = _frame_interval_s(stream)
    time_s = -interval_s  # of the last frame that was yielded
    offset_s = None  # from the file's timestamps to ours
    count = 0
    first_damage = None
    for timestamp_s, decoded in _decode_stream(video, stream):
        shifted_s = None
        if timestamp_s is not None and offset_s is not None:
            shifted_s = timestamp_s + offset_s
        if decoded is None:
            if first_damage is None:
                place = f"after frame {count - 1}, at {time_s:.2f} s"
                first_damage = place if count else "at its start"
            if shifted_s is None or shifted_s <= time_s:
                continue  # This lost frame has no time of its own to be reported at.

        if timestamp_s is None:
            time_s += interval_s
        elif shifted_s is None or shifted_s < time_s - _MAX_JITTER_S:
            time_s += interval_s  # The first recording starts here, or one that was joined on.
            offset_s = time_s - timestamp_s
        else:
            time_s = max(shifted_s, time_s)
        count += 1
        if decoded is None:
            yield Frame(None, round(time_s, 6), problem="damaged frame")
        else:
            yield Frame(_as_displayed(decoded, stream), round(time_s, 6))
    if not count:
        raise GazelineError(f"{path} has no frame that can be decoded.")
    if first_damage:
        raise GazelineError(f"{path} is damaged or cut short {first_damage}.")


def _decode_stream(
    video: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[float | None, av.VideoFrame | None]]:
    """Yield each frame's timestamp and the frame, in the order of display.

    Damage yields (None, None). The frames from there to the next keyframe would be partly made up,
    so each of them is yielded as its timestamp and None.
    """
    is_lost = False
    lost_timestamps_s: list[float] = []
    end_s = 0.0
    try:
        for packet in video.demux():  # Sound counts too, since it may outlast the pictures.
            end_s = max(end_s, _packet_end_s(packet))
            if packet.stream is not stream or not packet.size:
                continue
            if is_lost and packet.is_keyframe and not packet.is_corrupt:
                yield from ((lost_s, None) for lost_s in sorted(lost_timestamps_s))
                is_lost, lost_timestamps_s = False, []
            if not is_lost:
                frames, is_lost = _decode_packet(stream, packet)
                yield from ((_timestamp_s(video, stream, frame), frame) for frame in frames)
                if is_lost:
                    yield None, None
            timestamp_s = _timestamp_s(video, stream, packet)
            if is_lost and timestamp_s is not None:
                lost_timestamps_s.append(timestamp_s)
    except av.FFmpegError:
        is_lost = True
    frames, is_end_damaged = _decode_packet(stream, None)
    yield from ((_timestamp_s(video, stream, frame), frame) for frame in frames)
    yield from ((lost_s, None) for lost_s in sorted(lost_timestamps_s))
    is_cut_short = end_s < _duration_s(video) - _frame_interval_s(stream) - _MAX_SHORTFALL_S
    if is_lost or is_end_damaged or is_cut_short:
        yield None, None


def _decode_packet(
    stream: av.VideoStream, packet: av.Packet[Any] | None
) -> tuple[list[av.VideoFrame], bool]:
    """Return the frames that a packet completes, and whether it is damaged.

    A damaged packet, or None for the stream's end, gives the frames that the decoder still held.
    """
    if packet is None or not packet.is_corrupt:
        with suppress(av.FFmpegError):
            return stream.decode(packet), False
    frames = []
    with suppress(av.FFmpegError):
        frames = stream.decode(None)
    stream.cctx.flush_buffers()
    return frames, True


def _timestamp_s(
    video: InputContainer, stream: av.VideoStream, item: av.Packet[Any] | av.VideoFrame
) -> float | None:
    # AVI stores no presentation times, and FFmpeg's guesses at them are out of order.
    ticks = item.dts if video.format.name == "avi" else item.pts
    if ticks is None or not stream.time_base:
        return None
    return float(ticks * stream.time_base)


def _packet_end_s(packet: av.Packet[Any]) -> float:
    if packet.pts is None or not packet.time_base:
        return 0.0
    return float((packet.pts + (packet.duration or 0)) * packet.time_base)


def _frame_interval_s(stream: av.VideoStream) -> float:
    return 1 / float(stream.guessed_rate or _DEFAULT_RATE_HZ)


def _duration_s(video: InputContainer) -> float:
    return (video.duration or 0) / av.time_base


def _as_displayed(frame: av.VideoFrame, stream: av.VideoStream) -> Image:
    """Return a frame with square pixels, turned or flipped as the file's display matrix says."""
    width_px = round(frame.width * (stream.sample_aspect_ratio or 1))
    image: NDArray[Any] = frame.to_ndarray(format="rgb24", width=width_px)
    display_matrix = frame.side_data.get("DISPLAYMATRIX")
    if display_matrix is not None:
        # A stored pixel's row vector (x, y), times this matrix, is where it is shown.
        transform = np.frombuffer(display_matrix, np.int32).reshape(3, 3)[:2, :2]
        if abs(transform[0, 1]) > abs(transform[0, 0]):
            image, transform = cv2.transpose(image), transform[::-1]
        if transform[0, 0] < 0:
            image = image[:, ::-1]
        if transform[1, 1] < 0:
            image = image[::-1]
    return np.ascontiguousarray(image, np.uint8)
