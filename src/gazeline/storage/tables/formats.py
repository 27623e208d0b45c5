"""Read and write a table as Parquet, CSV, TSV or xlsx, by the extension of its file."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.storage.tables.cells import ROW
from gazeline.storage.tables.delimited import read_csv_cells, write_delimited
from gazeline.storage.tables.parquet import write_parquet

SUFFIXES = (".parquet", ".csv", ".tsv", ".xlsx")
TEXT_SUFFIX = ".txt"  # trackers write it; it is read as CSV is, and never written


def suffix_of(path: Path) -> str:
    """Return a table's extension in lower case, and refuse one that is no table's."""
    if path.suffix.lower() not in SUFFIXES:
        raise GazelineError(f"{path} must end in one of {', '.join(SUFFIXES)}.")
    return path.suffix.lower()


def read_cells(path: Path, keys: Sequence[str]) -> pl.DataFrame:
    """Read a table of any format, unchecked, and number its rows in the column `ROW`.

    Parquet keeps its types. In the other formats every cell is text, or null if it is empty, and
    the header is the first row that has the most of the tidy names `keys`.
    """
    if not path.is_file():
        raise GazelineError(f"{path} is not a file. Give a table, such as a .csv file.")
    if path.suffix.lower() == TEXT_SUFFIX:
        return read_csv_cells(path, keys)
    match suffix_of(path):
        case ".parquet":
            try:
                return pl.read_parquet(path, glob=False).with_row_index(ROW, offset=1)
            except pl.exceptions.PolarsError:
                message = f"{path} is not a whole Parquet file. Write it again."
                raise GazelineError(message) from None
        case ".xlsx":
            from gazeline.storage.tables.workbook import read_workbook  # noqa: PLC0415 (slow)

            return read_workbook(path, keys)
        case _:
            return read_csv_cells(path, keys)


def write_table(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Write the whole file, or leave `path` as it was."""
    suffix = suffix_of(path)
    if suffix == ".parquet":
        write_parquet(table, path)
        return
    needs_parquet = pl.selectors.nested() | pl.selectors.binary() | pl.selectors.duration()
    if names := table.lazy().select(needs_parquet).collect_schema().names():
        raise GazelineError(f"{path} cannot hold the column {names[0]}. Write .parquet.")
    if suffix == ".xlsx":
        from gazeline.storage.tables.workbook import write_workbook  # noqa: PLC0415 (slow)

        write_workbook(table.lazy().collect(), path)
    else:
        write_delimited(table, path, "\t" if suffix == ".tsv" else ",")
