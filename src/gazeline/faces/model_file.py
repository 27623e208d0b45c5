"""Where Google's Face Landmarker (Apache-2.0) comes from."""

import os
from pathlib import Path

import pooch

from gazeline.errors import GazelineError, TransientError
from gazeline.progress import say

URL = (
    "https://storage.googleapis.com/mediapipe-models/"
    "face_landmarker/face_landmarker/float16/1/face_landmarker.task"
)
SHA256 = "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff"
VARIABLE = "GAZELINE_FACE_MODEL"

_NAME = "face_landmarker.task"


def face_model(path: Path | str | None = None) -> Path:
    """`path`, the environment's or else the cached download.

    Each must be the published file, so that no result depends on where it came from.
    """
    if not (chosen := path or os.environ.get(VARIABLE)):
        return _download()
    if not Path(chosen).is_file():
        raise GazelineError(f"The face model {chosen} is not a file. It is at {URL}")
    if pooch.file_hash(str(chosen)) != SHA256:
        raise GazelineError(f"{chosen} is damaged, or is not the face model. That is at {URL}")
    return Path(chosen)


def _download() -> Path:
    cache = pooch.os_cache("gazeline")
    if not (cache / _NAME).exists():
        say("Downloading Google's Face Landmarker, 4 MB")
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(URL, SHA256, _NAME, cache))
    except (OSError, ValueError) as error:
        why = "it came damaged" if isinstance(error, ValueError) else type(error).__name__
        raise TransientError(
            f"The face model could not be downloaded into {cache} ({why}). "
            f"Fetch {URL} yourself, and set {VARIABLE} to its path."
        ) from None
