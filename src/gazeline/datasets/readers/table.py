"""Read a user's own images, which `samples.csv` lists: crops of one eye, or whole frames.

docs/datasets.md describes the columns.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazeline.datasets.dataset import (
    EYE_WIDTH_MM,
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    gaze_range,
    view_fields,
)
from gazeline.datasets.folders import matches, path_in, require_layout
from gazeline.errors import GazelineError, UnusableError
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.pose import Face
from gazeline.faces.search import only_face
from gazeline.files import digest
from gazeline.geometry.angles import Floats, to_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalisation import head_angles_deg
from gazeline.geometry.patch import COLOUR_EYE, EYE, FACE, PATCHES, Image, Patch, centred, cut_patch
from gazeline.media.camera_files import read_camera
from gazeline.media.images import read_image
from gazeline.storage.samples.sample import Sample, Skipped, Source
from gazeline.storage.tables import cells
from gazeline.storage.tables.cells import ROW
from gazeline.storage.tables.delimited import read_delimited

SOURCE = Source(
    name="table", synthetic=False, credit="the user's own images", licence="that of the user's data"
)
DEFAULTS = {
    "split.folds": 5,
    **gaze_range(pitch_deg=(-30, 20), yaw_deg=35, head_pitch_deg=20, head_yaw_deg=30),
}

type Row = dict[str, Any]

_LIST = "samples.csv"
# A list has all the columns of each of these groups, or none.
_GAZE = ["true_pitch_deg", "true_yaw_deg"]
_HEAD = ["head_pitch_deg", "head_yaw_deg"]
_TARGET = ["target_x_mm", "target_y_mm", "target_z_mm"]
_CORNERS = [
    "right_outer_x_px", "right_outer_y_px", "right_inner_x_px", "right_inner_y_px",
    "left_inner_x_px", "left_inner_y_px", "left_outer_x_px", "left_outer_y_px",
]  # fmt: skip
_MOUTH = ["mouth_right_x_px", "mouth_right_y_px", "mouth_left_x_px", "mouth_left_y_px"]

_MAX_CROP_PX = 400  # A smaller image with no face in it is probably a crop of one eye.
_MIN_LABELS_TO_JUDGE_UNIT = 9
_NO_CAMERA_NOTE = (
    "With no camera.xml, .yaml or .mat, the camera's intrinsics are guessed. "
    "Directions are then less exact for faces far from the image's middle."
)


def find(folder: Path, request: Request) -> Dataset:
    """Find the people that a folder's samples.csv lists."""
    advice = f"List the images there, under image, person, eye, {', '.join(_GAZE)}."
    require_layout(folder, _LIST, [_LIST], advice=advice)
    table = _read_list(path_in(folder, _LIST))
    has_frames = _has_frames(table)
    cameras = {}
    if has_frames and "camera" in table.columns:
        cameras = {name: read_camera(_path(folder, name)) for name in set(table["camera"])}

    people = []
    for (name,), rows in table.drop(ROW).partition_by("person", as_dict=True).items():
        files = list(rows["image"].unique(maintain_order=True))
        if cameras:
            files += list(rows["camera"].unique(maintain_order=True))
        people.append(
            Person(
                name=name,
                read=partial(_person_samples, folder, rows, cameras, request),
                files=[_path(folder, file) for file in files],
                count=2 * len(rows) if has_frames else len(rows),
                facts=digest(rows.write_csv()),
            )
        )

    source, notice = SOURCE, ""
    if "label_convention" in table.columns and table["label_convention"][0] == "scaled":
        source = replace(source, label_convention="scaled")
    if has_frames and not cameras:
        source, notice = replace(source, differences=[_NO_CAMERA_NOTE]), _NO_CAMERA_NOTE
    patches = list(PATCHES.values()) if has_frames else [EYE, COLOUR_EYE]
    cohort = str(folder.resolve())
    return Dataset(source, people, patches, cohort, defaults=DEFAULTS, notice=notice)


def _has_frames(table: pl.DataFrame) -> bool:
    """Return whether the list is of whole frames, and not of crops of one eye."""
    return "eye" not in table.columns or _has_any(table, _CORNERS + _MOUTH)


def _has_any(table: pl.DataFrame, columns: list[str]) -> bool:
    return any(name in table.columns for name in columns)


