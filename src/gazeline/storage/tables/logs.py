"""Read users' gaze logs, which are one table or a file for each person, as one gaze table."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import say
from gazeline.storage.tables import cells
from gazeline.storage.tables.cells import ROW, tidy
from gazeline.storage.tables.columns import FLAGS, KNOWN, NUMBERS, SCREEN, SCREEN_MM, quantities_in
from gazeline.storage.tables.formats import SUFFIXES, read_cells, suffix_of
from gazeline.storage.tables.lost import require_right_unit, without_placeholders
from gazeline.storage.tables.trackers import CONVERTERS, convert_export

TablePath = Path | str
ColumnMap = Mapping[str, str]  # from our name for a column to the user's

_DATA_FRAME = Path("the table")  # messages give this name to a table that came from Python
_SUMMARY_LABEL = "(?i)^((grand )?total|sum|mean|average):?$"


def read_logs(
    sources: Sequence[TablePath] | pl.DataFrame,
    columns: ColumnMap | None = None,
    screen_px: Floats | None = None,
) -> pl.DataFrame:
    """Read gaze logs as one table, with checked numbers and `person` as text.

    Placeholders for lost samples are emptied, as `lost.without_placeholders` does it.
    Columns that gazeline does not know are kept. Unless `sources` is a single file, a file with no
    `person` column is one person, who is named after it.

    Args:
        sources: Files, folders and wildcards, or a data frame.
        columns: The user's names for our columns, such as `{"x_px": "GazeX"}`.
        screen_px: The screen's width and height, for exports that give shares of the screen.
    """
    return without_placeholders(read_logs_as_given(sources, columns, screen_px))


def read_logs_as_given(
    sources: Sequence[TablePath] | pl.DataFrame,
    columns: ColumnMap | None = None,
    screen_px: Floats | None = None,
) -> pl.DataFrame:
    """Read logs as `read_logs` does, but keep the placeholders, to count or write them back."""
    columns = {tidy(ours): theirs for ours, theirs in (columns or {}).items()}
    if unknown := [name for name in columns if name not in KNOWN]:
        raise GazelineError(f"{unknown[0]} is no gaze column. They are: {', '.join(KNOWN)}.")
    if isinstance(sources, pl.DataFrame):
        table = _with_our_names(sources.with_row_index(ROW, offset=1), columns, _DATA_FRAME)
        return _with_checked_values(table, _DATA_FRAME)

    paths = find_logs(sources)
    if paths == [Path(sources[0])]:
        return _read_log(paths[0], columns, screen_px, names_person=False)
    return _join({path: _read_log(path, columns, screen_px, names_person=True) for path in paths})


def read_table(path: Path) -> pl.DataFrame:
    """Read one file as `read_logs` does, and refuse a folder or a wildcard."""
    return without_placeholders(_read_log(path, {}, None, names_person=False))


def find_logs(sources: Iterable[TablePath]) -> list[Path]:
    """List the files that `sources` name, each once. A folder gives the tables directly in it."""
    paths: list[Path] = []
    for source in map(Path, sources):
        if source.is_file():
            paths.append(source)
        else:
            paths += _tables_in(source)
    if not paths:
        raise GazelineError("Name at least one gaze table.")
    by_real_path = {os.path.realpath(path): path for path in paths}
    return list(by_real_path.values())


def _tables_in(source: Path) -> list[Path]:
    """List the tables that lie in a folder, or match a wildcard."""
    if source.is_dir():
        found = list(source.iterdir())
    else:  # Path.glob takes no absolute pattern
        found = [Path(name) for name in glob.glob(str(source))]  # noqa: PTH207
    tables = [
        path
        for path in sorted(found)
        # Excel and macOS leave files of their own beside a table.
        if path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))
    ]
    if not tables:
        raise GazelineError(f"{source} is not a file, and holds no {', '.join(SUFFIXES)} file.")
    return tables


def _read_log(
    path: Path, columns: ColumnMap, screen_px: Floats | None, *, names_person: bool
) -> pl.DataFrame:
    """Read one file. With `names_person`, its name stands in for a missing `person` column."""
    header_keys = [*KNOWN, *CONVERTERS, *map(tidy, columns.values())]
    table = _with_our_names(read_cells(path, header_keys), columns, path)
    if not quantities_in(table.columns, ""):
        cells.require_columns(table, [], path)  # the converters need at least one row
        table = convert_export(table, path, screen_px)
    if suffix_of(path) != ".parquet" and _has_decimal_commas(table):
        table = cells.with_decimal_points(table, set(table.columns) - {ROW, *KNOWN})
    if names_person:
        table = cells.with_default_person(table, pl.lit(path.stem))
    return _with_checked_values(table, path)


def _with_our_names(table: pl.DataFrame, columns: ColumnMap, path: Path) -> pl.DataFrame:
    """Spell the known columns our way, and copy those that the user mapped."""
    known = {name: tidy(name) for name in table.columns if tidy(name) in KNOWN}
    table = cells.rename_once(table, known, path)
    for ours, theirs in columns.items():
        matches = [name for name in table.columns if tidy(name) == tidy(theirs)]
        if ours in table.columns and not matches:
            continue  # one mapping serves several files, and this one has our name already
        source = matches[0] if len(matches) == 1 else theirs
        cells.require_columns(table, [source], path)
        if ours in table.columns and ours != source:
            raise GazelineError(f"{path} has a column {ours} of its own. Rename that first.")
        table = table.with_columns(table[source].alias(ours))
    return table


def _has_decimal_commas(table: pl.DataFrame) -> bool:
    """Look only at the columns that must be numbers, since in any other "1,2" may be a list."""
    return any(
        column.str.contains(",", literal=True).any()
        for column in table.select(pl.selectors.string())
        if tidy(column.name) in (*NUMBERS, *CONVERTERS)
    )


def _with_checked_values(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Give the known columns their types, refuse what does not fit, and drop `ROW`."""
    cells.require_columns(table, ["person"], path)
    cells.require_plain(table, KNOWN, path)
    cells.require_filled(table, ["person"], path)
    table = table.cast({"person": pl.String})
    # The distinct names are searched first, since they are far fewer than the rows.
    if table["person"].unique().str.contains(_SUMMARY_LABEL).any():
        is_summary = pl.col("person").str.contains(_SUMMARY_LABEL) & pl.col("person").is_unique()
        cells.refuse(table, is_summary, "person", "looks like a summary row; remove it", path)
    table = cells.with_numbers(table, ["time_s", *SCREEN, *SCREEN_MM], path)
    table = cells.with_floats(table, NUMBERS, path)
    require_right_unit(table, path)
    table = cells.with_flags(table, FLAGS, path)
    for name in table.columns:
        if name in SCREEN:
            cells.refuse(table, pl.col(name) <= 0, name, "is no size", path)
    if "eye" in table.columns:
        table = cells.with_eye_sides(table, path)
    return table.drop(ROW)


