"""Add a gaze table's columns to another tracker's export, which keeps its own columns too."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats, to_angles, to_vector
from gazeline.storage.tables import cells
from gazeline.storage.tables.cells import ROW
from gazeline.storage.tables.columns import ANGLES, IS_SAMPLE, PIXELS, SCREEN, Quantities, named
from gazeline.storage.tables.lost import is_lost_alone
from gazeline.storage.tables.trackers import EXPORTS, Export, Gaze

_WEBGAZER = "webgazer_data"
_PIXEL_UNITS = ("_[px]", "_[dacs_px]")
_PAIR = r"^[(\[]\s*([^\s,]+)[\s,]+([^\s,]+)\s*[)\]]$"  # as Python prints a tuple or an array


def spell(name: str) -> str:
    """Tidy a column's name, and drop what differs between two exports of one tracker.

    >>> spell("Gaze point X [DACS px]"), spell("TIME(2024/01/31 10:00:00.000)")
    ('gaze_point_x', 'time')
    """
    name = cells.tidy(name).casefold()  # which also makes the micro sign a Greek mu
    for unit in _PIXEL_UNITS:
        name = name.removesuffix(unit)
    name = re.sub(r"^time\(\d.*\)$", "time", name)
    return "gaze_1_z" if name == "gaze_2_z" else name  # a misprint in early OpenFace


def header_keys() -> list[str]:
    """List the tidy names by which the header of an export is found."""
    keys = [_WEBGAZER]
    for export in EXPORTS:
        for gaze in _gazes(export).values():
            keys += [name + unit for name in gaze.columns.split() for unit in ("", *_PIXEL_UNITS)]
    return keys


def find_export(table: pl.DataFrame, chosen: Iterable[str] = ()) -> Export | None:
    """Return the export that a table is, with only the gaze columns that it has, or else None.

    If the user has `chosen` gaze columns, the export must know these, and keeps no others.
    """
    names = set(_spellings(table))
    wanted = {spell(name) for name in chosen}
    for export in EXPORTS:
        if export.marks and names.isdisjoint(export.marks):
            continue
        found = {
            prefix: gaze
            for prefix, gaze in _gazes(export).items()
            if names.issuperset(gaze.columns.split())
        }
        if found and not wanted:
            both, left, right = (found.get(prefix) for prefix in ("", "left_", "right_"))
            return replace(export, both=both, left=left, right=right)
        for gaze in found.values():
            if set(gaze.columns.split()) == wanted:
                return replace(export, both=gaze, left=None, right=None)
    return None


def convert_export(
    table: pl.DataFrame, export: Export, path: Path, screen_px: Floats | None
) -> pl.DataFrame:
    """Add gaze, time, person, session and screen, as far as the table does not have its own."""
    spelled = {name: table[own] for name, own in _spellings(table).items()}
    if export.sample_rows and export.sample_rows[0] in spelled and IS_SAMPLE not in table.columns:
        kind, of_samples = export.sample_rows
        table = table.with_columns(_codes(spelled[kind]).eq_missing(of_samples).alias(IS_SAMPLE))
    copies = {"person": export.person, "session": export.session}
    if export.screen:
        copies.update(zip(SCREEN, export.screen, strict=True))
    new = {ours: spelled[theirs] for ours, theirs in copies.items() if theirs and theirs in spelled}
    if export.face and export.face in spelled:
        faces = _codes(spelled[export.face]).backward_fill().forward_fill()
        if faces.n_unique() > 1:
            new["person"] = f"{cells.name_of(path)} face " + faces

    for name, ticks_per_s in export.clocks:
        if name in spelled:
            ticks = _numbers(table, [spelled[name].name], path)[:, 0]
            if export.starts_at_first_row:
                ticks = ticks - ticks[np.isfinite(ticks).argmax()]
            new["time_s"] = pl.Series(ticks / ticks_per_s, nan_to_null=True)
            break

    gazes = _gazes(export)
    quantities = PIXELS if next(iter(gazes.values())).unit in ("px", "share") else ANGLES
    points = {}
    for prefix, gaze in gazes.items():
        points[prefix] = _read_gaze(table, gaze, export, path)
        if gaze.unit == "share":
            points[prefix] *= _screen_sizes_px(table, export, path, screen_px)
    for prefix, pairs in _with_both_eyes(points, quantities).items():
        for name, values in zip(named(prefix, quantities), pairs.T, strict=True):
            new[name] = pl.Series(values, nan_to_null=True)
    return table.with_columns(**{name: new[name] for name in new if name not in table.columns})


def unpack_webgazer(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Give each sample in jsPsych's `webgazer_data` a row, with the other cells of its trial."""
    if _WEBGAZER not in table.columns or not {*PIXELS, "time_s"}.isdisjoint(table.columns):
        return table
    text = pl.col(_WEBGAZER).cast(pl.String)
    fields = pl.List(pl.Struct(dict.fromkeys("xyt", pl.Float64)))
    try:
        trials = table.with_columns(
            pl.when(text.str.starts_with("[")).then(text).str.json_decode(fields)
        )
    except pl.exceptions.PolarsError:
        raise GazelineError(
            f"{path}, column {_WEBGAZER}: a cell is not a whole JSON list of x, y and t. A "
            "spreadsheet cuts long cells short, so use the file as jsPsych wrote it."
        ) from None
    sample = pl.col(_WEBGAZER).struct
    samples = trials.explode(_WEBGAZER, empty_as_null=True, keep_nulls=True).with_columns(
        pl.col(_WEBGAZER).is_not_null().alias(IS_SAMPLE),
        x_px=sample["x"],
        y_px=sample["y"],
        time_s=sample["t"] / 1000,
    )
    return samples.drop(_WEBGAZER)


