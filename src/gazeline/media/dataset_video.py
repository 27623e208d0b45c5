"""Decoding a dataset's videos, frame for frame."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from gazeline.errors import GazelineError
from gazeline.geometry.patch import Image
from gazeline.media.containers import damaged
from gazeline.media.folders import require_file

MAX_PIXELS = 2048 * 2048


def read_frames(path: Path, count: int, step: int) -> Iterator[Image]:
    """Every `step`-th frame, in RGB. There must be `count`, or labels would meet other frames."""
    decoded = 0
    try:
        # The format is named, since FFmpeg would take a playlist for one and fetch what it lists.
        with require_file(path).open("rb") as file, av.open(file, "r", format="mp4") as video:
            stream = video.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise GazelineError(f"{path} is over 4 megapixels, so it is no video of patches.")
            stream.codec_context.thread_count = 1  # people are read side by side
            for decoded, frame in enumerate(video.decode(stream), 1):
                if decoded <= count and (decoded - 1) % step == 0:
                    yield np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
    except (av.FFmpegError, IndexError, OSError):
        raise damaged(path) from None
    if decoded != count:
        raise damaged(path, f"it has {decoded} frames, and its labels {count}")
