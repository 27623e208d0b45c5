"""Read and write tables in any format."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.files import atomic_write
from gazeline.storage.tables.cells import ROW
from gazeline.storage.tables.delimited import read_csv_cells, write_delimited
from gazeline.storage.tables.parquet import write_parquet
from gazeline.storage.tables.workbook import read_workbook, write_workbook

SUFFIXES = (".parquet", ".csv", ".tsv", ".xlsx")


def read_cells(path: Path, keys: Sequence[str]) -> pl.DataFrame:
    """Any kind of table, unchecked and with `ROW`. Its header has the most of `keys`."""
    if not path.is_file():
        raise GazelineError(f"{path} is not a file. Give a table, such as a .csv file.")
    if suffix_of(path) == ".xlsx":
        return read_workbook(path, keys)
    if suffix_of(path) != ".parquet":
        return read_csv_cells(path, keys)
    try:
        return pl.read_parquet(path, glob=False).with_row_index(ROW, offset=1)
    except pl.exceptions.PolarsError:
        raise GazelineError(f"{path} is not a whole Parquet file. Write it again.") from None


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
    if suffix == ".parquet":
        write_parquet(table, path)
    elif suffix == ".xlsx":
        with atomic_write(path) as aside:
            write_workbook(table.lazy().collect(), aside)
    else:
        write_delimited(table, path, "\t" if suffix == ".tsv" else ",")
