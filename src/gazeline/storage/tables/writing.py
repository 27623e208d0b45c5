"""Make gaze tables, and write them as Parquet, CSV, TSV or xlsx."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.files import atomic_write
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
from gazeline.storage.tables.delimited import write_delimited
from gazeline.storage.tables.workbook import write_workbook

SUFFIXES = (".parquet", ".csv", ".tsv", ".xlsx")

_MAX_TRUTH_ROWS = 1_000_000
_STREAMED_ROWS = 16_384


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


def suffix_of(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise GazelineError(f"{path} must end in one of {', '.join(SUFFIXES)}.")
    return path.suffix.lower()


def write_table(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Write the whole file, or leave `path` as it was."""
    suffix = suffix_of(path)
    unfit = pl.selectors.nested() | pl.selectors.binary() | pl.selectors.duration()
    if suffix != ".parquet" and (names := table.lazy().select(unfit).collect_schema().names()):
        raise GazelineError(f"{path} cannot hold the column {names[0]}. Write .parquet.")
    with atomic_write(path) as aside:
        if suffix == ".xlsx":
            write_workbook(table.lazy().collect(), aside)
        elif suffix != ".parquet":
            write_delimited(table, aside, "\t" if suffix == ".tsv" else ",")
        else:
            _write_parquet(table, aside)


def _write_parquet(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    try:
        if isinstance(table, pl.LazyFrame):
            table.sink_parquet(path, row_group_size=_STREAMED_ROWS)
        else:
            # Chunks depend on the thread count, and equal tables must give equal bytes.
            table.rechunk().write_parquet(path)
    except pl.exceptions.ComputeError as error:  # which is how polars reports a full disk here
        raise OSError(f"Cannot write in {path.parent}. Is the disk full? ({error})") from None
