"""Read Columbia Gaze, with or without its file of eye corners.

The labels are in the images' names. In 0001_2m_-15P_10V_-5H.jpg, person 0001 is 2 m away, the
head's yaw is 15°, and the gaze's pitch is 10° and its yaw 5°. Both yaws change sign from the name.
"""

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
from gazeline.storage.tables import cells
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
DEFAULTS = {
    "split.folds": 5,
    "split.validation_share": 0.125,
    **gaze_range(pitch_deg=(-18, 18), yaw_deg=25, head_pitch_deg=10, head_yaw_deg=35),
}

_NAME = re.compile(
    r"(?P<person>\d+)_2m_(?P<head>-?\d+)P_(?P<vertical>-?\d+)V_(?P<horizontal>-?\d+)H",
    re.IGNORECASE,
)
_EYES = ("right", "left")
_CORNER_FILE = "eye_corner_locations.csv"
_CORNER_COLUMNS = [
    "right_eye_in_x", "right_eye_in_y", "right_eye_out_x", "right_eye_out_y",
    "left_eye_in_x", "left_eye_in_y", "left_eye_out_x", "left_eye_out_y",
]  # fmt: skip
_NO_CORNERS_NOTE = f"With no {_CORNER_FILE} in the folder, the Face Landmarker finds the eyes."
# The dataset has no calibration, so its scale comes from the mean distance between adults' eyes.
_EYE_DISTANCE_MM = 63.0
_MIN_EYE_DISTANCE_PX = 10
# Some copies keep only a wide band across both eyes. It spans about this much of the face, and the
# face's middle lies this far below its own.
_MIN_BAND_ASPECT = 1.7
_BAND_WIDTH_MM = 160
_BAND_TO_FACE_MM = 26


def find(folder: Path, request: Request) -> Dataset:
    """Find Columbia Gaze's people at any depth in a folder."""
    images = _find_images(folder)
    listed_px = read_corners(folder)
    people = []
    for person, paths in sorted(images.items()):
        corners_px: dict[Path, Floats | None] = dict.fromkeys(paths)
        if listed_px is not None:
            unlisted_px = np.full((2, 2, 2), np.nan)
            corners_px = {path: listed_px.get(path.stem, unlisted_px) for path in paths}
        read = partial(_person_samples, folder, corners_px, request)
        facts = [np.asarray(corners).tolist() for corners in corners_px.values()]
        people.append(Person(person, read, paths, len(_EYES) * len(paths), facts))
    dataset = Dataset(SOURCE, people, [EYE, COLOUR_EYE], cohort=SOURCE.name, defaults=DEFAULTS)
    if listed_px is None:
        source = replace(SOURCE, differences=[*SOURCE.differences, _NO_CORNERS_NOTE])
        return replace(dataset, source=source, notice=_NO_CORNERS_NOTE)
    return dataset


def read_corners(folder: Path) -> dict[str, Floats] | None:
    """Return each image's (eye, corner, xy) in pixels, or None if there is no corner file.

    The person's right eye comes first, and an empty cell is NaN.
    """
    path = _find_corner_file(folder)
    if path is None:
        return None
    table = read_delimited(path, key="image")
    cells.require_columns(table, _CORNER_COLUMNS, path)
    cells.require_filled(table, ["image"], path)
    table = cells.with_numbers(table, _CORNER_COLUMNS, path)
    table = table.unique(["image", *_CORNER_COLUMNS], maintain_order=True)
    is_repeated = ~pl.col("image").is_first_distinct()
    cells.refuse(table, is_repeated, "image", "has other corners above", path)
    corners_px = table.select(_CORNER_COLUMNS).to_numpy().reshape(-1, 2, 2, 2)
    # The file may name sides as the person or as the camera sees them. Either way, the person's
    # right eye is the one on the image's left.
    centres_x_px = corners_px[..., 0].mean(axis=2)
    is_swapped = centres_x_px[:, 0] > centres_x_px[:, 1]
    corners_px = np.where(is_swapped[:, None, None, None], corners_px[:, ::-1], corners_px)
    return dict(zip(table["image"], corners_px, strict=True))


def crops(image: str, corners_px: Floats) -> dict[str, Crop]:
    """Return where each eye lies in the image of this name, from its (eye, corner, xy) pixels."""
    centres_px = corners_px.mean(axis=1)
    # A turned head brings the eyes closer in the image, but does not make them smaller.
    head_yaw_deg = int(_name_fields(image)["head"])
    distance_px = math.dist(*centres_px) / math.cos(math.radians(head_yaw_deg))
    roll_deg = levelling_deg(*centres_px)
    return {
        eye: Crop((x_px, y_px), distance_px / _EYE_DISTANCE_MM, roll_deg)
        for eye, (x_px, y_px) in zip(_EYES, centres_px, strict=True)
    }


