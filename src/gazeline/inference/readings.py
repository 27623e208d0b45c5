"""A reading is what the networks saw in each frame of one recording, before any correction.

Readings are the slow part of a folder's work, so they wait on disk, where an interrupted run finds
them again. Each is a compressed file with one line of JSON for each frame. It holds no image.
"""

import gzip
import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gazeline.errors import GazelineError
from gazeline.files import code_digest, digest
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalisation import Normalisation
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.face_gaze import Eye, FaceGaze
from gazeline.media.paths import printable
from gazeline.media.recordings import Recording
from gazeline.media.video import video_frames

_OWN_FILES = r"\.?[0-9a-f]{64}\.(frames|cut|parquet|parquet\.partial)"
_NO_LANDMARKS_PX = np.empty((0, 2))  # only an overlay would need them


@dataclass(frozen=True)
class Reading:
    """A reading names the file of one recording's frames.

    Attributes:
        recording: The recording.
        path: The file, or None if the video gave no frame.
        problem: Why the video could not be read to its end.
        is_reused: Whether an earlier run made the file.
    """

    recording: Recording
    path: Path | None
    problem: str | None = None
    is_reused: bool = False

    def faces(self) -> Generator[tuple[float, FaceGaze]]:
        """Yield each frame's time, and the face in it."""
        if self.path is None:
            return
        with gzip.open(self.path, "rt", encoding="ascii") as lines:
            for line in lines:
                time_s, cells, eyes = json.loads(line)
                yield time_s, FaceGaze(**cells, eyes=[_eye_from_json(eye) for eye in eyes])


def settings_digest(estimator: GazeEstimator) -> str:
    """Hash all that shapes a plain estimator's readings, other than the video."""
    kinds = [type(part).__qualname__ for part in (estimator.model, estimator.finder)]
    rig = estimator.rig.model_dump(mode="json")
    return digest(estimator.model.card, kinds, rig, code_digest("."))


def read_recording(
    recording: Recording, estimator: GazeEstimator, settings: str, folder: Path
) -> Reading:
    """Follow the person through a video, unless `folder` has a reading of the very same bytes.

    Args:
        recording: The recording.
        estimator: A plain estimator.
        settings: Its `settings_digest`.
        folder: Where the readings wait.
    """
    try:
        key = digest(settings, recording.name, recording.video)
    except OSError as error:
        return Reading(recording, None, _problem(recording, error))
    whole, cut = folder / f"{key}.frames", folder / f"{key}.cut"
    if whole.exists():
        return Reading(recording, whole, is_reused=True)

    # A video that broke off is tried again by the next run, since a disk may only have been away.
    problems: list[str] = []
    count = 0
    with gzip.open(cut, "wt", compresslevel=1, encoding="ascii") as lines:
        for time_s, face in _faces_until_damage(recording, estimator, problems):
            cells = {name: value for name, value in vars(face).items() if name != "eyes"}
            print(json.dumps([time_s, cells, list(map(_eye_to_json, face.eyes))]), file=lines)
            count += 1
    if problems:
        return Reading(recording, cut if count else None, problems[0])
    return Reading(recording, cut.replace(whole))


def discard_readings(folder: Path) -> None:
    """Delete the readings and what was made from them, and then the folder if that empties it."""
    for path in folder.iterdir():
        if re.fullmatch(_OWN_FILES, path.name):
            path.unlink()
    with suppress(OSError):
        folder.rmdir()


def _faces_until_damage(
    recording: Recording, estimator: GazeEstimator, problems: list[str]
) -> Iterator[tuple[float | None, FaceGaze]]:
    """Yield each frame's time and face. A fault of the video is added to `problems`."""
    estimator.reset()
    try:
        frames = video_frames(recording.video, label=recording.name)
        for frame, (face,) in estimator.estimate_frames(frames):
            yield frame.time_s, face
    except (GazelineError, OSError) as error:
        problems.append(_problem(recording, error))


def _problem(recording: Recording, error: Exception) -> str:
    """Return an error's message, with the video's name in it."""
    names_video = str(recording.video) in str(error)
    return printable(str(error) if names_video else f"{recording.video}: {error}")


def _eye_to_json(eye: Eye) -> list[Any]:
    arrays = (eye.view.centre_mm, eye.view.rotation, eye.gaze_deg, eye.sigma_deg)
    return [eye.side, eye.view.camera.to_json(), *(array.tolist() for array in arrays)]


def _eye_from_json(fields: list[Any]) -> Eye:
    side, camera, *arrays = fields
    centre_mm, rotation, gaze_deg, sigma_deg = map(np.array, arrays)
    view = Normalisation(Camera.from_json(camera), centre_mm, rotation)
    return Eye(side, view, gaze_deg, sigma_deg, _NO_LANDMARKS_PX)