def _read_list(path: Path) -> pl.DataFrame:
    """Read and check samples.csv. The paths that it returns are relative to its folder."""
    table = read_delimited(path, key="image")
    for group in (_GAZE, _HEAD, _TARGET, _CORNERS, _MOUTH):
        if _has_any(table, group):
            cells.require_columns(table, group, path)
    cells.require_columns(table, ["image", "person"], path)
    if _has_any(table, _MOUTH):
        cells.require_columns(table, _CORNERS, path)
    cells.require_filled(table, ["image", "person"], path)
    if not _has_frames(table):
        cells.require_filled(table, ["eye"], path)
    numbers = [*_GAZE, *_HEAD, *_TARGET, *_CORNERS, *_MOUTH, "time_s", "px_per_mm"]
    table = cells.with_numbers(table, numbers, path)
    if "eye" in table.columns:
        table = cells.with_eye_sides(table, path)
    table = _with_relative_paths(table, "image", path)
    if _has_frames(table):
        table = _with_cameras(table, path)
    _refuse_repeats(table, path)
    _check_values(table, path)
    return table


def _with_cameras(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Name each row's camera file in the column `camera`, unless there is no such file."""
    if "camera" in table.columns:
        cells.require_filled(table, ["camera"], path)
        return _with_relative_paths(table, "camera", path)
    camera_files = matches(path.parent, r"camera\.(xml|ya?ml|mat)")
    if camera_files:
        return table.with_columns(camera=pl.lit(camera_files[0].name))
    if _has_any(table, _TARGET):
        raise GazelineError(
            f"{path} has targets, which need their camera's calibration. Put it in "
            f"{path.with_name('camera.xml')} (or .yaml or .mat), or name files in a column camera."
        )
    return table


def _with_relative_paths(table: pl.DataFrame, column: str, path: Path) -> pl.DataFrame:
    """Make a column's paths relative to the list's folder, and refuse any that lie outside it.

    DVC watches only that folder, so it would miss a change to a file elsewhere.
    """
    root = path.parent.absolute()
    names = [os.path.relpath(root / name.replace("\\", "/"), root) for name in table[column]]
    relative = pl.Series(column, names)
    is_outside = pl.lit(relative).str.starts_with("../")
    cells.refuse(table, is_outside, column, f"is outside {path.parent}; move it there", path)
    return table.with_columns(relative)


def _refuse_repeats(table: pl.DataFrame, path: Path) -> None:
    def is_repeated(*columns: str) -> pl.Expr:
        present = [name for name in columns if name in table.columns]
        return ~pl.struct(present).is_first_distinct()

    sample_columns = ["image", "person", "eye"] if _has_frames(table) else ["image"]
    cells.refuse(
        table, is_repeated(*sample_columns), "image", "is listed twice; keep one row", path
    )
    if "frame" in table.columns:
        is_bad = pl.col("frame").is_not_null() & is_repeated("person", "session", "frame", "eye")
        cells.refuse(table, is_bad, "frame", "has this eye twice; keep one row", path)


def _check_values(table: pl.DataFrame, path: Path) -> None:
    """Refuse numbers that look as if they are in another unit, and labels of mixed conventions."""
    if _has_any(table, _GAZE):
        labels = table.select(_GAZE).drop_nulls().unique().to_numpy()
        if len(labels) >= _MIN_LABELS_TO_JUDGE_UNIT and np.abs(labels).max() <= 1.6:
            raise GazelineError(f"No label in {path} is past ±1.6, as in radians. Give degrees.")
    if "px_per_mm" in table.columns:
        is_bad = ~pl.col("px_per_mm").is_between(0.2, 100)
        cells.refuse(table, is_bad, "px_per_mm", "is not between 0.2 and 100", path)
    if _has_any(table, _TARGET):
        if not _has_frames(table):
            raise GazelineError(f"{path} has targets, which need whole frames. Give {_GAZE[0]}.")
        if 0 < np.abs(table.select(_TARGET).fill_null(0)).max() < 5:
            raise GazelineError(f"No target in {path} is past ±5, as in metres. Give millimetres.")
    if "label_convention" in table.columns:
        given = pl.col("label_convention")
        allowed = ["unscaled"] if _has_frames(table) else ["unscaled", "scaled"]
        is_bad = ~given.is_in(allowed).fill_null(False) | (given != given.first())
        problem = f"must be {' or '.join(allowed)} in every row"
        cells.refuse(table, is_bad, "label_convention", problem, path)


def _person_samples(
    folder: Path, rows: pl.DataFrame, cameras: dict[str, Camera], request: Request
) -> Items:
    load_landmarker = cache(partial(Landmarker, request.face_model))
    has_frames, patch = _has_frames(rows), request.patch
    for row in rows.iter_rows(named=True):
        eyes = _eyes_to_cut(row, patch)
        path = _path(folder, row["image"])
        try:
            if has_frames:
                image = read_image(path, 3)
                face = _locate_face(row, image, cameras, load_landmarker)
                samples = [_frame_sample(row, image, face, eye, patch) for eye in eyes]
            else:
                samples = [_crop_sample(row, read_image(path, patch.channels), patch)]
        except UnusableError as reason:
            yield Skipped(row["image"], str(reason), len(eyes))
        else:
            yield from samples


def _eyes_to_cut(row: Row, patch: Patch) -> list[str | None]:
    if patch == FACE:
        return [None]
    if row.get("eye"):
        return [row["eye"]]
    return ["left", "right"]


def _crop_sample(row: Row, image: Image, patch: Patch) -> Sample:
    px_per_mm = row.get("px_per_mm")
    if px_per_mm is None:
        px_per_mm = image.shape[1] / EYE_WIDTH_MM
    return Sample(
        patch=cut_patch(image, centred(image, px_per_mm), patch),
        eye=row["eye"],
        **_identity_fields(row),
        **angle_fields(_numbers(row, _GAZE), _numbers(row, _HEAD)),
    )


def _frame_sample(row: Row, image: Image, face: Face, eye: str | None, patch: Patch) -> Sample:
    """Cut an eye or the face by camera normalisation. Its labels stay in the camera's frame."""
    view = face.view(eye)
    gaze_deg = to_angles(_numbers(row, _TARGET) - view.centre_mm)
    if np.isnan(gaze_deg).any():
        gaze_deg = _numbers(row, _GAZE)
    has_mouth = len(face.points_px) > 4  # The eye corners alone give no pose.
    head_deg = head_angles_deg(face.head.rotation) if has_mouth else None
    return Sample(
        patch=cut_patch(image, view, patch),
        eye=eye,
        **view_fields(view),
        **_identity_fields(row),
        **angle_fields(gaze_deg, head_deg),
    )


def _identity_fields(row: Row) -> Row:
    return {
        "person": row["person"],
        "session": row.get("session"),
        "time_s": row.get("time_s"),
        "image": row["frame"] if row.get("frame") else row["image"],
    }


def _locate_face(
    row: Row, image: Image, cameras: dict[str, Camera], load_landmarker: Callable[[], Landmarker]
) -> Face:
    """Fit the face to the row's landmarks or, if the list has none, to the Face Landmarker's."""
    height_px, width_px = image.shape[:2]
    if cameras:
        camera = cameras[row["camera"]].for_image(width_px, height_px)
    else:
        camera = Camera.guessed(width_px, height_px)
    if _CORNERS[0] not in row:
        return _detect_face(load_landmarker(), image, camera)
    corners_px = _numbers(row, _CORNERS).reshape(-1, 2)
    mouth_px = _numbers(row, _MOUTH).reshape(-1, 2)
    if not ((corners_px >= 0) & (corners_px <= (width_px, height_px))).all():
        raise UnusableError("its eye corners are missing, or outside the image")
    if np.isnan(mouth_px).any():
        return Face.fit(camera, corners_px)
    return Face.fit(camera, np.vstack([corners_px, mouth_px]))


def _detect_face(landmarker: Landmarker, image: Image, camera: Camera) -> Face:
    try:
        mesh = only_face(landmarker, image)
    except UnusableError as reason:
        if max(image.shape) < _MAX_CROP_PX:
            raise UnusableError(f"{reason}; a crop of one eye needs the column eye") from None
        raise
    if not (mesh.shows("left", image) and mesh.shows("right", image)):
        raise UnusableError("an eye is outside the image")
    return Face.from_mesh(camera, mesh, landmarker.rigid)


def _numbers(row: Row, columns: list[str]) -> Floats:
    """Return a row's values in these columns, with NaN for any that is empty or absent."""
    return np.array([row.get(name) for name in columns], float)


def _path(folder: Path, name: str) -> Path:
    return path_in(folder, *Path(name).parts)
