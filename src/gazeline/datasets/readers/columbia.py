"""Columbia Gaze, under its native file names, with or without `eye_corner_locations.csv`."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.dataset import Dataset, Items, Person, Request, gaze_range
from gazeline.datasets.folders import require_layout
from gazeline.errors import GazelineError, UnusableError
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.mesh import Mesh, levelling_deg
from gazeline.faces.search import is_face, only_face
from gazeline.files import digest
from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import COLOUR_EYE, EYE, Crop, Image, Patch, cut_patch
from gazeline.media.images import read_image
from gazeline.media.paths import find_files
from gazeline.storage.samples.sample import Published, Sample, Skipped, Source
from gazeline.storage.tables.cells import refuse, require_columns, require_filled, with_numbers
from gazeline.storage.tables.delimited import read_delimited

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
_DETECTED = f"With no {_CORNERS} in the folder, the Face Landmarker finds the eyes."
_BAND_ASPECT, _BAND_WIDTH_MM, _EYES_ABOVE_MIDDLE_MM = 1.7, 160, 26


def find(folder: Path, request: Request) -> Dataset:
    images: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in find_files(folder, ".jpg", ".jpeg", ".png"):
        name = _NAME.fullmatch(path.stem)
        if name and (twin := images[name[1]].setdefault(path.stem, path)) != path:
            raise GazelineError(f"{twin} and {path} are the same sample. Remove one.")
    if not images:
        example = "Columbia images, which have names like 0001_2m_0P_10V_-5H.jpg"
        require_layout(folder, example, mend="Unpack them there.")
    listed_px = read_corners(folder)
    people = []
    for person, paths in sorted(images.items()):
        own_px = {
            path: None if listed_px is None else listed_px.get(name, np.full((2, 2, 2), np.nan))
            for name, path in paths.items()
        }
        read = partial(_samples, folder, own_px, request)
        facts = [np.asarray(each).tolist() for each in own_px.values()]
        people.append(Person(person, read, list(own_px), len(_EYES) * len(paths), facts))
    dataset = Dataset(SOURCE, people, [EYE, COLOUR_EYE], SOURCE.name, DEFAULTS)
    if listed_px is not None:
        return dataset
    source = replace(SOURCE, differences=[*SOURCE.differences, _DETECTED])
    return replace(dataset, source=source, notice=_DETECTED)


def _corner_file(folder: Path) -> Path | None:
    """The corner file at any depth, since its download unpacks into a folder of its own."""
    paths = [path for path in find_files(folder, ".csv") if path.name.lower() == _CORNERS]
    for other in paths[1:]:
        if digest(other) != digest(paths[0]):
            raise GazelineError(f"{paths[0]} and {other} differ. Remove one.")
    if paths:
        return paths[0]
    # DVC watches only `folder`, so a file beside it cannot be used, and must not go unnoticed.
    for above in folder.resolve().parents[:2]:
        for path in (above / _CORNERS, above / Path(_CORNERS).stem / _CORNERS):
            if os.access(path, os.R_OK):
                raise GazelineError(
                    f"{folder} has no {_CORNERS}. Give the folder {above}, which has, or copy "
                    f"{path} into {folder}."
                )
    return None


def read_corners(folder: Path) -> dict[str, Floats] | None:
    """Return each image's (eye, corner, xy) in pixels, or None if there is no corner file.

    The person's right eye comes first, and an empty cell is NaN.
    """
    path = _corner_file(folder)
    if path is None:
        return None
    table = read_delimited(path, key="image")
    require_columns(table, _COLUMNS, path)
    require_filled(table, ["image"], path)
    table = with_numbers(table, _COLUMNS, path).unique(["image", *_COLUMNS], maintain_order=True)
    refuse(table, ~pl.col("image").is_first_distinct(), "image", "has other corners above", path)
    corners_px = table.select(_COLUMNS).to_numpy().reshape(-1, 2, 2, 2)
    # The file may name sides as the person or as the camera sees them. Either way, the person's
    # right eye is the one on the image's left.
    centres_x_px = corners_px[..., 0].mean(axis=2)
    is_swapped = centres_x_px[:, 0] > centres_x_px[:, 1]
    corners_px = np.where(is_swapped[:, None, None, None], corners_px[:, ::-1], corners_px)
    return dict(zip(table["image"], corners_px, strict=True))


def crops(image: str, corners_px: Floats) -> dict[str, Crop]:
    """Where each eye lies in the image of this name."""
    centres_px = corners_px.mean(axis=1)
    # A turned head brings the eyes closer in the image, but does not make them smaller.
    head_yaw_deg = int(_NAME.findall(image)[0][1])
    distance_px = math.dist(*centres_px) / math.cos(math.radians(head_yaw_deg))
    roll_deg = levelling_deg(*centres_px)
    return {
        eye: Crop((x_px, y_px), distance_px / _EYE_DISTANCE_MM, roll_deg)
        for eye, (x_px, y_px) in zip(_EYES, centres_px, strict=True)
    }


def _samples(folder: Path, images: dict[Path, Floats | None], request: Request) -> Items:
    landmarker = cache(partial(Landmarker, request.face_model))
    for path, corners_px in images.items():
        try:
            if corners_px is None:
                image = read_image(path, 3)
                yield from _both_eyes(path, image, _found_px(landmarker(), image), request.patch)
            elif np.isnan(corners_px).any():
                raise UnusableError(f"no corners in {_CORNERS}")
            else:
                image = read_image(path, request.patch.channels)
                yield from _both_eyes(path, image, corners_px, request.patch)
        except UnusableError as reason:
            yield Skipped(path.relative_to(folder).as_posix(), str(reason), samples=len(_EYES))


def _found_px(landmarker: Landmarker, image: Image) -> Floats:
    mesh = _in_band(landmarker, image) or only_face(landmarker, image)
    return mesh.corners_px[:4].reshape(2, 2, 2)


def _in_band(landmarker: Landmarker, image: Image) -> Mesh | None:
    """Some copies keep only a band with both eyes, which is too little for the detector."""
    height_px, width_px = image.shape[:2]
    if width_px < _BAND_ASPECT * height_px:
        return None
    px_per_mm = width_px / _BAND_WIDTH_MM
    region = Crop((width_px / 2, height_px / 2 + _EYES_ABOVE_MIDDLE_MM * px_per_mm), px_per_mm)
    padded = np.pad(image, ((0, width_px), (0, 0), (0, 0)), constant_values=128)
    mesh = landmarker.mesh(padded, region, passes=3)
    return mesh if is_face(mesh, image) else None


def _both_eyes(path: Path, image: Image, corners_px: Floats, patch: Patch) -> Iterator[Sample]:
    centres_px = corners_px.mean(axis=1)
    outside = ((centres_px < 0) | (centres_px > image.shape[1::-1])).any()
    if outside or centres_px[1, 0] - centres_px[0, 0] < _MIN_EYE_DISTANCE_PX:
        raise UnusableError("its eye corners do not fit the image")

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
