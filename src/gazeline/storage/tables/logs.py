"""Read users' gaze logs, which are one table or a file for each person, as one gaze table."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import say
from gazeline.storage.tables import bids, cells, from_tracker
from gazeline.storage.tables.cells import ROW, tidy
from gazeline.storage.tables.columns import (
    ANGLES,
    FLAGS,
    KNOWN,
    NUMBERS,
    PIXELS,
    POINTS,
    SCREEN,
    quantities_in,
)
from gazeline.storage.tables.formats import SUFFIXES, TEXT_SUFFIX, read_cells
from gazeline.storage.tables.lost import require_right_unit, without_placeholders

TablePath = Path | str  # a plain union, since isinstance refuses a type alias
type ColumnMap = Mapping[str, str]  # from our name for a column to the user's

_DATA_FRAME = Path("the table")  # messages give this name to a table that came from Python
_SUMMARY_LABEL = "(?i)^((grand )?total|sum|mean|average):?$"
_PERSON_COLUMN = re.compile(
    r"(sub|subj|subject|sbj|participant|person|observer|viewer|worker|pp|vp|(prolific_)?pid)"
    r"(_?(id|nr|no|num|number|name|code))?|(user_?)?(id|name)"
)
_MAX_SHARE = 2  # if no coordinate passes this, they are shares of the screen and not pixels


def read_logs(
    sources: Sequence[TablePath] | pl.DataFrame,
    columns: ColumnMap | None = None,
    screen_px: Floats | None = None,
) -> pl.DataFrame:
    """Read gaze logs as one table, with checked numbers and `person` as text.

    Placeholders for lost samples are emptied, as `lost.without_placeholders` does it.
    Columns that gazeline does not know are kept. A file with no `person` column is one person, who
    is named after it.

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
        table = sources.with_row_index(ROW, offset=1)
        table = _with_our_columns(table, columns, _DATA_FRAME, screen_px)
        return _with_checked_values(table, _DATA_FRAME)

    paths = find_logs(sources)
    if paths == [Path(sources[0])]:
        return _read_log(paths[0], columns, screen_px, is_alone=True)
    return _join({path: _read_log(path, columns, screen_px, is_alone=False) for path in paths})


def read_table(path: Path) -> pl.DataFrame:
    """Read one file as `read_logs` does, and refuse a folder or a wildcard."""
    return without_placeholders(_read_log(path, {}, None, is_alone=True))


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
        found = bids.recordings_in(source) or list(source.iterdir())
    else:  # Path.glob takes no absolute pattern
        found = [Path(name) for name in glob.glob(str(source))]  # noqa: PTH207
    # Excel and macOS leave files of their own beside a table.
    found = [path for path in sorted(found) if not path.name.startswith((".", "~$"))]
    tables = [path for path in found if path.suffix.lower() in SUFFIXES or bids.is_bids(path)]
    if not tables:  # beside other tables, a text file is more likely a note
        tables = [path for path in found if path.suffix.lower() == TEXT_SUFFIX]
    if not tables:
        kinds = ", ".join([*SUFFIXES, TEXT_SUFFIX])
        raise GazelineError(f"{source} is not a file, and holds no {kinds} file.")
    return tables


def _read_log(
    path: Path, columns: ColumnMap, screen_px: Floats | None, *, is_alone: bool
) -> pl.DataFrame:
    """Read one file, whose name stands in for a missing `person` column."""
    of_exports = from_tracker.header_keys()
    if bids.is_bids(path):
        table = bids.read_bids(path, columns)
    else:
        table = read_cells(path, [*KNOWN, *of_exports, *map(tidy, columns.values())])
    table = _with_our_columns(table, columns, path, screen_px)
    others = table.select(pl.selectors.string().exclude(KNOWN)).columns
    is_text = path.suffix.lower() != ".parquet"
    if others and is_text and _has_decimal_commas(table, {*NUMBERS, *of_exports}):
        table = cells.with_decimal_points(table, others)
    if "person" not in table.columns:
        name = cells.name_of(path)
        if is_alone:
            _require_one_person(table, path)
            say(f"{path}: person {name!r}")
        table = table.select(pl.lit(name).alias("person"), pl.all())
    table = _with_checked_values(table, path)
    _require_pixels(table, screen_px, path)
    return table


def _with_our_columns(
    table: pl.DataFrame, columns: ColumnMap, path: Path, screen_px: Floats | None
) -> pl.DataFrame:
    """Spell the known columns our way, and add those of the user's mapping and of an export."""
    known = {name: tidy(name) for name in table.columns if tidy(name) in KNOWN}
    table = cells.rename_once(table, known, path)
    cells.require_columns(table, [], path)
    table = from_tracker.unpack_webgazer(table, path)
    chosen = {ours: theirs for ours, theirs in columns.items() if ours in PIXELS + ANGLES}
    export = None
    if not quantities_in(table.columns, ""):
        export = from_tracker.find_export(table, chosen.values())
    for ours, theirs in columns.items():
        if export is None or ours not in chosen:  # an export converts its gaze columns itself
            table = _with_copy(table, ours, theirs, path)
    if export is not None:
        table = from_tracker.convert_export(table, export, path, screen_px)
    if set(POINTS).isdisjoint(table.columns):
        raise GazelineError(
            f"{path} has neither x_px and y_px nor pitch_deg and yaw_deg, and is no export that "
            "gazeline knows. Name its columns of pixels or degrees, as in "
            f"{_suggest_columns(table.columns)}. {cells.list_columns(table)}"
        )
    return table


