"""Columbia Gaze, under its native file names, with `eye_corner_locations.csv`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.dataset import Dataset, Items, Person, Request, gaze_range
from gazeline.datasets.folders import child, find_files, require_layout
from gazeline.datasets.images import UnusableError, read_image
from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import COLOUR_EYE, EYE, Crop, Patch, cut_patch
from gazeline.storage.cells import refuse, require_columns, require_filled, with_numbers
from gazeline.storage.delimited import read_delimited
from gazeline.storage.samples import Published, Sample, Skipped, Source

SOURCE = Source(
    name="columbia",
    synthetic=False,
    credit="Columbia Gaze (Smith, Yin, Feiner and Nayar, UIST 2013)",
    licence="non-commercial use only",
    published=[
        Published("HybridGazeNet's baseline", 4.61),
        Published("HybridGazeNet", 3.70),
        Published("HybridGazeNet + uncertainty", 3.62),
    ],
    differences=[
        "The paper has full-size images of all 56 people, a private landmark detector and folds "
        "that it does not list."
    ],
)
DEFAULTS = {"split.folds": 5, "split.validation_share": 0.125} | gaze_range((-18, 18), 25, 10, 35)

_CORNERS = "eye_corner_locations.csv"
_NAME = re.compile(r"(\d+)_2m_(-?\d+)P_(-?\d+)V_(-?\d+)H", re.IGNORECASE)
_EYES = ("right", "left")
_COLUMNS = [f"{eye}_eye_{end}_{axis}" for eye in _EYES for end in ("in", "out") for axis in "xy"]
_EYE_DISTANCE_MM = 63.0
_MIN_EYE_DISTANCE_PX = 10


def find(folder: Path, request: Request) -> Dataset:
    mend = "It is a separate download; put it beside the people's folders."
    require_layout(folder, _CORNERS, [re.escape(_CORNERS)], mend=mend)
    images: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in find_files(folder, ".jpg", ".jpeg", ".png"):
        name = _NAME.fullmatch(path.stem)
        if name and (twin := images[name[1]].setdefault(path.stem, path)) != path:
            raise GazelineError(f"{twin} and {path} are the same sample. Remove one.")
    if not images:
        raise GazelineError(
            f"{folder} holds no Columbia images, which have names like 0001_2m_0P_10V_-5H.jpg. "
            "Unpack them there."
        )
    corners_px = read_corners(folder)
    people = []
    for person, paths in sorted(images.items()):
        own_px = {
            path: corners_px.get(name, np.full((2, 2, 2), np.nan)) for name, path in paths.items()
        }
        read = partial(_samples, folder, own_px, request.patch)
        facts = [each.tolist() for each in own_px.values()]
        people.append(Person(person, read, list(own_px), len(_EYES) * len(paths), facts))
    return Dataset(SOURCE, people, [EYE, COLOUR_EYE], SOURCE.name, DEFAULTS)


def read_corners(folder: Path) -> dict[str, Floats]:
    """For each image, (eye, corner, xy) in pixels; NaN where a cell is empty."""
    path = child(folder, _CORNERS)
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


def _samples(folder: Path, images: dict[Path, Floats], patch: Patch) -> Items:
    for path, corners_px in images.items():
        try:
            yield from _both_eyes(path, corners_px, patch)
        except UnusableError as reason:
            yield Skipped(path.relative_to(folder).as_posix(), str(reason), samples=len(_EYES))


def _both_eyes(path: Path, corners_px: Floats, patch: Patch) -> Iterator[Sample]:
    if np.isnan(corners_px).any():
        raise UnusableError(f"no corners in {_CORNERS}")
    image = read_image(path, patch.channels)
    centres_px = corners_px.mean(axis=1)
    outside = ((centres_px < 0) | (centres_px > image.shape[1::-1])).any()
    if outside or centres_px[1, 0] - centres_px[0, 0] < _MIN_EYE_DISTANCE_PX:
        raise UnusableError(f"its corners in {_CORNERS} do not fit the image")

    person, head_yaw_deg, up_deg, right_deg = _NAME.findall(path.stem)[0]
    for eye, crop in crops(path.stem, corners_px).items():
        yield Sample(
            patch=cut_patch(image, crop, patch),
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
