"""Targets are the points at which a person was asked to look, and when.

This module reads their table, and checks that a recording's eyes follow them. If they do not, it
would only do harm to calibrate or train on that recording.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.storage.tables import cells
from gazeline.storage.tables.columns import PIXELS, SCREEN, SCREEN_MM
from gazeline.storage.tables.formats import read_cells

type Size = tuple[float, float]  # width and height

MIN_PLACES = 4
MAX_TARGETS = 1000
MAX_LAG_S = 5.0  # the largest offset between the two clocks that is looked for

_MIN_DURATION_S = 0.3
_SETTLING_S = 0.5  # for the eyes to react, and to reach a new target
_OVERLAP_TOLERANCE_S = 1e-3
_NUMBERS = ("time_s", "end_s", *PIXELS, *SCREEN, *SCREEN_MM)
_SYNONYMS = {
    "start_s": "time_s",
    "true_x_px": "x_px",
    "true_y_px": "y_px",
    "target_x_px": "x_px",
    "target_y_px": "y_px",
}

# The clocks disagree if the stated times leave a large residual, and a lag removes much of it.
_LAG_STEP_S = 0.05
_MIN_SUSPECT_RESIDUAL_DEG = 2.0
_CLEARLY_BETTER_RATIO = 0.6
_EQUALLY_GOOD_RATIO = 1.1

_MIN_RANGE_DEG = 5.0  # on an axis along which the targets move less, a correlation is mostly noise
_MIN_CORRELATION = 0.6


@dataclass(frozen=True)
class Target:
    """A target is a point of the screen, shown between two times of the recording."""

    point_px: tuple[float, float]
    start_s: float
    end_s: float

    @property
    def settled_s(self) -> float:
        """Return the time from which the eyes are taken to rest on the target."""
        return self.start_s + min(_SETTLING_S, (self.end_s - self.start_s) / 2)


@dataclass(frozen=True)
class TargetTable:
    """A target table holds one recording's targets, in order, and the size of their screen."""

    targets: list[Target]
    screen_px: Size
    screen_mm: Size | None  # None if it was neither stated nor given


def settled_target(targets: Sequence[Target], times_s: ArrayLike) -> NDArray[np.intp]:
    """Return for each time the index of the target on which the eyes rest, or -1 if there is none.

    >>> settled_target([Target((0, 0), 1, 3), Target((9, 9), 3, 5)], [0, 1.2, 1.5, 3, 4, 5])
    array([-1, -1,  0, -1,  1, -1])
    """
    times_s = np.asarray(times_s, float)
    settled_s = np.array([target.settled_s for target in targets])
    ends_s = np.array([target.end_s for target in targets])
    latest = np.searchsorted(settled_s, times_s, side="right") - 1
    return np.where(times_s < ends_s[latest], latest, -1)


def read_targets(
    path: Path,
    screen_px: Size | None = None,
    screen_mm: Size | None = None,
    *,
    size_option: str = "--screen WxH",
) -> TargetTable:
    """Read a table of time_s, x_px, y_px, and optionally end_s and the screen's size.

    Rows that repeat a point without a pause are one target.

    Args:
        path: The table.
        screen_px: The screen's size, for a table without screen_width_px and screen_height_px.
        screen_mm: The same for screen_width_mm and screen_height_mm.
        size_option: How the user gives `screen_px`, for the message that asks for it.

    Raises:
        GazelineError: The table is faulty, or it states another size than the one given, or the
            size in pixels is neither stated nor given.
    """
    table = _read_numbers(path)
    screen_px = _screen_size(table, SCREEN, screen_px, path)
    screen_mm = _screen_size(table, SCREEN_MM, screen_mm, path)
    if screen_px is None:
        raise GazelineError(
            f"The targets in {path} need their screen's size in pixels: {size_option}, or the "
            f"columns {' and '.join(SCREEN)}."
        )
    for name, side_px in zip(PIXELS, screen_px, strict=True):
        why = f"is not from 0 to {side_px:g}; give pixels from the screen's top left"
        cells.refuse(table, ~pl.col(name).is_between(0, side_px), name, why, path)
    if table.select(PIXELS).to_numpy().max() <= 1:
        raise GazelineError(
            f"No target in {path} is past 1, as in shares of the screen. Give pixels."
        )
    table = _merge_repeats(_with_end_times(table, path), path)
    places = table.select(PIXELS).n_unique()
    if places < MIN_PLACES or len(table) > MAX_TARGETS:
        raise GazelineError(
            f"{path} has {len(table)} targets at {places} places. It needs {MIN_PLACES} places, "
            f"or better nine, and may have {MAX_TARGETS} targets."
        )
    rows = table.select(*PIXELS, "time_s", "end_s").iter_rows()
    targets = [Target((x_px, y_px), start_s, end_s) for x_px, y_px, start_s, end_s in rows]
    return TargetTable(targets, screen_px, screen_mm)


