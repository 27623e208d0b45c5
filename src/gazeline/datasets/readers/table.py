"""A user's own eye crops or photographs of faces, listed in `samples.csv`."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazeline.datasets.dataset import (
    Dataset,
    Items,
    Person,
    Request,
    angle_fields,
    gaze_range,
    turn_fields,
)
from gazeline.datasets.folders import child, matches, require_layout
from gazeline.errors import GazelineError, UnusableError
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.pose import Face
from gazeline.faces.search import only_face
from gazeline.files import digest
from gazeline.geometry.angles import to_angles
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
DEFAULTS = {"split.folds": 5} | gaze_range((-30, 20), 35, 20, 30)

_LIST = "samples.csv"
_TRUTH, _HEAD = ["true_pitch_deg", "true_yaw_deg"], ["head_pitch_deg", "head_yaw_deg"]
_TARGET = [f"target_{axis}_mm" for axis in "xyz"]
_CORNERS, _MOUTH = (
    [f"{point}_{axis}_px" for point in points for axis in "xy"]
    for points in (
        ("right_outer", "right_inner", "left_inner", "left_outer"),
        ("mouth_right", "mouth_left"),
    )
)
_CROP_WIDTH_MM, _MAX_CROP_PX = 37.5, 400
_GUESSED = (
    "With no camera.xml, .yaml or .mat, the camera's intrinsics are guessed. "
    "Directions are then less exact for faces far from the image's middle."
)

Row = dict[str, Any]


def find(folder: Path, request: Request) -> Dataset:
    mend = f"List the images there, under {', '.join(['image', 'person', 'eye', *_TRUTH])}."
    require_layout(folder, _LIST, [_LIST], mend=mend)
    table = _read_list(child(folder, _LIST))
    has_frames = _has_frames(table)
    names = set(table["camera"]) if has_frames and "camera" in table.columns else set()
    cameras = {name: read_camera(_path(folder, name)) for name in names}
    people = []
    for (name,), rows in table.drop(ROW).partition_by("person", as_dict=True).items():
        files = rows.select(pl.col("^(image|camera)$" if has_frames else "image")).unpivot()[
            "value"
        ]
        people.append(
            Person(
                name=name,
                read=partial(_samples, folder, rows, cameras, request),
                files=[_path(folder, file) for file in files.unique(maintain_order=True)],
                count=len(rows) * (1 + has_frames),
                facts=digest(rows.write_csv()),
            )
        )
    is_scaled = "label_convention" in table.columns and table["label_convention"][0] == "scaled"
    notices = [_GUESSED] * (has_frames and not cameras)
    return Dataset(
        source=replace(
            SOURCE, label_convention="scaled" if is_scaled else "unscaled", differences=notices
        ),
        people=people,
        patches=list(PATCHES.values()) if has_frames else [EYE, COLOUR_EYE],
        cohort=str(folder.resolve()),
        defaults=DEFAULTS,
        notice="".join(notices),
    )


def _has_frames(table: pl.DataFrame) -> bool:
    return "eye" not in table.columns or any(name in table.columns for name in _CORNERS + _MOUTH)


def _read_list(path: Path) -> pl.DataFrame:
    table = read_delimited(path, key="image")
    has_frames, required = _has_frames(table), ["image", "person"]
    for group in (_TRUTH, _HEAD, _TARGET, _CORNERS, _MOUTH):
        if any(name in table.columns for name in group):
            cells.require_columns(table, group, path)
    cells.require_columns(table, required + _CORNERS * (_MOUTH[0] in table.columns), path)
    cells.require_filled(table, required + ["eye"] * (not has_frames), path)
    numbers = [*_TRUTH, *_HEAD, *_TARGET, *_CORNERS, *_MOUTH, "time_s", "px_per_mm"]
    table = cells.with_numbers(table, numbers, path)
    if "eye" in table.columns:
        table = cells.with_eye_sides(table, path)
    table = _within_folder(table, "image", path)
    if has_frames:
        table = _with_cameras(table, path)
    _check_rows(table, path, has_frames=has_frames)
    return table


def _with_cameras(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    if "camera" in table.columns:
        cells.require_filled(table, ["camera"], path)
        return _within_folder(table, "camera", path)
    if found := matches(path.parent, r"camera\.(xml|ya?ml|mat)"):
        return table.with_columns(camera=pl.lit(found[0].name))
    if _TARGET[0] in table.columns:
        raise GazelineError(
            f"{path} has targets, which need their camera's calibration. Put it in "
            f"{path.with_name('camera.xml')} (or .yaml or .mat), or name files in a column camera."
        )
    return table


def _within_folder(table: pl.DataFrame, column: str, path: Path) -> pl.DataFrame:
    """DVC watches the folder alone, so it would miss a change to a file elsewhere."""
    root = path.parent.absolute()
    inner = pl.Series(
        column, [os.path.relpath(root / name.replace("\\", "/"), root) for name in table[column]]
    )
    outside = pl.lit(inner).str.starts_with("../")
    cells.refuse(table, outside, column, f"is outside {path.parent}; move it there", path)
    return table.with_columns(inner)


def _check_rows(table: pl.DataFrame, path: Path, *, has_frames: bool) -> None:
    if _TRUTH[0] in table.columns and _look_like_radians(
        table.select(_TRUTH).drop_nulls().unique()
    ):
        raise GazelineError(f"No label in {path} is past ±1.6, as in radians. Give degrees.")
    sample = pl.struct(pl.col("^(image|person|eye)$")) if has_frames else pl.col("image")
    cells.refuse(table, ~sample.is_first_distinct(), "image", "is listed twice; keep one row", path)
    if "frame" in table.columns:
        eye_of_frame = pl.struct(pl.col("^(person|session|frame|eye)$"))
        repeated = pl.col("frame").is_not_null() & ~eye_of_frame.is_first_distinct()
        cells.refuse(table, repeated, "frame", "has this eye twice; keep one row", path)
    if "px_per_mm" in table.columns:
        odd = ~pl.col("px_per_mm").is_between(0.2, 100)
        cells.refuse(table, odd, "px_per_mm", "is not between 0.2 and 100", path)
    if _TARGET[0] in table.columns and not has_frames:
        raise GazelineError(f"{path} has targets, which need whole frames. Give {_TRUTH[0]}.")
    if _TARGET[0] in table.columns and 0 < np.abs(table.select(_TARGET).fill_null(0)).max() < 5:
        raise GazelineError(f"No target in {path} is past ±5, as in metres. Give millimetres.")
    if "label_convention" in table.columns:
        given = pl.col("label_convention")
        allowed = ["unscaled"] if has_frames else ["unscaled", "scaled"]
        odd = ~given.is_in(allowed).fill_null(False) | (given != given.first())
        cells.refuse(
            table, odd, "label_convention", f"must be {' or '.join(allowed)} in every row", path
        )


def _look_like_radians(directions: pl.DataFrame) -> bool:
    return len(directions) >= 9 and bool(abs(directions.to_numpy()).max() <= 1.6)


def _samples(
    folder: Path, rows: pl.DataFrame, cameras: dict[str, Camera], request: Request
) -> Items:
    patch, landmarker = request.patch, cache(partial(Landmarker, request.face_model))
    for row in rows.iter_rows(named=True):
        eyes = [None] if patch == FACE else [row["eye"]] if row.get("eye") else ["left", "right"]
        shared: Row = {key: row.get(key) for key in ("person", "session", "time_s")}
        try:
            if _has_frames(rows):
                image = read_image(_path(folder, row["image"]), 3)
                size_px, file = image.shape[1::-1], cameras.get(row.get("camera", ""))
                camera = file.for_image(*size_px) if file else Camera.guessed(*size_px)
                if _CORNERS[0] in row:
                    face = _listed_face(row, image, camera)
                else:
                    face = _found_face(landmarker(), image, camera)
                parts = list(_from_frame(row, image, face, eyes, patch))
            else:
                parts = [_from_crop(folder, row, patch)]
        except UnusableError as reason:
            yield Skipped(row["image"], str(reason), len(eyes))
            continue
        for eye, part in zip(eyes, parts, strict=True):
            yield Sample(image=row.get("frame") or row["image"], eye=eye, **shared, **part)


def _from_crop(folder: Path, row: Row, patch: Patch) -> Row:
    image = read_image(_path(folder, row["image"]), patch.channels)
    region = centred(image, row.get("px_per_mm") or image.shape[1] / _CROP_WIDTH_MM)
    return {"patch": cut_patch(image, region, patch)} | angle_fields(
        _numbers(row, _TRUTH), _numbers(row, _HEAD)
    )


def _listed_face(row: Row, image: Image, camera: Camera) -> Face:
    corners_px, mouth_px = (_numbers(row, names).reshape(-1, 2) for names in (_CORNERS, _MOUTH))
    if not ((corners_px >= 0) & (corners_px <= image.shape[1::-1])).all():
        raise UnusableError("its eye corners are missing, or outside the image")
    points_px = corners_px if np.isnan(mouth_px).any() else np.vstack([corners_px, mouth_px])
    return Face.fit(camera, points_px)


def _found_face(landmarker: Landmarker, image: Image, camera: Camera) -> Face:
    try:
        mesh = only_face(landmarker, image)
    except UnusableError as reason:
        hint = "; a crop of one eye needs the column eye" * (max(image.shape) < _MAX_CROP_PX)
        raise UnusableError(f"{reason}{hint}") from None
    if not (mesh.shows("left", image) and mesh.shows("right", image)):
        raise UnusableError("an eye is outside the image")
    return Face.from_mesh(camera, mesh, landmarker.rigid)


def _from_frame(row: Row, image: Image, face: Face, eyes: list[Any], patch: Patch) -> Iterator[Row]:
    head_deg = head_angles_deg(face.head.rotation) if len(face.points_px) > 4 else None
    for view in map(face.view, eyes):
        gaze_deg = to_angles(_numbers(row, _TARGET) - view.centre_mm)
        gaze_deg = _numbers(row, _TRUTH) if np.isnan(gaze_deg).any() else gaze_deg
        yield (
            {"patch": cut_patch(image, view, patch)}
            | angle_fields(gaze_deg, head_deg)
            | turn_fields(view)
        )


def _numbers(row: Row, names: list[str]) -> Any:
    return np.array([row.get(name) for name in names], float)


def _path(folder: Path, name: str) -> Path:
    return child(folder, *Path(name).parts)
