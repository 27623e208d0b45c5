"""Check a table's cells and give them their types. An error names the file, row and column.

The tables here come from a reader, which adds the column `ROW`. `path` serves only for messages.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError

ROW = "__row__"  # the row's number as a spreadsheet shows it
PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"

_DECIMAL_COMMA_NUMBER = r"^[+-]?\d+(,\d+)?([eE][+-]?\d+)?$"
# Thousands are set apart beyond doubt by spaces, or by one mark if the other is the decimal mark.
_GROUPED_BY = {
    r"\s": r"^[+-]?\d{1,3}(\s\d{3})+([.,]\d+)?$",
    ",": r"^[+-]?\d{1,3}(,\d{3})+\.\d+$",
    r"\.": r"^[+-]?\d{1,3}(\.\d{3})+,\d+$",
}
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # such as 1,200 or 1.200
_AMBIGUOUS = "may have a decimal mark or a thousands separator; save plain numbers"
# EyeLink writes a full stop for a missing value, and C++ on Windows writes -nan(ind).
_MISSING = ["na", "n/a", "#n/a", "nan", "-nan", "-nan(ind)", "null", "none", "."]
_TRUE = ["true", "yes", "y", "x", "1", "1.0"]
_FALSE = ["false", "no", "n", "0", "0.0"]
_EYES = {"left": "left", "l": "left", "right": "right", "r": "right"}
# The largest magnitude, and its unit in messages, by the ending of a column's name.
_LIMITS = {"pitch_deg": (90, "°"), "yaw_deg": (180, "°"), "_px": (10**9, "")}
_MAX_NAMES_SHOWN = 30


def tidy(name: str) -> str:
    """Spell a column's name in lower case, with underscores for spaces and hyphens.

    >>> tidy(" Pitch Deg")
    'pitch_deg'
    """
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def rename_once(table: pl.DataFrame, names: Mapping[str, str], path: Path) -> pl.DataFrame:
    """Rename columns from the keys of `names` to its values, unless two would share a name."""
    require_distinct([names.get(name, name) for name in table.columns], path)
    return table.rename(names)


def require_distinct(names: Iterable[str], path: Path) -> None:
    """Refuse a header that has a name twice."""
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise GazelineError(f"{path} has the column {name} twice. Remove or rename one.")
        seen.add(name)


def list_columns(table: pl.DataFrame) -> str:
    """Name a table's columns in a sentence, for a message."""
    names = [name for name in table.columns if name != ROW]
    listed = ", ".join(names[:_MAX_NAMES_SHOWN])
    if len(names) > _MAX_NAMES_SHOWN:
        listed += f" and {len(names) - _MAX_NAMES_SHOWN} more"
    return f"It has: {listed}."


def require_columns(table: pl.DataFrame, names: Iterable[str], path: Path) -> None:
    """Refuse a table that lacks one of these columns, or has no rows."""
    if missing := [name for name in names if name not in table.columns]:
        raise GazelineError(f"{path} lacks the column {', '.join(missing)}. {list_columns(table)}")
    if table.is_empty():
        raise GazelineError(f"{path} has no rows under its header.")


def require_plain(table: pl.DataFrame, names: Iterable[str], path: Path) -> None:
    """Refuse lists, bytes and the like, which Parquet can hold, in the named columns."""
    for name in _present(table, names):
        dtype = table[name].dtype
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Object):
            raise GazelineError(f"{path}, column {name}: give numbers or text, and not {dtype}.")


def require_filled(table: pl.DataFrame, names: Iterable[str], path: Path) -> None:
    """Refuse an empty cell in the named columns."""
    for name in names:
        refuse(table, pl.col(name).is_null(), name, "is not allowed here; fill it in", path)


def refuse(table: pl.DataFrame, bad: pl.Expr, column: str, why: str, path: Path) -> None:
    """Raise an error for the first row for which `bad` is true, if there is one.

    The message quotes that row's cell in `column`, and `why` completes the sentence.
    """
    bad_cells = table.filter(bad).select(ROW, column)
    if bad_cells.is_empty():
        return
    row, value = bad_cells.row(0)
    shown = "an empty cell" if value is None else repr(value)
    raise GazelineError(f"{path}, row {row}, column {column}: {shown} {why}.")


def name_of(path: Path) -> str:
    """Return a file's name without its extension, as valid text in any locale."""
    return os.fsencode(path.stem).decode(errors="replace")