def _join(tables: Mapping[Path, pl.DataFrame]) -> pl.DataFrame:
    """Stack the tables of several files, and say who is in each."""
    first = next(iter(tables))
    for path, table in tables.items():
        if quantities_in(table.columns, "") != quantities_in(tables[first].columns, ""):
            raise GazelineError(f"{first} and {path} do not have the same gaze columns.")
    _require_one_file_per_session(tables)
    for path, table in tables.items():
        people = table["person"].unique()
        if len(people) == 1:
            say(f"{path}: person {people[0]!r}")
        else:
            say(f"{path}: {len(people)} people")
    try:
        return pl.concat(tables.values(), how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise GazelineError(f"The files' columns are of different types: {error}") from None


def _require_one_file_per_session(tables: Mapping[Path, pl.DataFrame]) -> None:
    """Refuse two files of one person and session, which may be two people of the same name."""
    first_path: dict[tuple[str, str], Path] = {}
    for path, table in tables.items():
        sessions = table.select(pl.col("^(person|session)$").cast(pl.String).fill_null("")).unique()
        for row in sessions.sort(pl.all()).iter_rows(named=True):
            key = (row["person"].casefold(), row.get("session", ""))
            other = first_path.setdefault(key, path)
            if other != path:
                raise GazelineError(
                    f"{other} and {path} are both person {row['person']!r}. Rename one, or give "
                    "them the columns person and session."
                )
