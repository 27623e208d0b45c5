"""CSV and TSV as people save them, with any usual delimiter."""

import csv
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import polars as pl

from gazeline.errors import GazelineError
from gazeline.files import atomic_write
from gazeline.storage.tables import cells
from gazeline.storage.tables.cells import PLAIN_NUMBER

MAX_BYTES = 4 * 2**30

_DELIMITERS = ",;\t|"
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = r"'*[=+\-@\t\r]"


def read_delimited(path: Path, key: str) -> pl.DataFrame:
    """As `read_csv_cells`, with tidy names. The header is the first line with the column `key`."""
    table = read_csv_cells(path, [key])
    return cells.rename_once(table, {name: cells.tidy(name) for name in table.columns}, path)


def read_csv_cells(path: Path, keys: Sequence[str]) -> pl.DataFrame:
    """Every cell as text, or null if empty, under the header that has the most of `keys`."""
    if path.stat().st_size > MAX_BYTES:
        raise GazelineError(f"{path} is over {MAX_BYTES // 2**30} GiB. Split it, or use Parquet.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            table = _read(path, file, keys)
    except UnicodeDecodeError:
        raise GazelineError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    for place, column in enumerate(table):
        if column.dtype == pl.String and column.str.starts_with("'").any():
            table.replace_column(place, column.str.replace(f"^'({_FORMULA})", "$1"))
    names = {name: re.sub(f"^'({_FORMULA})", r"\1", name) for name in table.columns}
    return cells.rename_once(table, names, path)


def write_delimited(table: pl.DataFrame | pl.LazyFrame, path: Path, delimiter: str = ",") -> None:
    """Write text so that a spreadsheet shows it as text, and `read_csv_cells` gets it back."""
    text = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    cell = text.cast(pl.String)
    guarded = pl.when(cell.str.contains(f"^{_FORMULA}") & ~cell.str.contains(PLAIN_NUMBER))
    escaped = (
        table.lazy()
        .with_columns(guarded.then("'" + cell).otherwise(cell).name.keep())
        .rename(lambda name: re.sub(f"^({_FORMULA})", r"'\1", name))
    )
    with atomic_write(path) as aside:
        escaped.sink_csv(aside, separator=delimiter)


def _read(path: Path, file: TextIO, keys: Sequence[str]) -> pl.DataFrame:
    limit = csv.field_size_limit()
    candidates = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(file.readline(limit) for _ in range(cells.MAX_TITLE_LINES))
        for delimiter in _DELIMITERS
    ]
    skipped, delimiter, header = max(candidates, key=lambda row: cells.header_score(row[2], keys))
    if not cells.header_score(header, keys):
        raise cells.no_header(path, keys)

    file.seek(0)
    lines = itertools.islice(file, skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = next(reader)
        return cells.to_table(path, header, ((skipped + reader.line_num, row) for row in reader))
    except csv.Error as error:
        raise GazelineError(f"{path}, row {skipped + reader.line_num}: {error}.") from None