def _read_numbers(path: Path) -> pl.DataFrame:
    required = ["time_s", *PIXELS]
    table = read_cells(path, [*required, *_SYNONYMS])
    new_names = {}
    for name in table.columns:
        tidy_name = cells.tidy(name)
        new_names[name] = _SYNONYMS.get(tidy_name, tidy_name)
    table = cells.rename_once(table, new_names, path)
    cells.require_columns(table, required, path)
    cells.require_plain(table, _NUMBERS, path)
    table = cells.with_numbers(table, _NUMBERS, path)
    cells.require_filled(table, required, path)
    return table


def _screen_size(
    table: pl.DataFrame, columns: tuple[str, str], given: Size | None, path: Path
) -> Size | None:
    """Return the size that two columns state, in any of their rows, or else the given one."""
    sides = []
    for name in columns:
        if name in table.columns and table[name].count() > 0:
            side = table[name].drop_nulls()[0]
            cells.refuse(table, pl.col(name) <= 0, name, "is not a size", path)
            why = f"differs from {side:g} above it; one recording has one screen"
            cells.refuse(table, pl.col(name) != side, name, why, path)
            sides.append(side)
    if not sides:
        return given
    if len(sides) == 1:
        raise GazelineError(f"{path} has only one of {' and '.join(columns)}. Fill in both.")
    width, height = sides
    if given is not None and (width, height) != tuple(given):
        raise GazelineError(
            f"{path} has {width:g}×{height:g} in {' and '.join(columns)}, but "
            f"{given[0]:g}×{given[1]:g} was given. Correct one of them, or leave it out."
        )
    return width, height


