"""Rows of text cells, from CSV or a spreadsheet, as a table: its header, blank rows and spaces."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError

ROW = "__row__"  # the row's number as the user sees it, for messages
MAX_TITLE_LINES = 30

_CHUNK_CELLS = 500_000


def tidy(name: str) -> str:
    """A column's name in lower case, with underscores for spaces."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def header_score(cells: Sequence[str], keys: Collection[str]) -> int:
    """How many of the tidy names `keys` a row has. The header is the first row with the most."""
    return len(set(keys) & set(map(tidy, cells))) if len(cells) > 1 else 0


def no_header(path: Path, keys: Sequence[str]) -> GazelineError:
    return GazelineError(
        f"{path} has no header with the column {keys[0]} in its first {MAX_TITLE_LINES} lines. "
        "Name the columns, with commas, semicolons or tabs between them."
    )


def rename_once(table: pl.DataFrame, names: dict[str, str], path: Path) -> pl.DataFrame:
    """Rename columns, unless two would share a name."""
    _refuse_twins([names.get(name, name) for name in table.columns], path)
    return table.rename(names)


def to_table(path: Path, header: list[str], rows: Iterable[tuple[int, list[str]]]) -> pl.DataFrame:
    """Numbered rows as text, or null where empty, with `ROW`. Blank rows are left out."""
    names = [name.strip() for name in header]
    while not names[-1]:
        names.pop()
    names = [name or f"column_{place + 1}" for place, name in enumerate(names)]
    _refuse_twins([*names, ROW], path)

    # One flat list for a few rows at a time: Python's strings are large, and lists of them slow.
    chunks, width = [], len(names)
    numbers: list[int] = []
    flat: list[str] = []
    for number, cells in rows:
        flat += cells if len(cells) == width else _evened(path, number, cells, width)
        numbers.append(number)
        if len(flat) > _CHUNK_CELLS:
            chunks.append(_chunk(names, numbers, flat))
            numbers, flat = [], []
    return pl.concat([*chunks, _chunk(names, numbers, flat)])


def _chunk(names: list[str], numbers: list[int], flat: list[str]) -> pl.DataFrame:
    columns = [pl.Series(name, flat[at :: len(names)], pl.String) for at, name in enumerate(names)]
    return (
        pl.DataFrame(columns)
        .select(pl.all().str.strip_chars().replace("", None))
        .with_columns(pl.Series(ROW, numbers, pl.Int64))
        .filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    )


def _evened(path: Path, number: int, cells: list[str], width: int) -> list[str]:
    if any(cell.strip() for cell in cells[width:]):
        raise GazelineError(
            f"{path}, row {number}: more cells than the header has names. "
            "Name every column, and quote cells that hold the delimiter."
        )
    return cells[:width] + [""] * (width - len(cells))


def _refuse_twins(names: list[str], path: Path) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise GazelineError(f"{path} has the column {name} twice. Remove or rename one.")
        seen.add(name)