def _name_fields(image: str) -> dict[str, str]:
    """Return the fields of an image's name, or none if it is not one of Columbia's."""
    match = _NAME.fullmatch(image)
    return match.groupdict() if match else {}


def _find_images(folder: Path) -> dict[str, list[Path]]:
    by_person = defaultdict(list)
    by_name: dict[str, Path] = {}
    for path in find_files(folder, ".jpg", ".jpeg", ".png"):
        fields = _name_fields(path.stem)
        if not fields:
            continue
        if path.stem in by_name:
            raise GazelineError(f"{by_name[path.stem]} and {path} are the same sample. Remove one.")
        by_name[path.stem] = path
        by_person[fields["person"]].append(path)
    if not by_person:
        # Given no layout, this always raises, and it names an archive if the folder has one.
        example = "Columbia images, which have names like 0001_2m_0P_10V_-5H.jpg"
        require_layout(folder, example, advice="Unpack them there.")
    return by_person


def _find_corner_file(folder: Path) -> Path | None:
    """Look for the corner file at any depth, since it unpacks into a folder of its own."""
    paths = [path for path in find_files(folder, ".csv") if path.name.lower() == _CORNER_FILE]
    for other in paths[1:]:
        if digest(other) != digest(paths[0]):
            raise GazelineError(f"{paths[0]} and {other} differ. Remove one.")
    if paths:
        return paths[0]
    # DVC watches only `folder`, so a file beside it cannot be used, and must not go unnoticed.
    for above in folder.resolve().parents[:2]:
        for path in (above / _CORNER_FILE, above / Path(_CORNER_FILE).stem / _CORNER_FILE):
            if os.access(path, os.R_OK):
                raise GazelineError(
                    f"{folder} has no {_CORNER_FILE}. Give the folder {above}, which has, or copy "
                    f"{path} into {folder}."
                )
    return None


def _person_samples(folder: Path, corners: dict[Path, Floats | None], request: Request) -> Items:
    """Yield both eyes of each image. Where its corners are None, the Face Landmarker finds them."""
    load_landmarker = cache(partial(Landmarker, request.face_model))
    for path, listed_px in corners.items():
        try:
            if listed_px is None:
                image = read_image(path, 3)
                corners_px = _detect_corners_px(load_landmarker(), image)
            elif np.isnan(listed_px).any():
                raise UnusableError(f"no corners in {_CORNER_FILE}")
            else:
                image = read_image(path, request.patch.channels)
                corners_px = listed_px
            yield from _image_samples(path.stem, image, corners_px, request.patch)
        except UnusableError as reason:
            yield Skipped(path.relative_to(folder).as_posix(), str(reason), samples=len(_EYES))


def _detect_corners_px(landmarker: Landmarker, image: Image) -> Floats:
    mesh = mesh_of_band(landmarker, image)
    if mesh is None:
        mesh = only_face(landmarker, image)
    return mesh.corners_px[:4].reshape(2, 2, 2)


def mesh_of_band(landmarker: Landmarker, image: Image) -> Mesh | None:
    """Find landmarks in a band across both eyes, which is too little for the face detector."""
    height_px, width_px = image.shape[:2]
    if width_px < _MIN_BAND_ASPECT * height_px:
        return None
    px_per_mm = width_px / _BAND_WIDTH_MM
    region = Crop((width_px / 2, height_px / 2 + _BAND_TO_FACE_MM * px_per_mm), px_per_mm)
    padded = np.pad(image, ((0, width_px), (0, 0), (0, 0)), constant_values=128)
    mesh = landmarker.mesh(padded, region, passes=3)
    return mesh if is_face(mesh, image) else None


def _image_samples(name: str, image: Image, corners_px: Floats, patch: Patch) -> Iterator[Sample]:
    height_px, width_px = image.shape[:2]
    centres_px = corners_px.mean(axis=1)
    is_outside = ((centres_px < 0) | (centres_px > (width_px, height_px))).any()
    if is_outside or centres_px[1, 0] - centres_px[0, 0] < _MIN_EYE_DISTANCE_PX:
        raise UnusableError("its eye corners do not fit the image")

    fields = _name_fields(name)
    for eye, crop in crops(name, corners_px).items():
        yield Sample(
            patch=cut_patch(image, crop, patch),
            person=fields["person"],
            image=name,
            eye=eye,
            session=f"{fields['head']}P",
            true_pitch_deg=int(fields["vertical"]),
            true_yaw_deg=-int(fields["horizontal"]),
            head_pitch_deg=0,
            head_yaw_deg=-int(fields["head"]),
            roll_deg=crop.roll_deg,
        )