def _spellings(table: pl.DataFrame) -> dict[str, str]:
    """Map each column's name, as `spell` gives it, to the name that it has in the table."""
    return {spell(name): name for name in table.columns}


def _gazes(export: Export) -> dict[str, Gaze]:
    """Return an export's gaze columns, under the prefix of ours."""
    by_prefix = {"": export.both, "left_": export.left, "right_": export.right}
    return {prefix: gaze for prefix, gaze in by_prefix.items() if gaze is not None}


def _codes(column: pl.Series) -> pl.Series:
    """Spell codes alike, whether they were saved as 1 or 1.0, and as True or true."""
    return column.cast(pl.String).str.to_lowercase().str.replace(r"[.,]0+$", "")


def _numbers(table: pl.DataFrame, names: list[str], path: Path) -> Floats:
    """Return some columns as an (N, len(names)) array, with NaN for missing values."""
    cells.require_plain(table, names, path)
    # BeGaze writes a hyphen for a missing value.
    table = table.select(ROW, *names).with_columns(pl.selectors.string().replace("-", None))
    return cells.with_floats(table, names, path).select(names).to_numpy(writable=True)


def _split_pairs(table: pl.DataFrame, name: str, path: Path) -> Floats:
    """Return the (N, 2) numbers in a column of text such as "(0.1, 0.2)"."""
    cells.require_plain(table, [name], path)
    text = pl.col(name).cast(pl.String)
    cells.refuse(table, ~text.str.contains(_PAIR), name, "is not a pair (x, y)", path)
    halves = [table.select(ROW, text.str.extract(_PAIR, group)) for group in (1, 2)]
    return np.hstack([_numbers(half, [name], path) for half in halves])


def _read_gaze(table: pl.DataFrame, gaze: Gaze, export: Export, path: Path) -> Floats:
    """Return (N, 2) degrees, pixels or shares of the screen, with NaN for a lost sample."""
    spellings = _spellings(table)
    is_found = pl.repeat(True, len(table), eager=True)
    if gaze.validity and gaze.validity in spellings:
        is_found &= _codes(table[spellings[gaze.validity]]).is_in(export.valid_codes)
    if IS_SAMPLE in table.columns:
        is_found &= cells.with_flags(table, [IS_SAMPLE], path)[IS_SAMPLE]

    # The other rows are not parsed, since a message may stand where the numbers would.
    names = [spellings[name] for name in gaze.columns.split()]
    found = table.select(ROW, pl.when(is_found).then(pl.col(names)))
    values = (
        _split_pairs(found, names[0], path) if len(names) == 1 else _numbers(found, names, path)
    )
    values[~np.isfinite(values).all(1)] = np.nan
    match gaze.unit:
        case "px" | "share":
            values[is_lost_alone(values, PIXELS, origin_at_corner=True)] = np.nan
            return values
        case "rad":
            return np.degrees(values)
        case "rad_from_z":
            return to_angles(np.column_stack([np.tan(values), -np.ones(len(values))]))
        case "vector":
            values[~values.any(axis=1)] = np.nan  # OpenFace's eye is zero if it was not found
            return to_angles(values)


def _screen_sizes_px(
    table: pl.DataFrame, export: Export, path: Path, screen_px: Floats | None
) -> Floats:
    """Return each row's own screen size if it has one, and else `screen_px`."""
    sizes_px = np.full((len(table), 2), np.nan)
    if set(SCREEN) <= set(table.columns):
        sizes_px = _numbers(table, list(SCREEN), path)
    if screen_px is not None:
        return np.where(np.isnan(sizes_px), screen_px, sizes_px)
    if np.isnan(sizes_px).any():
        raise GazelineError(
            f"{path} is a {export.name} export, which gives shares of the screen. "
            "Give the screen's size, as in --screen 1920x1080."
        )
    return sizes_px


def _with_both_eyes(points: dict[str, Floats], quantities: Quantities) -> dict[str, Floats]:
    """Complete the (N, 2) points under each prefix, so that the prefix "" has the gaze."""
    if "left_" not in points or "right_" not in points:
        return {"": next(iter(points.values()))}
    left, right = points["left_"], points["right_"]
    # An eye that is lost takes the other's place, so that their mean is the one that was found.
    eyes = np.stack([np.where(np.isnan(left), right, left), np.where(np.isnan(right), left, right)])
    mean = eyes.mean(0) if quantities == PIXELS else to_angles(to_vector(eyes).sum(0))
    both = np.where(np.isnan(mean), np.nan, points.get("", mean))
    return {"": both, "left_": left, "right_": right}
