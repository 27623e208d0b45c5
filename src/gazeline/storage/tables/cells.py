"""Cells."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError

ROW = "__row__"  # the row's number as the user sees it, for messages
PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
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


_MISSING = ["na", "n/a", "#n/a", "nan", "null", "none"]
_EYES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_YES, _NO = ["true", "yes", "y", "x", "1", "1.0"], ["false", "no", "n", "0", "0.0"]
_LIMITS = {"pitch_deg": 90, "yaw_deg": 180, "_px": 10**9}
_GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_COMMA_NUMBER = r"^[+-]?\d+(,\d+)?([eE][+-]?\d+)?$"
_MAX_NAMES_SHOWN = 30


def require_columns(table: pl.DataFrame, names: Iterable[str], path: Path) -> None:
    if missing := [name for name in names if name not in table.columns]:
        found = ", ".join([name for name in table.columns if name != ROW][:_MAX_NAMES_SHOWN])
        raise GazelineError(f"{path} lacks the column {', '.join(missing)}. It has: {found}.")
    if table.is_empty():
        raise GazelineError(f"{path} has no rows under its header.")


def refuse(table: pl.DataFrame, bad: pl.Expr, column: str, why: str, path: Path) -> None:
    """Stop at the first row for which `bad` holds."""
    for row, value in table.filter(bad).select(ROW, column).head(1).iter_rows():
        shown = "an empty cell" if value is None else repr(value)
        raise GazelineError(f"{path}, row {row}, column {column}: {shown} {why}.")


def require_plain(table: pl.DataFrame, names: Iterable[str], path: Path) -> None:
    for name in (name for name in names if name in table.columns):
        kind = table[name].dtype
        if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
            raise GazelineError(f"{path}, column {name}: give numbers or text, and not {kind}.")


def require_filled(table: pl.DataFrame, names: Iterable[str], path: Path) -> None:
    for name in names:
        refuse(table, pl.col(name).is_null(), name, "is not allowed here; fill it in", path)


def with_numbers(table: pl.DataFrame, names: Iterable[str], path: Path) -> pl.DataFrame:
    """Those of the named columns that exist, as finite floats or null."""
    for name in (name for name in names if name in table.columns):
        if not table[name].dtype.is_numeric():
            table = _parse_numbers(table.cast({name: pl.String}), name, path)
        table = table.with_columns(pl.col(name).cast(pl.Float64).fill_nan(None))
        refuse(table, pl.col(name).is_infinite(), name, "is not finite; leave it empty", path)
        for ending, limit in _LIMITS.items():
            if name.endswith(ending) and not name.startswith("sigma_"):
                why = f"is past ±{limit}{'°' * name.endswith('_deg')}"
                refuse(table, pl.col(name).abs() > limit, name, why, path)
    return table


def with_flags(table: pl.DataFrame, names: Iterable[str], path: Path) -> pl.DataFrame:
    """Those of the named columns that exist, as Booleans or null."""
    for name in (name for name in names if name in table.columns):
        if table[name].dtype != pl.Boolean:
            text = pl.col(name).cast(pl.String).str.to_lowercase()
            refuse(table, ~text.is_in(_YES + _NO + _MISSING), name, "is not true or false", path)
            flag = pl.when(~text.is_in(_MISSING)).then(text.is_in(_YES))
            table = table.with_columns(flag.alias(name))
    return table


def with_decimal_points(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Points for the commas in those of the named text columns that hold only numbers."""
    return table.with_columns(
        column.str.replace(",", ".", literal=True)
        for column in (table[name] for name in names)
        if column.str.contains(_COMMA_NUMBER).all()
    )


def with_plain_numbers(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Those of the named text columns as numbers that lose nothing by it, as 007 would."""
    for column in (table[name] for name in names):
        if (
            column.str.contains(PLAIN_NUMBER).all()
            and not column.str.contains(r"^(\+|-?0\d)").any()
        ):
            is_whole = column.str.contains(r"^-?\d+$").all()
            numbers = column.cast(pl.Int64 if is_whole else pl.Float64, strict=False)
            if (numbers.null_count(), numbers.n_unique()) == (
                column.null_count(),
                column.n_unique(),
            ):
                table = table.with_columns(numbers)
    return table


def with_eye_sides(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    eye = pl.col("eye").cast(pl.String).str.to_lowercase()
    refuse(table, ~eye.is_in(list(_EYES)), "eye", "is neither left nor right", path)
    return table.with_columns(eye.replace(_EYES))


def _parse_numbers(table: pl.DataFrame, name: str, path: Path) -> pl.DataFrame:
    plain = table[name].cast(pl.Float64, strict=False)
    if plain.null_count() == table[name].null_count():
        return table.with_columns(plain)
    cell = pl.col(name)
    text = pl.when(~cell.str.to_lowercase().is_in(_MISSING)).then(cell.str.replace("\u2212", "-"))
    if not name.endswith("_deg"):  # no angle reaches a thousand
        grouped = text.str.contains(_GROUPED)
        comma, dot = (text.str.contains(mark, literal=True) for mark in ",.")
        # A mark is a decimal one if the column has no other, and for a comma, a clear case of it.
        settled = ~comma.any() | (~dot.any() & (comma & ~grouped).any())
        why = "may have a decimal mark or a thousands separator; save plain numbers"
        refuse(table, grouped & ~settled, name, why, path)
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    refuse(table, text.is_not_null() & number.is_null(), name, "is not a plain number", path)
    return table.with_columns(number.alias(name))
