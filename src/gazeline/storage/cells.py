"""Turn a table's cells into typed values, and name the row of any that will not go."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.storage.delimited import ROW

_MISSING = ["na", "n/a", "#n/a", "nan", "null", "none"]
_EYES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_LIMITS_DEG = {"pitch_deg": 90, "yaw_deg": 180}


def require_columns(table: pl.DataFrame, names: Iterable[str], path: Path) -> None:
    if missing := [name for name in names if name not in table.columns]:
        found = ", ".join(name for name in table.columns if name != ROW)
        raise GazelineError(f"{path} lacks the column {', '.join(missing)}. It has: {found}.")
    if table.is_empty():
        raise GazelineError(f"{path} has no rows under its header.")


def refuse(table: pl.DataFrame, bad: pl.Expr, column: str, why: str, path: Path) -> None:
    """Stop at the first row for which `bad` holds."""
    for row, value in table.filter(bad).select(ROW, column).head(1).iter_rows():
        shown = "an empty cell" if value is None else repr(value)
        raise GazelineError(f"{path}, row {row}, column {column}: {shown} {why}.")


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
        for ending, limit in _LIMITS_DEG.items():
            if name.endswith(ending):
                refuse(table, pl.col(name).abs() > limit, name, f"is past ±{limit}°", path)
    return table


def with_eye_sides(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    eye = pl.col("eye").cast(pl.String).str.to_lowercase()
    refuse(table, ~eye.is_in(list(_EYES)), "eye", "is neither left nor right", path)
    return table.with_columns(eye.replace(_EYES))


def _parse_numbers(table: pl.DataFrame, name: str, path: Path) -> pl.DataFrame:
    cell = pl.col(name)
    text = pl.when(~cell.str.to_lowercase().is_in(_MISSING)).then(cell.str.replace("\u2212", "-"))
    if not name.endswith("_deg"):  # no angle reaches a thousand
        grouped = text.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
        comma, dot = (text.str.contains(mark, literal=True) for mark in ",.")
        # A mark is a decimal one if the column has no other, and for a comma, a clear case of it.
        settled = ~comma.any() | (~dot.any() & (comma & ~grouped).any())
        why = "may have a decimal mark or a thousands separator; save plain numbers"
        refuse(table, grouped & ~settled, name, why, path)
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    refuse(table, text.is_not_null() & number.is_null(), name, "is not a plain number", path)
    return table.with_columns(number.alias(name))