def with_floats(table: pl.DataFrame, names: Iterable[str], path: Path) -> pl.DataFrame:
    """Convert those of the named columns that exist to floats of any size, or null if missing."""
    names = _present(table, names)
    texts = [name for name in names if table[name].dtype == pl.String]
    floats = table.select(pl.col(texts).cast(pl.Float64, strict=False))
    plain = [name for name in texts if floats[name].null_count() == table[name].null_count()]
    if any(table[name].str.contains(r",\d+$").any() for name in texts if name not in plain):
        # Beside decimal commas, even in another column, a point may set thousands apart.
        for name in texts:
            if not name.endswith("_deg"):
                cell = pl.col(name)
                is_doubtful = cell.str.contains(_MAYBE_THOUSANDS) & ~cell.str.contains(",")
                refuse(table, is_doubtful, name, _AMBIGUOUS, path)
    table = table.with_columns(floats[name] for name in plain)
    for name in names:
        if not table[name].dtype.is_numeric():
            table = _parse_numbers(table.cast({name: pl.String}), name, path)
        table = table.with_columns(pl.col(name).cast(pl.Float64).fill_nan(None))
    return table


def with_numbers(table: pl.DataFrame, names: Iterable[str], path: Path) -> pl.DataFrame:
    """Convert columns as `with_floats` does, and refuse a value that its column cannot have."""
    names = _present(table, names)
    table = with_floats(table, names, path)
    for name in names:
        number = pl.col(name)
        refuse(table, number.is_infinite(), name, "is not finite; leave it empty", path)
        for ending, (limit, unit) in _LIMITS.items():
            if name.endswith(ending) and not name.startswith("sigma_"):
                refuse(table, number.abs() > limit, name, f"is past ±{limit}{unit}", path)
    return table


def with_flags(table: pl.DataFrame, names: Iterable[str], path: Path) -> pl.DataFrame:
    """Convert those of the named columns that exist to Booleans, or null where missing."""
    for name in _present(table, names):
        if table[name].dtype != pl.Boolean:
            text = pl.col(name).cast(pl.String).str.to_lowercase()
            refuse(
                table, ~text.is_in(_TRUE + _FALSE + _MISSING), name, "is not true or false", path
            )
            flag = pl.when(~text.is_in(_MISSING)).then(text.is_in(_TRUE))
            table = table.with_columns(flag.alias(name))
    return table


def with_eye_sides(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Spell the column `eye` as "left" and "right"."""
    if table["eye"].dtype == pl.String and table["eye"].is_in(["left", "right"]).all():
        return table
    eye = pl.col("eye").cast(pl.String).str.to_lowercase()
    refuse(table, ~eye.is_in(list(_EYES)), "eye", "is neither left nor right", path)
    return table.with_columns(eye.replace(_EYES))


def with_decimal_points(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Turn decimal commas into points, in those of the named text columns that are all numbers."""
    columns = [table[name] for name in names]
    return table.with_columns(
        column.str.replace(",", ".", literal=True)
        for column in columns
        if column.str.contains(_DECIMAL_COMMA_NUMBER).all()
    )


def with_plain_numbers(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Convert the named text columns to numbers, except where that loses something, as in 007."""
    for name in names:
        text = table[name]
        has_plus_or_padding = text.str.contains(r"^(\+|-?0\d)").any()
        if has_plus_or_padding or not text.str.contains(PLAIN_NUMBER).all():
            continue
        is_whole = text.str.contains(r"^-?\d+$").all()
        numbers = text.cast(pl.Int64 if is_whole else pl.Float64, strict=False)
        # A long integer overflows to null, and labels such as 1.1 and 1.10 become one number.
        if numbers.null_count() == text.null_count() and numbers.n_unique() == text.n_unique():
            table = table.with_columns(numbers)
    return table


def _present(table: pl.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if name in table.columns]


def _parse_numbers(table: pl.DataFrame, name: str, path: Path) -> pl.DataFrame:
    """Parse a text column that may have decimal commas, thousands, minus signs or "NA"."""
    cell = pl.col(name)
    is_missing = cell.str.to_lowercase().is_in(_MISSING)
    text: pl.Expr = pl.when(~is_missing).then(cell.str.replace("\N{MINUS SIGN}", "-"))
    if not name.endswith("_deg"):  # no angle reaches a thousand
        for separator, pattern in _GROUPED_BY.items():
            is_grouped = text.str.contains(pattern)
            ungrouped = (
                pl.when(is_grouped).then(text.str.replace_all(separator, "")).otherwise(text)
            )
            text = pl.lit(table.select(ungrouped).to_series())
        refuse(table, _is_ambiguous(text), name, _AMBIGUOUS, path)
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    refuse(table, text.is_not_null() & number.is_null(), name, "is not a plain number", path)
    return table.with_columns(number.alias(name))


def _is_ambiguous(text: pl.Expr) -> pl.Expr:
    """Mark cells such as 1,200, unless the rest of the column shows what the mark means."""
    maybe_thousands = text.str.contains(_MAYBE_THOUSANDS)
    has_comma = text.str.contains(",", literal=True)
    has_point = text.str.contains(".", literal=True)
    points_are_decimal = ~has_comma.any()
    commas_are_decimal = ~has_point.any() & (has_comma & ~maybe_thousands).any()
    return maybe_thousands & ~(points_are_decimal | commas_are_decimal)
