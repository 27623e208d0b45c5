"""Find the numbers that stand for a lost sample, in gaze or in truth.

Some values are impossible, such as -9999 or a pitch past 90°. But (0, 0) and (-1, -1) may be real
points, so the rest of the log decides about them. docs/trackers.md gives the rules in words.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats
from gazeline.storage.tables import cells
from gazeline.storage.tables.columns import (
    ANGLES,
    IS_SAMPLE,
    PIXELS,
    POINT_PREFIXES,
    Quantities,
    named,
    quantities_in,
)

type Flags = NDArray[np.bool_]

# A tracker may write one of these as both coordinates of a sample that it has lost.
_PLACEHOLDERS = (0, -1, -99, -999, 9999)
# The least and the greatest possible point. For pixels, -9999 and the largest 16-bit integer lie
# just outside, and a wall of screens inside.
_RANGES = {ANGLES: ((-90, -180), (90, 180)), PIXELS: ((-9998, -9998), (32766, 32766))}

# With more different impossible points than both of these, the columns are in another unit.
_MAX_WILD_POINTS = 3
_MAX_WILD_SHARE = 0.05

_NEIGHBOURS = 8  # a rounded point has this many, which between them repeat more often than it does
_NEAR_CORNER_PX = 50  # about a degree, within which real gaze at a corner has company


def without_placeholders(table: pl.DataFrame) -> pl.DataFrame:
    """Empty both coordinates of each gaze or truth that is a placeholder, or is impossible."""
    for prefix in POINT_PREFIXES:  # gaze comes first, and so is clean when it judges the truth
        for quantities in quantities_in(table.columns, prefix):
            is_lost = _find_lost(table, prefix, quantities)
            if is_lost.any():
                table = table.with_columns(
                    pl.when(pl.Series(~is_lost)).then(name).alias(name)
                    for name in named(prefix, quantities)
                )
    return table


def with_placeholders(table: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """Put the user's own gaze and truth back into a table that was made from `given`."""
    for prefix in ("", "left_", "right_", "true_"):
        for quantities in quantities_in(given.columns, prefix):
            table = table.with_columns(given.select(named(prefix, quantities)))
    return table


def sample_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Leave out the rows in which an export holds a message or an event, and so lost nothing."""
    return table.remove(~pl.col(IS_SAMPLE)) if IS_SAMPLE in table.columns else table


def count_lost(given: pl.DataFrame, table: pl.DataFrame, quantities: Quantities) -> dict[str, int]:
    """Count the losses in `table`, which is `without_placeholders(given)`.

    Returns:
        `lost_samples`, the rows that have no gaze; `gaze_placeholders`, those of them that had
        numbers in its place; and `truth_placeholders`, the rows that had such numbers as truth.
    """

    def missing(rows: pl.DataFrame, prefix: str) -> int:
        if quantities not in quantities_in(rows.columns, prefix):
            return 0
        is_missing = pl.any_horizontal(pl.col(named(prefix, quantities)).is_null())
        return int(sample_rows(rows).select(is_missing.sum()).item())

    return {
        "lost_samples": missing(table, ""),
        "gaze_placeholders": missing(table, "") - missing(given, ""),
        "truth_placeholders": missing(table, "true_") - missing(given, "true_"),
    }


def describe_lost(counts: Mapping[str, int]) -> list[str]:
    """Put the result of `count_lost` into sentences, of which there are none if nothing is lost."""
    sentences = []
    if counts["lost_samples"]:
        sentence = f"Lost samples: {counts['lost_samples']}."
        if counts["gaze_placeholders"]:
            sentence += (
                f" Placeholders or impossible values: {counts['gaze_placeholders']} of them."
            )
        sentences.append(sentence)
    if counts["truth_placeholders"]:
        sentences.append(
            f"Rows whose truth is a placeholder or impossible: {counts['truth_placeholders']}."
        )
    return sentences


def is_impossible(points: Floats, quantities: Quantities) -> Flags:
    """Mark the (N, 2) points that no gaze or target can have. NaN is missing, not impossible."""
    least, greatest = _RANGES[quantities]
    is_outside = (points < least) | (points > greatest)
    return np.asarray(is_outside[:, 0] | is_outside[:, 1])


def is_lost_alone(points: Floats, quantities: Quantities, *, origin_at_corner: bool) -> Flags:
    """Mark the lost ones among (N, 2) live samples, which have no log to be judged by.

    A placeholder counts only in pixels from a screen's corner, where real gaze hardly ever is.
    """
    is_lost = is_impossible(points, quantities)
    if quantities == PIXELS and origin_at_corner:
        is_lost |= _may_be_placeholder(points)
    return is_lost


def require_right_unit(table: pl.DataFrame, path: Path) -> None:
    """Refuse a file whose impossible values are too many and too varied to be lost samples."""
    for prefix in POINT_PREFIXES:
        for quantities in quantities_in(table.columns, prefix):
            names = named(prefix, quantities)
            points = table.select(names).to_numpy()
            is_wild = is_impossible(points, quantities) & (points[:, 0] != points[:, 1])
            wild = table.select(cells.ROW, *names).filter(is_wild)
            if len(wild) < 2 or wild.n_unique(names) <= _wild_limit(table.n_unique(names)):
                continue
            for name, least, greatest in zip(names, *_RANGES[quantities], strict=True):
                why = (
                    f"is not between {least} and {greatest}, and {len(wild)} rows have such "
                    "values. Check the column's unit"
                )
                cells.refuse(wild, ~pl.col(name).is_between(least, greatest), name, why, path)


def _wild_limit(different_points: int) -> float:
    """Return how many of a file's different points may be impossible, with the unit still right."""
    if different_points <= 2 * _MAX_WILD_POINTS:
        return different_points / 2
    return max(_MAX_WILD_POINTS, _MAX_WILD_SHARE * different_points)


