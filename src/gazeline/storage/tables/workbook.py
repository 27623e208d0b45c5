"""Read and write tables in xlsx files.

This uses openpyxl, since polars' Excel functions do less than is needed. Its reader gives values
without their number formats, so a person shown as 007 would become 7. Its writer needs XlsxWriter,
which by default uses named scratch files, in which a killed process would leave people's data.
"""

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
from gazeline.files import atomic_write
from gazeline.storage.tables.delimited import (
    MAX_TITLE_LINES,
    find_header,
    guess_header,
    table_of_rows,
)

MAX_UNPACKED_BYTES = 2**30

# These limits are the format's own. The header takes one of its 2**20 rows.
MAX_ROWS = 2**20 - 1
_MAX_COLUMNS = 2**14
_MAX_CELL_CHARACTERS = 2**15 - 1
_MAX_DIGITS = 15
_CONTROL_CHARACTER = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"


def read_workbook(path: Path, keys: Sequence[str]) -> pl.DataFrame:
    """Read the cells as text, from the one sheet whose header has any of the tidy names `keys`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise GazelineError(f"{path} unpacks to over 1 GiB. Save it as CSV or Parquet.")
        with (
            warnings.catch_warnings(action="ignore"),  # openpyxl warns of each style that it skips
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheet, title_lines = _find_table(book.worksheets, keys, path)
            rows = itertools.islice(_text_rows(sheet), title_lines, None)
            return table_of_rows(rows, title_lines, path)
    except zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError:
        raise GazelineError(
            f"{path} is not a whole xlsx file. Save it again, with no password."
        ) from None


def _find_table(sheets: list[Any], keys: Sequence[str], path: Path) -> tuple[Any, int]:
    """Return the sheet that has the table, and the number of rows above its header."""
    found = []
    first_rows: list[list[str]] = []
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state a wrong size
        top_rows = list(itertools.islice(_text_rows(sheet), MAX_TITLE_LINES))
        if sheet is sheets[0]:
            first_rows = top_rows
        title_lines = find_header(top_rows, keys)
        if title_lines is not None:
            found.append((sheet, title_lines))
    if not found:
        title_lines = guess_header(first_rows, keys, path)
        return sheets[0], title_lines
    if len(found) > 1:
        titles = ", ".join(sheet.title for sheet, _ in found)
        raise GazelineError(f"{path} has a table on several sheets: {titles}. Save each apart.")
    return found[0]


def _text_rows(sheet: Any) -> Iterator[list[str]]:
    for row in sheet.iter_rows():
        yield [_text_of(cell) for cell in row]


def _text_of(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # a 7 that is shown as 007
    return str(cell.value)


def write_workbook(table: pl.DataFrame, path: Path) -> None:
    """Write the whole file or none. Text is stored as text, so that none is run as a formula."""
    keeps_its_type = pl.selectors.numeric() | pl.selectors.boolean()
    table = table.with_columns((~keeps_its_type).cast(pl.String))
    _require_fit(table)
    book = openpyxl.Workbook(write_only=True)
    sheet: Any = book.create_sheet("gaze")
    with (
        atomic_write(path) as partial,
        tempfile.TemporaryFile() as scratch,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        sheet._writer = _UnnamedFileWriter(sheet, scratch)
        sheet._writer.write_top()
        try:
            for row in itertools.chain([table.columns], table.iter_rows()):
                sheet.append([_cell_of(value, sheet) for value in row])
            sheet.close()
        except BaseException:
            # A stream that is left open fails again, with a traceback, when it is collected.
            with suppress(OSError):
                sheet._writer.xf.close()
            raise
        ExcelWriter(book, archive).write_data()


def _require_fit(table: pl.DataFrame) -> None:
    texts = pl.concat([pl.Series(table.columns), *table.select(pl.selectors.string())])
    is_too_long = texts.str.len_chars() > _MAX_CELL_CHARACTERS
    has_bad_text = (is_too_long | texts.str.contains(_CONTROL_CHARACTER)).any()
    if table.height > MAX_ROWS or table.width > _MAX_COLUMNS or has_bad_text:
        raise GazelineError(
            f"xlsx holds {MAX_ROWS:,} rows, and no very long text or control characters. "
            "Write this table as .csv or .parquet."
        )


def _cell_of(value: object, sheet: Any) -> object:
    """Mark text as text, and likewise an integer that would lose digits, such as a time stamp."""
    is_long_integer = isinstance(value, int) and abs(value) >= 10**_MAX_DIGITS
    if isinstance(value, str) or is_long_integer:
        cell = WriteOnlyCell(sheet, str(value))
        cell.data_type = "s"
        return cell
    return value


class _UnnamedFileWriter(WorksheetWriter):
    """Keeps a sheet's rows in an unnamed scratch file, which a killed process cannot leave behind.

    openpyxl's own scratch file has a name.
    """

    out: Any

    def close(self) -> None:
        super().close()
        self.out.seek(0)
        self.out = os.dup(self.out.fileno())  # zipfile opens this like a path, and closes it

    def cleanup(self) -> None:
        """Do nothing, since the file has no name to delete."""
