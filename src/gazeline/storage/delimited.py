"""CSV as people save it: any usual delimiter, decimal commas, titles, blank rows, stray spaces."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError

ROW = "__row__"  # the row's number as the user sees it, for messages
MAX_BYTES = 512 * 2**20

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 30
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = r"'*[=+\-@\t\r]"


def read_delimited(path: Path, key: str) -> pl.DataFrame:
    """Every cell as text, or null if empty. The header is the first line with the column `key`."""
    if path.stat().st_size > MAX_BYTES:
        raise GazelineError(f"{path} is over {MAX_BYTES // 2**20} MiB. Split it, or use Parquet.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GazelineError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    lines = io.StringIO(text)
    header_line, delimiter, names = _find_header(path, lines, key)

    rows, numbers = [], []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise csv.Error("more cells than the header has names; quote cells with delimiters")
            rows.append(cells[: len(names)] + [""] * (len(names) - len(cells)))
            numbers.append(header_line + reader.line_num)
    except csv.Error as error:
        raise GazelineError(f"{path}, row {header_line + reader.line_num}: {error}.") from None

    schema = {name or f"column_{place + 1}": pl.String for place, name in enumerate(names)}
    cells_as_text = pl.all().str.strip_chars().str.replace(f"^'({_FORMULA})", "$1")
    return (
        pl.DataFrame(rows, schema=schema, orient="row")
        .select(cells_as_text.replace("", None))
        .with_columns(pl.Series(ROW, numbers, pl.Int64))
        .filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    )


def write_delimited(table: pl.DataFrame, path: Path) -> None:
    """Write text so that a spreadsheet shows it as text, and `read_delimited` gets it back."""
    guarded = table.with_columns(pl.col(pl.String).str.replace(f"^({_FORMULA})", "'$1"))
    guarded.write_csv(path)


def tidy_names(path: Path, names: Collection[str]) -> list[str]:
    """Column names in lower case, with underscores for spaces."""
    tidy = [_tidy(name) for name in names]
    for name in tidy:
        if name and tidy.count(name) > 1:
            raise GazelineError(f"{path} has the column {name} twice. Remove or rename one.")
    return tidy


def _tidy(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _find_header(path: Path, lines: io.StringIO, key: str) -> tuple[int, str, list[str]]:
    for number in range(1, _MAX_TITLE_LINES + 1):
        line = lines.readline()[: csv.field_size_limit()]
        for delimiter in _DELIMITERS:
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if len(names) > 1 and key in map(_tidy, names):
                while not names[-1].strip():
                    names.pop()
                return number, delimiter, tidy_names(path, names)
    raise GazelineError(
        f"{path} has no header with the column {key} in its first {_MAX_TITLE_LINES} lines. "
        "Name the columns, with commas, semicolons or tabs between them."
    )
