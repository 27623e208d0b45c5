"""Read users' gaze logs: one table, or a file for each person."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import say
from gazeline.storage.tables import cells
from gazeline.storage.tables import trackers as exports
from gazeline.storage.tables.cells import ROW, tidy
from gazeline.storage.tables.columns import FLAGS, KNOWN, NUMBERS, SCREEN, quantities_in
from gazeline.storage.tables.formats import SUFFIXES, read_cells, suffix_of

TablePath = Path | str
ColumnMap = Mapping[str, str]  # from a gaze table's name for a column to the user's

_GIVEN = Path("the table")  # how messages name a table that came from Python


def read_table(path: Path) -> pl.DataFrame:
    """One gaze table, with its numbers checked and `person` as text."""
    return _read_file(path, {}, None, is_person=False)


def read_logs(
    sources: Sequence[TablePath] | pl.DataFrame,
    columns: ColumnMap | None = None,
    screen_px: Floats | None = None,
) -> pl.DataFrame:
    """Files, folders and wildcards as one gaze table. Columns that it does not know are kept."""
    columns = {tidy(ours): theirs for ours, theirs in (columns or {}).items()}
    if unknown := [name for name in columns if name not in KNOWN]:
        raise GazelineError(f"{unknown[0]} is no gaze column. They are: {', '.join(KNOWN)}.")
    if isinstance(sources, pl.DataFrame):
        table = _named(sources.with_row_index(ROW, offset=1), _GIVEN, columns)
        return _checked(table, _GIVEN)
    paths = find_logs(sources)
    if paths == [Path(sources[0])]:
        return _read_file(paths[0], columns, screen_px, is_person=False)
    tables = {path: _read_file(path, columns, screen_px, is_person=True) for path in paths}
    _refuse_collisions(tables)
    for path, table in tables.items():
        people = table["person"].unique(maintain_order=True)
        say(
            f"{path}: " + (f"person {people[0]!r}" if len(people) == 1 else f"{len(people)} people")
        )
    try:
        return pl.concat(tables.values(), how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise GazelineError(f"The files' columns are of different types: {error}") from None


def find_logs(sources: Iterable[TablePath]) -> list[Path]:
    """The files that `sources` name. A folder gives the tables that lie directly in it."""
    paths: list[Path] = []
    for source in map(Path, sources):
        if source.is_file():
            paths.append(source)
            continue
        found = source.iterdir() if source.is_dir() else map(Path, glob.glob(str(source)))  # noqa: PTH207
        tables = [
            path
            for path in sorted(found)
            # Excel and macOS leave files of their own beside a table.
            if path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))
        ]
        if not tables:
            raise GazelineError(f"{source} is not a file, and holds no {', '.join(SUFFIXES)} file.")
        paths += tables
    if not paths:
        raise GazelineError("Name at least one gaze table.")
    return list({os.path.realpath(path): path for path in paths}.values())


def _read_file(
    path: Path, columns: ColumnMap, screen_px: Floats | None, *, is_person: bool
) -> pl.DataFrame:
    keys = [*KNOWN, exports.OPENFACE_KEY, exports.TOBII_KEY, *map(tidy, columns.values())]
    table = _named(read_cells(path, keys), path, columns)
    spelt = {tidy(name): name for name in table.columns}
    person = pl.lit(path.stem)
    if not quantities_in(table.columns, ""):
        cells.require_columns(table, [], path)
        if exports.OPENFACE_KEY in spelt:
            table, is_person = exports.from_openface(table, path), True
            if "face_id" in spelt and table[spelt["face_id"]].n_unique() > 1:
                person = pl.format("{} face {}", person, spelt["face_id"])
        elif exports.TOBII_KEY in spelt:
            table, is_person = exports.from_tobii(table, path, screen_px), True
    if suffix_of(path) != ".parquet" and _has_decimal_commas(table):
        table = cells.with_decimal_points(table, set(table.columns) - {ROW, *KNOWN})
    if is_person and "person" not in table.columns:
        table = table.insert_column(0, person.alias("person"))
    return _checked(table, path)


def _has_decimal_commas(table: pl.DataFrame) -> bool:
    """By the columns that must be numbers: in any other, "1,2" may be a list."""
    numbers = (*NUMBERS, exports.OPENFACE_KEY, exports.TOBII_KEY)
    return any(
        column.str.contains(",", literal=True).any()
        for column in table.select(pl.selectors.string())
        if tidy(column.name) in numbers
    )


def _named(table: pl.DataFrame, path: Path, columns: ColumnMap) -> pl.DataFrame:
    """Spell the known columns our way, and copy those that the user mapped."""
    names = {name: tidy(name) for name in table.columns if tidy(name) in KNOWN}
    table = cells.rename_once(table, names, path)
    for ours, theirs in columns.items():
        alike = [name for name in table.columns if tidy(name) == tidy(theirs)]
        source = alike[0] if len(alike) == 1 else theirs
        if ours in table.columns and not alike:
            continue  # a reference may be spelt our way already
        cells.require_columns(table, [source], path)
        if ours in table.columns and ours != source:
            raise GazelineError(f"{path} has a column {ours} of its own. Rename that first.")
        table = table.with_columns(table[source].alias(ours))
    return table


def _checked(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    cells.require_columns(table, ["person"], path)
    cells.require_plain(table, KNOWN, path)
    cells.require_filled(table, ["person"], path)
    table = table.cast({"person": pl.String})
    person = pl.col("person")
    summary = "(?i)^((grand )?total|sum|mean|average):?$"
    if table["person"].unique().str.contains(summary).any():
        is_summary = person.str.contains(summary) & person.is_unique()
        cells.refuse(table, is_summary, "person", "looks like a summary row; remove it", path)
    table = cells.with_flags(cells.with_numbers(table, NUMBERS, path), FLAGS, path)
    for name in (name for name in table.columns if name in SCREEN):
        cells.refuse(table, pl.col(name) <= 0, name, "is no size", path)
    if "eye" in table.columns:
        table = cells.with_eye_sides(table, path)
    return table.drop(ROW)


def _refuse_collisions(tables: Mapping[Path, pl.DataFrame]) -> None:
    first, owners = next(iter(tables)), dict[tuple[str, str], Path]()
    for path, table in tables.items():
        if quantities_in(table.columns, "") != quantities_in(tables[first].columns, ""):
            raise GazelineError(f"{first} and {path} do not have the same gaze columns.")
        keys = table.select(pl.col("^(person|session)$").cast(pl.String)).unique()
        for key in keys.sort(pl.all()).iter_rows(named=True):
            owner = owners.setdefault((key["person"].casefold(), key.get("session") or ""), path)
            if owner != path:
                raise GazelineError(
                    f"{owner} and {path} are both person {key['person']!r}. Rename one, or give "
                    "them the columns person and session."
                )
