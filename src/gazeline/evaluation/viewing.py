"""Say how a gaze table's rows were recorded: in which order, and at what screen.

Data quality and the hand-over to pymovements both start from this.
"""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.inference.rig import Rig
from gazeline.storage.tables.columns import (
    DISTANCE,
    PIXELS,
    SCREEN,
    SCREEN_MM,
    Quantities,
    named,
    quantities_in,
)
from gazeline.storage.tables.logs import ColumnMap, read_logs_as_given
from gazeline.storage.tables.lost import sample_rows

type Size = tuple[float, float]  # a width and a height

GEOMETRY = (*SCREEN, *SCREEN_MM, DISTANCE)
_ARGUMENTS = {"screen_px": SCREEN, "screen_mm": SCREEN_MM, "distance_mm": (DISTANCE,)}

_MIN_DISTANCE_MM, _MAX_DISTANCE_MM = 120, 20_000  # a distance outside these is in another unit
_MAX_NEGATIVE_SHARE = 0.25  # on both axes; a 3×3 grid about the centre has a third
_MAX_BACKWARD_SHARE = 1 / 3  # with more backward steps, the rows were sorted by something else
_RESTART_INTERVALS = 3  # a shorter step back is two samples that arrived out of order
_GAP_INTERVALS = 1.5  # a longer step has room for a sample that is missing


def read_gaze(
    source: Path | str | pl.DataFrame, columns: ColumnMap | None, screen_px: Size | None
) -> pl.DataFrame:
    """Read a log's samples with their placeholders, and refuse one that has no columns of gaze."""
    screen = Rig.of(screen_px=screen_px).screen()  # this checks the size
    sources = source if isinstance(source, pl.DataFrame) else [source]
    table = read_logs_as_given(sources, columns, screen.size_px if screen else None)
    if not quantities_in(table.columns, ""):
        name = "The table" if isinstance(source, pl.DataFrame) else source
        raise GazelineError(
            f"{name} needs the columns pitch_deg and yaw_deg, or "
            f"x_px and y_px. It has: {', '.join(table.columns)}. Name yours with --column."
        )
    return sample_rows(table)


def with_geometry(
    table: pl.DataFrame,
    screen_px: Size | None = None,
    screen_mm: Size | None = None,
    distance_mm: float | None = None,
) -> pl.DataFrame:
    """Give a gaze table every column of `GEOMETRY`, with null for what is not known.

    The arguments take the place of the table's own columns. The viewing distance is one value for
    each person and session, since a jittering distance would pass for jittering gaze.
    """
    given: dict[str, float] = {}
    for names, size in ((SCREEN, screen_px), (SCREEN_MM, screen_mm)):
        if size is not None:
            given.update(zip(names, size, strict=True))
    if distance_mm is not None:
        _check_distance(distance_mm)
        given[DISTANCE] = distance_mm
    elif DISTANCE not in table.columns and "origin_z_mm" in table.columns:
        # This is the eyes' distance from the camera, which is usually in the screen's plane.
        from_camera_mm = pl.col("origin_z_mm").cast(pl.Float64, strict=False)
        table = table.with_columns(from_camera_mm.alias(DISTANCE))

    for name in GEOMETRY:
        if name in given or name not in table.columns:
            table = table.with_columns(pl.lit(given.get(name), pl.Float64).alias(name))
    known = pl.col(GEOMETRY).fill_nan(None)
    table = table.with_columns(pl.when(known > 0).then(known))
    visit = [name for name in ("person", "session") if name in table.columns]
    table = table.with_columns(pl.col(DISTANCE).median().over(visit))
    _check_geometry(table)
    return table


def missing_geometry(table: pl.DataFrame) -> list[str]:
    """Return the arguments that are still needed to turn all the table's points into degrees."""
    points = table.filter(pl.col("x_px").is_finite()).select(GEOMETRY)
    return [
        argument
        for argument, names in _ARGUMENTS.items()
        if any(points[name].has_nulls() for name in names)
    ]


