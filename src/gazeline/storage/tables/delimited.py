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
MAX_TITLE_LINES = 100  # the header must be among this many first lines; SMI writes about 50

_DELIMITERS = ",;\t|"
_MAX_HEADER_CHARACTERS = 2**17
_MAX_CELL_CHARACTERS = 2**24  # jsPsych puts all the samples of a trial into one cell
_FENCE = "```"  # stands above and below a table that was copied from Markdown
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA_START = r"'*[=+\-@\t\r]"


class _LongRowError(GazelineError):
    """Some row is far longer than the header, and polars does not say which."""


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
    wanted = set(keys)
    for index, row in enumerate(rows):
        count = len(wanted.intersection(tidy(cell) for cell in row))
        if len(row) > 1 and count > best_count:
            best_index, best_count = index, count
    return best_index


def guess_header(rows: Sequence[Sequence[str]], keys: Sequence[str], path: Path) -> int:
    """Return the index of the first of the widest rows, for a table that has none of the `keys`.

    The caller can then say which columns the table does have.
    """
    widths = [sum(1 for cell in row if cell.strip()) for row in rows]
    if max(widths, default=0) > 1:
        index = widths.index(max(widths))
        if not any(re.match(PLAIN_NUMBER, cell.strip()) for cell in rows[index]):
            return index
    raise GazelineError(
        f"{path} has no header with the column {keys[0]} in its first {MAX_TITLE_LINES} lines. "
        "Name the columns, with commas, semicolons or tabs between them."
    )


def table_of_rows(rows: Iterator[list[str]], title_lines: int, path: Path) -> pl.DataFrame:
    """Make a table as `read_csv_cells` does, from a header and then rows of any length."""
    names = _column_names(next(rows))
    width = len(names)
    # As one text, the rows take a fraction of the memory that they would as Python's strings.
    body = io.StringIO()
    csv.writer(body).writerows([*row[:width], "".join(row[width:])] for row in rows)
    return parse_body(names, body.getvalue(), ",", title_lines + 2, path)


def parse_body(
    names: list[str], body: str, delimiter: str, first_row: int, path: Path
) -> pl.DataFrame:
    """Parse the text under a header, strip the cells of spaces and leave out blank rows."""
    require_distinct([*names, ROW], path)
    # The columns are numbered at first. One more than the header has takes any surplus cell.
    numbers = [str(number) for number in range(len(names) + 1)]
    surplus = numbers[-1]
    text = f"{delimiter.join(numbers)}\n{body}".encode()
    try:
        table = pl.read_csv(
            text,
            separator=delimiter,
            infer_schema=False,
            row_index_name=ROW,
            row_index_offset=first_row,
        ).select(*numbers, ROW)
    except pl.exceptions.ComputeError:
        raise _LongRowError(f"{path} has a row with more cells than there are names.") from None
    if not body.isascii() or any(mark in body for mark in ' \t\r"' if mark != delimiter):
        table = table.with_columns(pl.col(numbers).str.strip_chars().replace("", None))
    has_cells = pl.any_horizontal(pl.col(numbers[1:]).is_not_null()) | (pl.first() != _FENCE)
    if not table.select(has_cells.fill_null(False).all()).item():
        table = table.filter(has_cells)
    if table[surplus].count() > 0:
        long_rows = table.drop_nulls(surplus)[ROW]
        raise GazelineError(
            f"{path}, row {long_rows[0]}: more cells than the header has names. "
            "Name every column, and quote cells that hold the delimiter."
        )
    table = table.drop(surplus)
    table.columns = [*names, ROW]
    return table


def _read_file(file: TextIO, keys: Sequence[str], path: Path) -> pl.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    title_lines, delimiter = _find_layout(file, keys, path)
    rows = _rows_from(file, title_lines, delimiter)
    try:
        names = _column_names(next(rows))
        body = file.read()
        if '"' not in body:
            with suppress(_LongRowError):
                return parse_body(names, body, delimiter, title_lines + 2, path)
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
        line = file.readline(_MAX_HEADER_CHARACTERS)
        for delimiter in _DELIMITERS:
            layouts.append((title_lines, delimiter))
            rows.append(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    index = find_header(rows, keys)
    if index is None:
        index = guess_header(rows, keys, path)
    return layouts[index]


def _rows_from(file: TextIO, title_lines: int, delimiter: str) -> Any:
    """Return a CSV reader that starts at the header."""
    file.seek(0)
    lines = itertools.islice(file, title_lines, None)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _column_names(header: list[str]) -> list[str]:
    """Drop the empty cells at the header's end, and give a name to those before."""
    names = [cell.strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    for index, name in enumerate(names):
        if not name:
            names[index] = f"column_{index + 1}"
    return names


def _unescape_formulas(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Remove the apostrophes that `write_delimited` adds."""
    escaped = f"^'({_FORMULA_START})"
    for index, column in enumerate(table):
        if column.dtype == pl.String and column.str.starts_with("'").any():
            table.replace_column(index, column.str.replace(escaped, "$1"))
    return rename_once(table, {name: re.sub(escaped, r"\1", name) for name in table.columns}, path)
