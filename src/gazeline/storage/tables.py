"""Make gaze tables, and write them as Parquet, CSV, TSV or xlsx."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.storage.columns import FRAME, named
from gazeline.storage.delimited import write_delimited
from gazeline.storage.files import replacing
from gazeline.storage.store import Rows, Store
from gazeline.storage.workbook import write_workbook

SUFFIXES = (".parquet", ".csv", ".tsv", ".xlsx")


def with_angles(table: pl.DataFrame, prefix: str, angles_deg: Floats) -> pl.DataFrame:
    """Set the two columns of one kind from an (N, 2) array."""
    return table.with_columns(map(pl.Series, named(prefix), angles_deg.T))


def table_of(store: Store, rows: Rows) -> pl.DataFrame:
    """Some samples of a store as a gaze table, with truth and no prediction."""
    return pl.DataFrame(store.index.select([*FRAME, "eye", *named("true_")]).take(rows))


def suffix_of(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise GazelineError(f"{path} must end in one of {', '.join(SUFFIXES)}.")
    return path.suffix.lower()


def check_output(path: Path, *, force: bool, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, to write over a file or, ever, over `inputs` or what they hold."""
    if not path.exists():
        return
    for source in (source for source in inputs if source.exists()):
        if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
            raise GazelineError(
                f"{path} is part of the input, which is never replaced. Choose another."
            )
    if path.is_dir():
        raise GazelineError(f"{path} is a folder. Name a file.")
    if not force:
        raise GazelineError(f"{path} exists. Choose another name, or replace it with --force.")


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write the whole file, or leave `path` as it was."""
    suffix = suffix_of(path)
    unfit = table.select(pl.selectors.nested() | pl.selectors.binary() | pl.selectors.duration())
    if suffix != ".parquet" and unfit.width:
        raise GazelineError(f"{path} cannot hold the column {unfit.columns[0]}. Write .parquet.")
    with replacing(path) as aside:
        if suffix == ".parquet":
            # Chunks depend on the thread count, and equal tables must give equal bytes.
            table.rechunk().write_parquet(aside)
        elif suffix == ".xlsx":
            write_workbook(table, aside)
        else:
            write_delimited(table, aside, "\t" if suffix == ".tsv" else ",")