def _check_geometry(table: pl.DataFrame) -> None:
    """Refuse sizes and distances that cannot be in their units, and a wrong origin."""
    for sizes in table.select(GEOMETRY).drop_nulls().drop(DISTANCE).unique().iter_rows():
        Rig.of(screen_px=sizes[:2], screen_mm=sizes[2:]).screen()
    # One odd recording is no reason to refuse the others, so only the usual distance is checked.
    usual_mm = table.select(pl.col(DISTANCE).median()).item()
    if usual_mm is not None:
        _check_distance(usual_mm)
        _check_origin(table)


def _check_origin(table: pl.DataFrame) -> None:
    """Refuse points that count from the screen's centre, as those of PsychoPy do."""
    # Our own points count from the top left, however far off the screen they may lie.
    if "origin_z_mm" in table.columns or PIXELS not in quantities_in(table.columns, ""):
        return
    # Targets tell more surely than gaze, which may be badly calibrated.
    prefix = "true_" if PIXELS in quantities_in(table.columns, "true_") else ""
    is_centred = (pl.col(named(prefix, PIXELS)) < 0).mean() > _MAX_NEGATIVE_SHARE
    if table.select(pl.all_horizontal(is_centred)).item():
        raise GazelineError(
            f"Many of {' and '.join(named(prefix, PIXELS))} are negative, as if they counted from "
            "the screen's centre. For degrees, give pixels from its top left."
        )


def _check_distance(distance_mm: float) -> None:
    if not _MIN_DISTANCE_MM <= distance_mm <= _MAX_DISTANCE_MM:
        raise GazelineError(
            f"Nobody views a screen from {distance_mm:g} mm. Give the distance in millimetres."
        )


def has_values(prefix: str, quantities: Quantities) -> pl.Expr:
    """Select the rows that have both coordinates under this prefix."""
    return pl.all_horizontal(pl.col(named(prefix, quantities)).is_finite()).fill_null(False)


def is_marked(table: pl.DataFrame, name: str, *, default: bool) -> pl.Expr:
    """Return a column of flags, with `default` for an empty cell or if there is no such column."""
    if name not in table.columns:
        return pl.lit(default)
    return pl.col(name).fill_null(default)


def series_keys(table: pl.DataFrame) -> list[str]:
    """Return the columns that tell one eye's time series from another's."""
    return [name for name in ("person", "session", "eye") if name in table.columns]


def in_time_order(table: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Sort the rows by `keys` and by `time_s`, and add the columns that describe their timing.

    Where the clock starts again, as it may for each trial, the parts are kept one after the other.

    Returns:
        The table with `series`, which numbers these parts, `step_s` since the row before,
        `interval_s`, which is the series' median step, and `after_gap`.
    """
    table = table.sort(keys, maintain_order=True).with_columns(pl.col("time_s").fill_nan(None))
    table = _with_steps(table, pl.struct(keys).rle_id())
    step_s, interval_s = pl.col("step_s"), pl.col("interval_s")
    is_shuffled = (step_s < 0).mean().over("series") > _MAX_BACKWARD_SHARE
    restarts = (step_s < -_RESTART_INTERVALS * interval_s) & ~is_shuffled
    table = table.with_columns(series=pl.col("series") + restarts.fill_null(False).cum_sum())
    table = table.sort("series", "time_s", nulls_last=True, maintain_order=True)
    table = _with_steps(table, pl.col("series"))
    return table.with_columns(after_gap=(step_s > _GAP_INTERVALS * interval_s).fill_null(False))


def _with_steps(table: pl.DataFrame, series: pl.Expr) -> pl.DataFrame:
    step_s = pl.col("step_s")
    table = table.with_columns(series=series)
    table = table.with_columns(step_s=pl.col("time_s").diff().over("series"))
    return table.with_columns(interval_s=step_s.filter(step_s > 0).median().over("series"))