def _with_copy(table: pl.DataFrame, ours: str, theirs: str, path: Path) -> pl.DataFrame:
    """Copy the user's column `theirs` under our name."""
    matches = [name for name in table.columns if tidy(name) == tidy(theirs)]
    if ours in table.columns and not matches:
        return table  # one mapping serves several files, and this one has our name already
    source = matches[0] if len(matches) == 1 else theirs
    cells.require_columns(table, [source], path)
    if ours in table.columns and ours != source:
        raise GazelineError(f"{path} has a column {ours} of its own. Rename that first.")
    return table.with_columns(table[source].alias(ours))


def _suggest_columns(names: Sequence[str]) -> str:
    """Return the options for the likeliest two columns whose names differ only in their axis."""
    by_lower_case = {name.lower(): name for name in names}
    pairs = []
    for ours, first, second in ((ANGLES, "pitch", "yaw"), (PIXELS, "x", "y")):
        for lower, name in by_lower_case.items():
            for match in re.finditer(first, lower):
                other = lower[: match.start()] + second + lower[match.end() :]
                if other in by_lower_case:
                    pairs.append([f"{ours[0]}={name}", f"{ours[1]}={by_lower_case[other]}"])
    of_gaze = [pair for pair in pairs if re.search("(?i)gaze|por|pog|fix", pair[0])]
    best = [*of_gaze, *pairs, ["x_px=GazeX", "y_px=GazeY"]][0]
    return " ".join(f"--column {shlex.quote(option)}" for option in best)


def _has_decimal_commas(table: pl.DataFrame, of_numbers: set[str]) -> bool:
    """Look only at the columns that must be numbers, since in any other "1,2" may be a list."""
    return any(
        column.str.contains(r"^[^,(\[]*\d,\d").any()
        for column in table.select(pl.selectors.string())
        if tidy(column.name) in of_numbers
    )


def _require_one_person(table: pl.DataFrame, path: Path) -> None:
    """Refuse to take a file as one person if another column seems to tell people apart."""
    for column in table:
        may_name_people = _PERSON_COLUMN.fullmatch(tidy(column.name))
        if may_name_people and 1 < column.drop_nulls().n_unique() < len(table):
            raise GazelineError(
                f"{path} lacks the column person, and {column.name} seems to name several. "
                f"Give --column {shlex.quote(f'person={column.name}')}, or add that column."
            )


def _require_pixels(table: pl.DataFrame, screen_px: Floats | None, path: Path) -> None:
    """Refuse shares of the screen where a screen in pixels is given."""
    if screen_px is None or screen_px.max() <= _MAX_SHARE or not set(PIXELS) <= set(table.columns):
        return
    largest = table.select(pl.max_horizontal(pl.col(PIXELS).max())).item()
    if largest is not None and 0 < largest <= _MAX_SHARE:
        raise GazelineError(
            f"{path}: x_px and y_px never pass {largest:.3g}, so they seem to be shares of the "
            "screen. Multiply them by its size, or give --screen 1x1."
        )


def _with_checked_values(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Give the known columns their types, refuse what does not fit, and drop `ROW`."""
    cells.require_columns(table, ["person"], path)
    cells.require_plain(table, KNOWN, path)
    table = table.cast({"person": pl.String})
    names = table["person"].unique()  # these are searched first, being far fewer than the rows
    if not names.equals(names.str.normalize("NFC")):  # macOS stores an accent apart from its letter
        table = table.with_columns(pl.col("person").str.normalize("NFC"))
    if names.str.contains(_SUMMARY_LABEL).any():
        is_summary = pl.col("person").str.contains(_SUMMARY_LABEL) & pl.col("person").is_unique()
        cells.refuse(table, is_summary, "person", "looks like a summary row; remove it", path)
    table = cells.with_floats(table, POINTS, path)  # an impossible one loses only its row
    table = cells.with_numbers(table, [name for name in NUMBERS if name not in POINTS], path)
    require_right_unit(table, path)
    cells.require_filled(table, ["person"], path)  # after the numbers, which expose a row of units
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
    first_path: dict[tuple[str, ...], Path] = {}
    for path, table in tables.items():
        keys = pl.col("^(person|session|eye)$")  # BIDS has a file for each eye
        sessions = table.select(keys.cast(pl.String).fill_null("")).unique()
        for row in sessions.sort(pl.all()).iter_rows(named=True):
            key = (row["person"].casefold(), row.get("session", ""), row.get("eye", ""))
            other = first_path.setdefault(key, path)
            if other != path:
                raise GazelineError(
                    f"{other} and {path} are both person {row['person']!r}. Rename one, or give "
                    "them the columns person and session."
                )
