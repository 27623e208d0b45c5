"""Add a gaze table's columns to the exports of other eye trackers, which keep their own too.

To support another tracker, write a function like `_from_tobii` and list it in `CONVERTERS`.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats, to_angles
from gazeline.storage.tables import cells
from gazeline.storage.tables.columns import ANGLES, PIXELS, named

# From a validity code of 2 up, Tobii is not sure which eye it sees, or sees none.
_MAX_TOBII_VALIDITY_CODE = 1


def convert_export(table: pl.DataFrame, path: Path, screen_px: Floats | None) -> pl.DataFrame:
    """Add our columns to a known tracker's export, and return any other table as it is.

    An export with no `person` column is one person, who is named after the file.
    """
    spellings = _spellings(table)
    for key, convert in CONVERTERS.items():
        if key in spellings:
            return cells.with_default_person(convert(table, path, screen_px), pl.lit(path.stem))
    return table


def _from_openface(table: pl.DataFrame, path: Path, screen_px: Floats | None) -> pl.DataFrame:
    """Convert OpenFace 2, whose angles are radians toward image right and down, each from -z."""
    tangents = np.tan(_numbers(table, ["gaze_angle_x", "gaze_angle_y"], path))
    vectors = {
        "": np.column_stack([tangents, -np.ones(len(table))]),
        # OpenFace's first eye is the one on the image's left, which is the person's right.
        "right_": _numbers(table, ["gaze_0_x", "gaze_0_y", "gaze_0_z"], path),
        "left_": _numbers(table, ["gaze_1_x", "gaze_1_y", "gaze_1_z"], path),
    }
    success, time_s = _numbers(table, ["success", "timestamp"], path).T
    is_found = (success == 1) & vectors["right_"].any(axis=1)  # a lost face has zero vectors
    columns = {"time_s": time_s}
    for prefix, vector in vectors.items():
        angles_deg = np.where(is_found[:, None], to_angles(vector), np.nan)
        columns.update(zip(named(prefix, ANGLES), angles_deg.T, strict=True))
    table = _with_new_columns(table, columns)

    face_id = _spellings(table).get("face_id")
    if face_id is not None and table[face_id].n_unique() > 1:
        person = pl.format("{} face {}", pl.lit(path.stem), face_id)
        return cells.with_default_person(table, person)
    return table


def _from_tobii(table: pl.DataFrame, path: Path, screen_px: Floats | None) -> pl.DataFrame:
    """Convert the Tobii SDK's points, which are shares of the screen from its top left."""
    if screen_px is None:
        raise GazelineError(
            f"{path} is a Tobii export, which gives shares of the screen. "
            "Give the screen's size, as in --screen 1920x1080."
        )
    left_px = _tobii_eye(table, "l", path) * screen_px
    right_px = _tobii_eye(table, "r", path) * screen_px
    # fmin and fmax skip NaN, so this is the mean of both eyes or else the one that was found.
    mean_px = (np.fmin(left_px, right_px) + np.fmax(left_px, right_px)) / 2
    time_us = _numbers(table, ["time"], path)[:, 0]
    columns = {"time_s": (time_us - time_us[0]) / 1e6}
    for prefix, points_px in {"": mean_px, "left_": left_px, "right_": right_px}.items():
        columns.update(zip(named(prefix, PIXELS), points_px.T, strict=True))
    return _with_new_columns(table, columns)


def _tobii_eye(table: pl.DataFrame, side: str, path: Path) -> Floats:
    """Return the (N, 2) shares of the screen for the side "l" or "r", or NaN where it was lost."""
    shares = _numbers(table, [f"{side}gazepos2dx", f"{side}gazepos2dy"], path)
    validity_code = _numbers(table, [f"{side}validity"], path)
    has_point = (shares != -1).any(axis=1, keepdims=True)
    return np.where(has_point & (validity_code <= _MAX_TOBII_VALIDITY_CODE), shares, np.nan)


# Each converter, under the tidy name of a column of numbers that only its tracker's exports have.
CONVERTERS: dict[str, Callable[[pl.DataFrame, Path, Floats | None], pl.DataFrame]] = {
    "gaze_angle_x": _from_openface,
    "lgazepos2dx": _from_tobii,
}


def _spellings(table: pl.DataFrame) -> dict[str, str]:
    """Map each column's tidy name to the name that it has in the table."""
    return {cells.tidy(name): name for name in table.columns}


def _numbers(table: pl.DataFrame, tidy_names: list[str], path: Path) -> Floats:
    """Return some columns as an (N, len(tidy_names)) array, with NaN for missing values."""
    spellings = _spellings(table)
    names = [spellings.get(name, name) for name in tidy_names]
    cells.require_columns(table, names, path)
    return cells.with_numbers(table, names, path).select(names).to_numpy()


def _with_new_columns(table: pl.DataFrame, columns: dict[str, Floats]) -> pl.DataFrame:
    new = {name: values for name, values in columns.items() if name not in table.columns}
    return table.with_columns(pl.DataFrame(new, nan_to_null=True))
