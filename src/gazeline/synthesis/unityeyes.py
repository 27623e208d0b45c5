"""Read a folder of UnityEyes output, with N.jpg beside N.json, as synthetic training eyes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gazeline.errors import GazelineError, UnusableError
from gazeline.files import read_json
from gazeline.geometry.angles import Floats, to_angles
from gazeline.geometry.patch import PX_PER_MM, Crop, cut_patch
from gazeline.media.images import read_image
from gazeline.media.paths import find_files
from gazeline.progress import say, track
from gazeline.storage.config.settings import Synthesize
from gazeline.storage.samples.sample import Sample, Skipped, Source

SOURCE = Source(
    name="unityeyes",
    synthetic=True,
    credit="UnityEyes (Wood, Baltrušaitis, Morency, Robinson and Bulling, ETRA 2016)",
    licence="research use",
)

# Its camera is orthographic, aimed at the eyeball's centre, and sees this much from top to bottom.
_VIEW_HEIGHT_MM = 80.0
_RADIUS_MM = 0.1344 * _VIEW_HEIGHT_MM
_MAX_JSON_BYTES = 2**20


def find_labels(folder: Path) -> list[Path]:
    """Return the label files in a folder. Refuse a folder that has none."""
    labels = find_files(folder, ".json")
    if not labels:
        raise GazelineError(
            f"{folder} holds no UnityEyes output. Give the folder with 1.jpg and 1.json."
        )
    return labels


def read(settings: Synthesize) -> Iterator[Sample | Skipped]:
    """Yield the first `count` eyes whose gaze is within the settings' range, and unusable files."""
    folder = Path(settings.path)
    low_deg, high_deg = np.transpose([settings.pitch_deg, settings.yaw_deg])
    kept = outside = 0
    for path in track(find_labels(folder), "reading UnityEyes"):
        try:
            sample = _read_sample(path)
        except UnusableError as reason:
            yield Skipped(path.relative_to(folder).as_posix(), str(reason))
            continue
        gaze_deg = np.array([sample.true_pitch_deg, sample.true_yaw_deg])
        if ((gaze_deg < low_deg) | (gaze_deg > high_deg)).any():
            outside += 1
            continue
        yield sample
        kept += 1
        if kept == settings.count:
            break
    if outside:
        message = f"{outside} eyes in {folder} look outside synthesize.pitch_deg and yaw_deg"
        if not kept:
            raise GazelineError(f"All {message}. Widen those ranges.")
        say(f"{message}, and are left out.")


def _read_sample(path: Path) -> Sample:
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise UnusableError("over 1 MiB")
    try:
        labels = read_json(path)
        iris = _points(labels["iris_2d"]).reshape(32, 3)
        margin = _points(labels["interior_margin_2d"]).reshape(16, 3)
        look = _points([labels["eye_details"]["look_vec"]]).reshape(4)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UnusableError("not a UnityEyes label file") from None
    image = read_image(path.with_suffix(".jpg"))
    height_px, width_px = image.shape

    def in_image(points: Floats) -> Floats:
        # Unity counts y upward from the bottom edge, with pixel centres on the halves.
        return np.asarray(points[..., :2] * [1, -1] + [-0.5, height_px - 0.5])

    corners = margin[[0, 8]]
    x_px, y_px = in_image(corners).mean(axis=0)
    crop = Crop((x_px, y_px), height_px / _VIEW_HEIGHT_MM)
    eyeball_centre = [width_px / 2, height_px / 2, 0]
    landmarks = np.vstack([iris.mean(axis=0), iris[::4], eyeball_centre])
    pitch_deg, yaw_deg = to_angles(look[:3] * [1, -1, 1])
    return Sample(
        patch=cut_patch(image, crop),
        person="synthetic",
        image=path.stem,
        eye="left",
        true_pitch_deg=pitch_deg,
        true_yaw_deg=yaw_deg,
        landmarks_px=crop.to_patch(in_image(landmarks)).tolist(),
        radius_px=_RADIUS_MM * PX_PER_MM,
    )


def _points(texts: list[str]) -> Floats:
    """Parse texts such as "(371.4, 296.4, 8.8)"."""
    return np.asarray_chkfinite([text.strip("()").split(",") for text in texts], float)
