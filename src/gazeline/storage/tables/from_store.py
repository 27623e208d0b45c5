"""Make gaze tables from a store."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from gazeline.geometry.angles import Floats
from gazeline.geometry.screen import direction_deg, point_px
from gazeline.storage.samples.store import Rows, Store, subsample
from gazeline.storage.tables.columns import (
    ANGLES,
    FRAME,
    PIXELS,
    SCREEN,
    SCREEN_MM,
    TO_SCREEN,
    named,
)

_MAX_TRUTH_ROWS = 1_000_000


def with_angles(table: pl.DataFrame, prefix: str, angles_deg: Floats) -> pl.DataFrame:
    """Set the two columns of one kind from an (N, 2) array."""
    return table.with_columns(map(pl.Series, named(prefix), angles_deg.T))


def table_of(store: Store, rows: Rows) -> pl.DataFrame:
    """Some samples of a store as a gaze table, with truth and no prediction.

    With a screen, it has true points too, and each row's projection under `TO_SCREEN`.
    """
    names = [*FRAME, "eye", *named("true_")]
    if not store.has_screen:
        return pl.DataFrame(store.table(rows, names))
    table = pl.DataFrame(store.table(rows, [*names, *SCREEN, *SCREEN_MM, TO_SCREEN]))
    unknown = pl.lit([float("nan")] * 9, pl.List(pl.Float64))
    return with_screen_points(
        table.with_columns(pl.col(TO_SCREEN).fill_null(unknown).list.to_array(9)), "true_"
    )


def truth_of(store: Store, people: Iterable[str]) -> pl.DataFrame:
    """Their labelled samples, or enough of them to show where people look."""
    return table_of(store, subsample(store.labelled(store.rows_of(people)), _MAX_TRUTH_ROWS))


def with_screen_points(table: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """Add where the angles under `prefix` meet the screen, if the table has one."""
    if TO_SCREEN not in table.columns:
        return table
    points_px = point_px(_projections(table), table.select(named(prefix)).to_numpy())
    return table.with_columns(
        pl.DataFrame(points_px, named(prefix, PIXELS), orient="row").fill_nan(None)
    )


def with_directions(table: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """The reverse, for refined points. A ray that missed the screen stays as it was predicted."""
    if TO_SCREEN not in table.columns:
        return table
    angles_deg = direction_deg(_projections(table), table.select(named(prefix, PIXELS)).to_numpy())
    return with_angles(
        table, prefix, np.where(np.isnan(angles_deg), table.select(ANGLES), angles_deg)
    )


def _projections(table: pl.DataFrame) -> Floats:
    return table[TO_SCREEN].to_numpy().reshape(-1, 3, 3)