def _find_lost(table: pl.DataFrame, prefix: str, quantities: Quantities) -> Flags:
    points = table.select(named(prefix, quantities)).to_numpy()
    is_lost = is_impossible(points, quantities)
    is_suspect = _may_be_placeholder(points) & ~is_lost
    if prefix == "refined_" or not is_suspect.any():
        return is_lost

    is_ordinary = np.isfinite(points).all(1) & ~is_lost & ~is_suspect
    gaze = np.broadcast_to(np.nan, points.shape)
    if prefix == "true_" and quantities in quantities_in(table.columns, ""):
        gaze = table.select(quantities).to_numpy()
    for value in np.unique(points[is_suspect, 0]):
        rows = is_suspect & (points[:, 0] == value)
        if prefix == "true_":
            is_real = _is_target(
                value, gaze[rows], points[is_ordinary], gaze[is_ordinary], quantities
            )
        else:
            is_real = _is_like_others(value, rows.sum(), points[is_ordinary], quantities)
        if not is_real:
            is_lost |= rows
    return is_lost


def _may_be_placeholder(points: Floats) -> Flags:
    return np.asarray((points[:, 0] == points[:, 1]) & np.isin(points[:, 0], _PLACEHOLDERS))


def _is_like_others(value: float, count: int, others: Floats, quantities: Quantities) -> bool:
    """Judge whether `count` samples at (value, value) are real, from the log's other points.

    Real gaze is noisy, so one exact point repeats only if rounding makes others repeat too.
    """
    if len(others) == 0:
        return quantities == ANGLES and count == 1
    origin_at_corner = quantities == PIXELS and (np.quantile(others, 0.25, axis=0) > 0).all()
    if origin_at_corner:
        others = others[np.hypot(*(others - value).T) < _NEAR_CORNER_PX]
        if len(others) == 0:
            return False
    repeats = pl.DataFrame(others, orient="row").group_by(pl.all()).len()["len"] - 1
    return count <= 2 + repeats.top_k(_NEIGHBOURS).sum()


def _is_target(
    value: float, gaze: Floats, other_truth: Floats, other_gaze: Floats, quantities: Quantities
) -> bool:
    """Judge whether the truth (value, value) is real, given the gaze in the rows that have it."""
    is_on_grid = bool((other_truth == value).any(0).all())
    if value != 0 and not is_on_grid:
        return False
    errors = _distances(gaze, value)
    usual_errors = _distances(other_gaze, other_truth)
    if len(errors) == 0 or len(usual_errors) == 0:
        if is_on_grid or len(other_truth) == 0:
            return True
        return _is_like_others(value, len(gaze), other_truth, quantities)

    # The margin is wider for few rows, so that a real target is not dropped for a large error.
    margin = 2 + 4 / np.sqrt(len(errors))
    is_as_close_as_usual = np.median(errors) <= margin * np.median(usual_errors)
    # Trackers are poor in corners, but gaze still comes far closer than at other times.
    draws_gaze = np.median(errors) < np.median(_distances(other_gaze, value)) / 2
    return bool(is_as_close_as_usual or draws_gaze)


def _distances(points: Floats, to: Floats | float) -> Floats:
    """Return the distances of those points that are not missing."""
    distances = np.hypot(*(points - to).T)
    return np.asarray(distances[np.isfinite(distances)])
