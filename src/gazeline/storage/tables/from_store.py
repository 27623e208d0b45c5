"""Make gaze tables from a sample store, and convert between their angles and screen points.

`prefix` names a pair of columns, as "true_" names true_pitch_deg and true_yaw_deg.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from gazeline.geometry.angles import Floats
from gazeline.geometry.screen import direction_deg, point_px
from gazeline.storage.samples.rows import Rows, subsample
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.columns import (
    ANGLES,
    FRAME,
    PIXELS,
    SCREEN,
    SCREEN_MM,
    TO_SCREEN,
    named,
)

_MAX_TRUTH_ROWS = 1_000_000  # enough to show where people look


def table_of(store: Store, rows: Rows) -> pl.DataFrame:
    """Return some samples of a store as a gaze table, with their truth and no prediction.

    With a screen, it also has the true points, and each row's projection under `TO_SCREEN`.
    """
    names = [*FRAME, "eye", *named("true_")]
    if not store.has_screen:
        return pl.DataFrame(store.table(rows, names))
    table = pl.DataFrame(store.table(rows, [*names, *SCREEN, *SCREEN_MM, TO_SCREEN]))
    unknown = pl.lit([float("nan")] * 9, pl.List(pl.Float64))
    table = table.with_columns(pl.col(TO_SCREEN).fill_null(unknown).list.to_array(9))
    return with_screen_points(table, "true_")


def truth_of(store: Store, people: Iterable[str]) -> pl.DataFrame:
    """Return these people's labelled samples as a gaze table, or a subsample of very many."""
    rows = store.labelled(store.rows_of(people))
    return table_of(store, subsample(rows, _MAX_TRUTH_ROWS))


def with_angles(table: pl.DataFrame, prefix: str, angles_deg: Floats) -> pl.DataFrame:
    """Set the pitch and yaw under `prefix` from an (N, 2) array."""
    pitch, yaw = named(prefix)
    return table.with_columns(pl.Series(pitch, angles_deg[:, 0]), pl.Series(yaw, angles_deg[:, 1]))


def with_screen_points(table: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """Add the points at which the angles under `prefix` meet the screen, if the table has one."""
    if TO_SCREEN not in table.columns:
        return table
    points_px = point_px(_projections(table), table.select(named(prefix)).to_numpy())
    points = pl.DataFrame(points_px, named(prefix, PIXELS), orient="row")
    return table.with_columns(points.fill_nan(None))


def with_directions(table: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """Set the angles under `prefix` from its screen points, if the table has a screen.

    A row whose gaze missed the screen has no point, and gets the predicted angles.
    """
    if TO_SCREEN not in table.columns:
        return table
    angles_deg = direction_deg(_projections(table), table.select(named(prefix, PIXELS)).to_numpy())
    predicted_deg = table.select(ANGLES).to_numpy()
    return with_angles(table, prefix, np.where(np.isnan(angles_deg), predicted_deg, angles_deg))


def _projections(table: pl.DataFrame) -> Floats:
    return table[TO_SCREEN].to_numpy().reshape(-1, 3, 3)
