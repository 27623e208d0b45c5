"""Columbia Gaze, under its native file names, with `eye_corner_locations.csv`."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.images import UnusableError, find_files, read_grey
from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Crop, cut_patch
from gazeline.progress import track
from gazeline.storage.cells import refuse, require_columns, require_filled, with_numbers
from gazeline.storage.delimited import read_delimited
from gazeline.storage.store import Sample, Skipped, Source

SOURCE = Source(
    name="columbia",
    synthetic=False,
    credit="Columbia Gaze (Smith, Yin, Feiner and Nayar, UIST 2013)",
    licence="non-commercial use only",
    label_convention="target direction, in the camera's frame",
)

_CORNERS = "eye_corner_locations.csv"
_NAME = re.compile(r"(\d+)_2m_(-?\d+)P_(-?\d+)V_(-?\d+)H", re.IGNORECASE)
_EYES = ("right", "left")
_COLUMNS = [f"{eye}_eye_{end}_{axis}" for eye in _EYES for end in ("in", "out") for axis in "xy"]
_EYE_DISTANCE_MM = 63.0
_MIN_EYE_DISTANCE_PX = 10


def read(folder: Path) -> Iterator[Sample | Skipped]:
    """Check the folder now, and cut both eyes of each image as they are asked for."""
    images: dict[str, Path] = {}
    for path in find_files(folder, ".jpg", ".jpeg", ".png"):
        if _NAME.fullmatch(path.stem) and images.setdefault(path.stem, path) != path:
            raise GazelineError(f"{images[path.stem]} and {path} are the same sample. Remove one.")
    if not images:
        raise GazelineError(
            f"{folder} holds no Columbia images, which have names like 0001_2m_0P_10V_-5H.jpg. "
            "Give the folder of the unpacked dataset."
        )
    return _samples(folder, list(images.values()), read_corners(folder))


def read_corners(folder: Path) -> dict[str, Floats]:
    """For each image, (eye, corner, xy) in pixels; NaN where a cell is empty."""
    path = folder / _CORNERS
    if not path.is_file():
        raise GazelineError(f"{path} is missing. It is a separate download; put it there.")
    table = read_delimited(path, key="image")
    require_columns(table, _COLUMNS, path)
    require_filled(table, ["image"], path)
    table = with_numbers(table, _COLUMNS, path).unique(["image", *_COLUMNS], maintain_order=True)
    refuse(table, ~pl.col("image").is_first_distinct(), "image", "has other corners above", path)
    corners_px = table.select(_COLUMNS).to_numpy().reshape(-1, 2, 2, 2)
    return dict(zip(table["image"], corners_px, strict=True))


def crops(image: str, corners_px: Floats) -> dict[str, Crop]:
    """Where each eye lies in the image of this name."""
    centres_px = corners_px.mean(axis=1)
    across_px, down_px = centres_px[1] - centres_px[0]
    # A turned head brings the eyes closer in the image, but does not make them smaller.
    head_yaw_deg = int(_NAME.findall(image)[0][1])
    distance_px = math.hypot(across_px, down_px) / math.cos(math.radians(head_yaw_deg))
    roll_deg = -math.degrees(math.atan2(down_px, across_px))
    return {
        eye: Crop((x_px, y_px), distance_px / _EYE_DISTANCE_MM, roll_deg)
        for eye, (x_px, y_px) in zip(_EYES, centres_px, strict=True)
    }


def _samples(
    folder: Path, images: list[Path], corners_px: dict[str, Floats]
) -> Iterator[Sample | Skipped]:
    for path in track(images, "cutting eyes"):
        try:
            yield from _both_eyes(path, corners_px.get(path.stem))
        except UnusableError as reason:
            yield Skipped(path.relative_to(folder).as_posix(), str(reason), samples=len(_EYES))


def _both_eyes(path: Path, corners_px: Floats | None) -> Iterator[Sample]:
    if corners_px is None or np.isnan(corners_px).any():
        raise UnusableError(f"no corners in {_CORNERS}")
    image = read_grey(path)
    centres_px = corners_px.mean(axis=1)
    outside = ((centres_px < 0) | (centres_px > image.shape[::-1])).any()
    if outside or centres_px[1, 0] - centres_px[0, 0] < _MIN_EYE_DISTANCE_PX:
        raise UnusableError(f"its corners in {_CORNERS} do not fit the image")

    person, head_yaw_deg, up_deg, right_deg = _NAME.findall(path.stem)[0]
    for eye, crop in crops(path.stem, corners_px).items():
        yield Sample(
            patch=cut_patch(image, crop),
            person=person,
            image=path.stem,
            eye=eye,
            session=f"{head_yaw_deg}P",
            true_pitch_deg=int(up_deg),
            true_yaw_deg=-int(right_deg),
            head_pitch_deg=0,
            head_yaw_deg=-int(head_yaw_deg),
            roll_deg=crop.roll_deg,
        )