def _with_end_times(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Sort the rows by time, and fill in end_s. A row that is there twice counts once."""
    start, end = pl.col("time_s"), pl.col("end_s")
    if "end_s" not in table.columns:
        table = table.with_columns(end_s=pl.lit(None, pl.Float64))
    table = table.unique(["time_s", "end_s", *PIXELS], maintain_order=True).sort(start)
    # Without an end, a target stays until the next, and the last one as long as is usual.
    usual_end = start + start.diff().median()
    table = table.with_columns(end_s=pl.coalesce(end, start.shift(-1), usual_end))
    overlaps = (start < end.shift() - _OVERLAP_TOLERANCE_S) | (start == start.shift())
    cells.refuse(table, overlaps, "time_s", "is while another target is shown", path)
    return table


def _merge_repeats(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Join consecutive rows that show one point without a pause."""
    start, end, point = pl.col("time_s"), pl.col("end_s"), pl.struct(PIXELS)
    starts_target = (point != point.shift()) | (start > end.shift())
    target_number = starts_target.fill_null(True).cum_sum().alias("target_number")
    table = table.group_by(target_number, maintain_order=True).agg(
        pl.col(cells.ROW, *PIXELS, "time_s").first(), end.last()
    )
    why = f"starts a target of under {_MIN_DURATION_S} s; each must stand still for longer"
    cells.refuse(table, end - start < _MIN_DURATION_S, "time_s", why, path)
    return table


def require_same_clock(times_s: Floats, gaze_deg: Floats, targets: Sequence[Target]) -> None:
    """Refuse (N, 2) directions at (N,) times that fit the targets far better with a lag.

    A recorder seldom starts at the very moment from which the targets' times count.
    """
    lags_s = np.arange(-MAX_LAG_S, MAX_LAG_S + _LAG_STEP_S / 2, _LAG_STEP_S)
    fits = [_linear_fit(times_s - lag_s, gaze_deg, targets) for lag_s in lags_s]
    residuals_deg, target_counts = np.array(fits).T
    no_lag = len(lags_s) // 2
    # A lag that moves targets out of the recording fits the rest too easily.
    residuals_deg[target_counts < target_counts[no_lag]] = np.inf
    stated_deg, best_deg = residuals_deg[no_lag], residuals_deg.min()
    if stated_deg > _MIN_SUSPECT_RESIDUAL_DEG and best_deg < _CLEARLY_BETTER_RATIO * stated_deg:
        lag_s = np.median(lags_s[residuals_deg <= _EQUALLY_GOOD_RATIO * best_deg])
        raise GazelineError(
            f"The eyes fit the targets far better with {lag_s:+.1f} s added to their times, which "
            "must count from the recording's first frame. Correct the table."
        )


def _linear_fit(times_s: Floats, gaze_deg: Floats, targets: Sequence[Target]) -> tuple[float, int]:
    """Regress gaze on the target shown. Return the mean residual, and how many targets had gaze."""
    shown = settled_target(targets, times_s)
    on_target = shown >= 0
    target_count = len(np.unique(shown[on_target]))
    if target_count < MIN_PLACES:
        return np.inf, target_count
    design = np.array([(*target.point_px, 1) for target in targets])[shown[on_target]]
    fitted_deg = design @ np.linalg.lstsq(design, gaze_deg[on_target])[0]
    return float(np.linalg.norm(fitted_deg - gaze_deg[on_target], axis=1).mean()), target_count


def require_same_direction(
    predicted_deg: Floats,
    true_deg: Floats,
    *,
    needs_yaw: bool = False,
    mirrored_option: str = "--mirrored",
) -> None:
    """Refuse (N, 2) directions, one for each eye and target, that do not move with the true.

    It is enough that they do so on one axis. With `needs_yaw`, that must be yaw if the targets move
    sideways. `mirrored_option` is how the user says that a recording is mirrored.
    """
    pitch = _correlation(predicted_deg[:, 0], true_deg[:, 0])
    yaw = _correlation(predicted_deg[:, 1], true_deg[:, 1])
    if yaw is not None and yaw < -_MIN_CORRELATION:
        raise GazelineError(
            "The eyes move left as the targets move right. If the recording is mirrored, add "
            f"{mirrored_option}, and if not, leave that out."
        )
    if pitch is not None and pitch < -_MIN_CORRELATION:
        raise GazelineError("The eyes move up as the targets move down. Count y_px from the top.")
    known = [correlation for correlation in (pitch, yaw) if correlation is not None]
    if needs_yaw and yaw is not None:
        known = [yaw]
    if known and max(known) < _MIN_CORRELATION:
        raise GazelineError(
            "The eyes do not follow the targets. Check that the table is this recording's, and "
            "its times. `gazeline predict --overlay` shows what was seen."
        )


def _correlation(predicted_deg: Floats, true_deg: Floats) -> float | None:
    """Return the correlation along one axis, or None if there is too little movement to tell."""
    if np.ptp(true_deg) <= _MIN_RANGE_DEG or np.ptp(predicted_deg) == 0:
        return None
    return float(np.corrcoef(predicted_deg, true_deg)[0, 1])
