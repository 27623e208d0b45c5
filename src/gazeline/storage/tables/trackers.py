"""Other trackers' exports. Each gains a gaze table's columns, and keeps its own."""

from pathlib import Path

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats, to_angles
from gazeline.storage.tables import cells
from gazeline.storage.tables.cells import tidy
from gazeline.storage.tables.columns import ANGLES, PIXELS, named

OPENFACE_KEY, TOBII_KEY = "gaze_angle_x", "lgazepos2dx"

_MAX_TOBII_DOUBT = 1  # from 2 up, the tracker is not sure which eye it sees, or sees none


def from_openface(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """OpenFace 2. Its angles are radians toward image right and down, each seen along z."""
    tangents = np.tan(_numbers(table, ["gaze_angle_x", "gaze_angle_y"], path))
    vectors = {"": np.column_stack([tangents, -np.ones(len(table))])}
    # Its first eye is the one on the image's left, which is the person's right.
    for side, number in (("right_", 0), ("left_", 1)):
        vectors[side] = _numbers(table, [f"gaze_{number}_{axis}" for axis in "xyz"], path)
    success, time_s = _numbers(table, ["success", "timestamp"], path).T
    found = (success == 1) & vectors["right_"].any(axis=1)  # a lost face has zeros
    columns = {"time_s": time_s}
    for side, vector in vectors.items():
        angles_deg = np.where(found[:, None], to_angles(vector), np.nan)
        columns.update(zip(named(side, ANGLES), angles_deg.T, strict=True))
    return _with(table, columns)


def from_tobii(table: pl.DataFrame, path: Path, screen_px: Floats | None) -> pl.DataFrame:
    """The Tobii SDK's points, which are shares of the screen from its top left."""
    if screen_px is None:
        raise GazelineError(
            f"{path} is a Tobii export, which gives shares of the screen. "
            "Give the screen's size, as in --screen 1920x1080."
        )
    eyes_px = {}
    for side, letter in (("left_", "l"), ("right_", "r")):
        shares = _numbers(table, [f"{letter}gazepos2d{axis}" for axis in "xy"], path)
        doubt = _numbers(table, [f"{letter}validity"], path)
        found = (doubt <= _MAX_TOBII_DOUBT) & (shares != -1).any(axis=1, keepdims=True)
        eyes_px[side] = np.where(found, shares * screen_px, np.nan)
    left_px, right_px = eyes_px.values()
    # The mean of both eyes, or the one that was found.
    eyes_px[""] = (np.fmin(left_px, right_px) + np.fmax(left_px, right_px)) / 2
    time_us = _numbers(table, ["time"], path)[:, 0]
    columns = {"time_s": (time_us - time_us[0]) / 1e6}
    for side in ("", "left_", "right_"):
        columns.update(zip(named(side, PIXELS), eyes_px[side].T, strict=True))
    return _with(table, columns)


def _numbers(table: pl.DataFrame, names: list[str], path: Path) -> Floats:
    spelt = {tidy(name): name for name in table.columns}
    names = [spelt.get(name, name) for name in names]
    cells.require_columns(table, names, path)
    return cells.with_numbers(table, names, path).select(names).to_numpy()


def _with(table: pl.DataFrame, columns: dict[str, Floats]) -> pl.DataFrame:
    new = {name: values for name, values in columns.items() if name not in table.columns}
    return table.with_columns(pl.DataFrame(new, nan_to_null=True))
