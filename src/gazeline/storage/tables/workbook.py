"""Tables in xlsx files."""

import itertools
import os
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import openpyxl
import polars as pl
from openpyxl.cell import WriteOnlyCell
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

from gazeline.errors import GazelineError
from gazeline.storage.tables import cells

MAX_UNPACKED_BYTES = 2**30
MAX_ROWS, MAX_COLUMNS, MAX_LETTERS = 2**20 - 1, 2**14, 2**15 - 1  # the format's own

_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"


def read_workbook(path: Path, keys: Sequence[str]) -> pl.DataFrame:
    """Every cell as text, or null if empty, from the one sheet whose header has any of `keys`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise GazelineError(f"{path} unpacks to over 1 GiB. Save it as CSV or Parquet.")
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and extensions that it skips
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            return _read_sheet(path, book.worksheets, keys)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError):
        raise GazelineError(
            f"{path} is not a whole xlsx file. Save it again, with no password."
        ) from None


def write_workbook(table: pl.DataFrame, path: Path) -> None:
    """Text is stored as text, so that none is run as a formula."""
    table = table.with_columns((~(pl.selectors.numeric() | pl.selectors.boolean())).cast(pl.String))
    text = pl.concat([pl.Series(table.columns), *table.select(pl.selectors.string())])
    unfit = (text.str.len_chars() > MAX_LETTERS) | text.str.contains(_CONTROL)
    if table.height > MAX_ROWS or table.width > MAX_COLUMNS or unfit.any():
        raise GazelineError(
            f"xlsx holds {MAX_ROWS:,} rows, and no very long text or control characters. "
            "Write this table as .csv or .parquet."
        )
    book = openpyxl.Workbook(write_only=True)
    sheet: Any = book.create_sheet("gaze")

    def stored(value: object) -> object:
        # A spreadsheet's numbers have 15 digits, and a time stamp may have more.
        if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):
            cell = WriteOnlyCell(sheet, str(value))
            cell.data_type = "s"
            return cell
        return value

    with (
        tempfile.TemporaryFile() as scratch,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        sheet._writer = _UnnamedSheetWriter(sheet, scratch)
        sheet._writer.write_top()
        try:
            for row in itertools.chain([table.columns], table.iter_rows()):
                sheet.append([stored(value) for value in row])
            sheet.close()
        except BaseException:
            with suppress(OSError):  # or else it fails again, aloud, when it is collected
                sheet._writer.xf.close()
            raise
        ExcelWriter(book, archive).write_data()


class _UnnamedSheetWriter(WorksheetWriter):
    """openpyxl's own scratch file has a name, so a killed process would leave all rows in it."""

    out: Any

    def close(self) -> None:
        super().close()
        self.out.seek(0)
        self.out = os.dup(self.out.fileno())  # zipfile takes it for a path, and closes it

    def cleanup(self) -> None:
        pass


def _read_sheet(path: Path, sheets: list[Any], keys: Sequence[str]) -> pl.DataFrame:
    headers = {}
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state a wrong size
        top = itertools.islice(_rows(sheet), cells.MAX_TITLE_LINES)
        best = max(top, key=lambda row: cells.header_score(row[1], keys), default=(0, []))
        if cells.header_score(best[1], keys):
            headers[sheet] = best
    if not headers:
        raise cells.no_header(path, keys)
    if len(headers) > 1:
        titles = ", ".join(sheet.title for sheet in headers)
        raise GazelineError(f"{path} has a table on several sheets: {titles}. Save each apart.")
    ((sheet, (number, header)),) = headers.items()
    return cells.to_table(path, header, itertools.islice(_rows(sheet), number, None))


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield number, [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # a 7 that is shown as 007
    return "" if cell.value is None else str(cell.value)
