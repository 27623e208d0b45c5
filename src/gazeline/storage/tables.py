"""Gaze tables, as Parquet or CSV. docs/files.md lists their columns."""

from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.storage import cells
from gazeline.storage.delimited import ROW, read_delimited, tidy_names, write_delimited
from gazeline.storage.files import replacing
from gazeline.storage.store import Rows, Store

ANGLES = ("pitch_deg", "yaw_deg")
PIXELS = ("x_px", "y_px")
FRAME = ("person", "session", "image", "time_s")  # what both eyes of one moment share

_SUFFIXES = (".parquet", ".csv")


def named(prefix: str, quantities: tuple[str, str] = ANGLES) -> list[str]:
    """The two columns of one kind.

    >>> named("true_")
    ['true_pitch_deg', 'true_yaw_deg']
    """
    return [prefix + quantity for quantity in quantities]


def with_angles(table: pl.DataFrame, prefix: str, angles_deg: Floats) -> pl.DataFrame:
    """Set the two columns of one kind from an (N, 2) array."""
    return table.with_columns(map(pl.Series, named(prefix), angles_deg.T))


def table_of(store: Store, rows: Rows) -> pl.DataFrame:
    """Some samples of a store as a gaze table, with truth and no prediction."""
    return pl.DataFrame(store.index.select([*FRAME, "eye", *named("true_")]).take(rows))


def read_table(path: Path) -> pl.DataFrame:
    """A user's gaze table, with its numbers checked and `person` as text."""
    if not path.is_file():
        raise GazelineError(f"{path} is not a file. Give a gaze table, as .parquet or .csv.")
    table = _read_parquet(path) if _suffix(path) == ".parquet" else read_delimited(path, "person")
    cells.require_columns(table, ["person"], path)
    cells.require_filled(table, ["person"], path)
    table = table.cast({"person": pl.String})
    person = pl.col("person")
    is_summary = (
        person.str.contains("(?i)^((grand )?total|sum|mean|average):?$") & person.is_unique()
    )
    cells.refuse(table, is_summary, "person", "looks like a summary row; remove it", path)
    numbers = [kind + name for kind in ("", "true_", "refined_") for name in ANGLES + PIXELS]
    table = cells.with_numbers(table, [*numbers, "time_s"], path)
    if "eye" in table.columns:
        table = cells.with_eye_sides(table, path)
    return table.drop(ROW)


def check_output(path: Path, *, force: bool, inputs: Path) -> None:
    """Refuse, before any work, a path that `write_table` should not write."""
    _suffix(path)
    if path.exists() and path.resolve().is_relative_to(inputs.resolve()):
        raise GazelineError(
            f"{path} is part of the input, which is never replaced. Choose another."
        )
    if path.exists() and not force:
        raise GazelineError(f"{path} exists. Choose another name, or replace it with --force.")


def write_table(table: pl.DataFrame, path: Path) -> None:
    with replacing(path) as aside:
        if _suffix(path) == ".parquet":
            # Chunks depend on the thread count, and equal tables must give equal bytes.
            table.rechunk().write_parquet(aside)
        else:
            write_delimited(table, aside)


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in _SUFFIXES:
        raise GazelineError(f"{path} must end in {' or '.join(_SUFFIXES)}.")
    return path.suffix.lower()


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        table = pl.read_parquet(path, glob=False)
    except pl.exceptions.PolarsError:
        raise GazelineError(f"{path} is not a whole Parquet file. Write it again.") from None
    table.columns = tidy_names(path, table.columns)
    return table.with_row_index(ROW, offset=1)
