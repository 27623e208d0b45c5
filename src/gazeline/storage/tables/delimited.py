"""Read CSV and TSV files as people save them, and write them so that text stays text.

Reading finds the header, and gives what is under it to `polars.read_csv`. The rows of a workbook
take the same way, through `table_of_rows`.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from gazeline.errors import GazelineError
from gazeline.files import atomic_write
from gazeline.storage.tables.cells import PLAIN_NUMBER, ROW, rename_once, require_distinct, tidy

MAX_BYTES = 4 * 2**30
MAX_TITLE_LINES = 30  # the header must be among this many first lines

_DELIMITERS = ",;\t|"
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA_START = r"'*[=+\-@\t\r]"


def read_delimited(path: Path, key: str) -> pl.DataFrame:
    """Read the cells under the header that has the column `key`, and tidy every column's name."""
    table = read_csv_cells(path, [key])
    return rename_once(table, {name: tidy(name) for name in table.columns}, path)


def read_csv_cells(path: Path, keys: Sequence[str]) -> pl.DataFrame:
    """Read every cell as text, or null if it is empty, and number the rows in the column `ROW`.

    The header is the first line that has the most of the tidy names `keys`.
    """
    if path.stat().st_size > MAX_BYTES:
        raise GazelineError(f"{path} is over {MAX_BYTES // 2**30} GiB. Split it, or use Parquet.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            table = _read_file(file, keys, path)
    except UnicodeDecodeError:
        raise GazelineError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    return _unescape_formulas(table, path)


def write_delimited(table: pl.DataFrame | pl.LazyFrame, path: Path, delimiter: str = ",") -> None:
    """Write the whole file or none, with an apostrophe before text that looks like a formula."""
    text = (pl.selectors.string(include_categorical=True) | pl.selectors.enum()).cast(pl.String)
    is_formula = text.str.contains(f"^{_FORMULA_START}") & ~text.str.contains(PLAIN_NUMBER)
    escaped = (
        table.lazy()
        .with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())
        .rename(lambda name: re.sub(f"^({_FORMULA_START})", r"'\1", name))
    )
    with atomic_write(path) as partial:
        escaped.sink_csv(partial, separator=delimiter)


def find_header(rows: Sequence[Sequence[str]], keys: Sequence[str]) -> int | None:
    """Return the index of the first row that has the most of the tidy names `keys`, if any has."""
    best_index, best_count = None, 0
    for index, row in enumerate(rows):
        count = len({tidy(cell) for cell in row}.intersection(keys))
        if len(row) > 1 and count > best_count:
            best_index, best_count = index, count
    return best_index


def no_header_error(path: Path, keys: Sequence[str]) -> GazelineError:
    """Return the error for a file in which `find_header` finds none."""
    return GazelineError(
        f"{path} has no header with the column {keys[0]} in its first {MAX_TITLE_LINES} lines. "
        "Name the columns, with commas, semicolons or tabs between them."
    )


def table_of_rows(rows: Iterator[list[str]], title_lines: int, path: Path) -> pl.DataFrame:
    """Make a table as `read_csv_cells` does, from a header and then rows of any length."""
    names = _column_names(next(rows), path)
    width = len(names)
    # As one text, the rows take a fraction of the memory that they would as Python's strings.
    body = io.StringIO()
    csv.writer(body).writerows([*row[:width], "".join(row[width:])] for row in rows)
    return _parse(names, body.getvalue(), ",", title_lines, path)


def _read_file(file: TextIO, keys: Sequence[str], path: Path) -> pl.DataFrame:
    title_lines, delimiter = _find_layout(file, keys, path)
    rows = _rows_from(file, title_lines, delimiter)
    try:
        names = _column_names(next(rows), path)
        body = file.read()
        if '"' not in body:
            with suppress(pl.exceptions.ComputeError):  # some row is longer than the header
                return _parse(names, body, delimiter, title_lines, path)
        # polars misreads a quote that follows a space or stands inside a cell, as in 24" screen,
        # and cannot say which row is too long. So Python splits such a file first.
        del body
        rows = _rows_from(file, title_lines, delimiter)
        return table_of_rows(rows, title_lines, path)
    except csv.Error as error:
        raise GazelineError(f"{path}, row {title_lines + rows.line_num}: {error}.") from None


def _find_layout(file: TextIO, keys: Sequence[str], path: Path) -> tuple[int, str]:
    """Return the number of lines above the header, and the delimiter."""
    layouts, rows = [], []
    for title_lines in range(MAX_TITLE_LINES):
        line = file.readline(csv.field_size_limit())
        for delimiter in _DELIMITERS:
            layouts.append((title_lines, delimiter))
            rows.append(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    index = find_header(rows, keys)
    if index is None:
        raise no_header_error(path, keys)
    return layouts[index]


def _rows_from(file: TextIO, title_lines: int, delimiter: str) -> Any:
    """Return a CSV reader that starts at the header."""
    file.seek(0)
    lines = itertools.islice(file, title_lines, None)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _column_names(header: list[str], path: Path) -> list[str]:
    """Drop the empty cells at the header's end, and give a name to those before."""
    names = [cell.strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    for index, name in enumerate(names):
        if not name:
            names[index] = f"column_{index + 1}"
    require_distinct([*names, ROW], path)
    return names


def _parse(
    names: list[str], body: str, delimiter: str, title_lines: int, path: Path
) -> pl.DataFrame:
    """Parse the text under a header, strip the cells of spaces and leave out blank rows."""
    # The columns are numbered at first. One more than the header has takes any surplus cell.
    numbers = [str(number) for number in range(len(names) + 1)]
    surplus = numbers[-1]
    text = f"{delimiter.join(numbers)}\n{body}".encode()
    table = (
        pl.read_csv(text, separator=delimiter, infer_schema=False)
        .select(pl.all().str.strip_chars().replace("", None))
        .with_columns(pl.int_range(pl.len()).add(title_lines + 2).alias(ROW))
        .filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    )
    long_rows = table.drop_nulls(surplus)[ROW]
    if len(long_rows):
        raise GazelineError(
            f"{path}, row {long_rows[0]}: more cells than the header has names. "
            "Name every column, and quote cells that hold the delimiter."
        )
    table = table.drop(surplus)
    table.columns = [*names, ROW]
    return table


def _unescape_formulas(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Remove the apostrophes that `write_delimited` adds."""
    escaped = f"^'({_FORMULA_START})"
    for index, column in enumerate(table):
        if column.dtype == pl.String and column.str.starts_with("'").any():
            table.replace_column(index, column.str.replace(escaped, "$1"))
    return rename_once(table, {name: re.sub(escaped, r"\1", name) for name in table.columns}, path)
