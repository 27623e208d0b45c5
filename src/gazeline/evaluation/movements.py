"""Hand a gaze table to pymovements, which finds fixations and maps them to areas of interest."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.evaluation.viewing import (
    Size,
    has_values,
    in_time_order,
    is_marked,
    missing_geometry,
    read_gaze,
    series_keys,
    with_geometry,
)
from gazeline.progress import say
from gazeline.storage.tables.columns import (
    DISTANCE,
    PIXELS,
    SCREEN,
    SCREEN_MM,
    named,
    quantities_in,
)
from gazeline.storage.tables.logs import ColumnMap
from gazeline.storage.tables.lost import without_placeholders

if TYPE_CHECKING:
    import pymovements

# pymovements' I-DT needs a constant step of whole milliseconds that divides its least duration.
_STEPS_MS = (1, 2, 5, 10)
_CLOCK_TOLERANCE = 1.02  # so that a tracker at 501 Hz still gets a step of 2 ms
# A dropped frame, or a webcam that slows down in dim light, is bridged. A longer hole is lost.
_MAX_BRIDGED_INTERVALS = 2.5
_MAX_BRIDGED_MS = 120
_MAX_INTERVAL_S = 0.5  # samples further apart show no fixation, so the times are in another unit
_MAX_SAMPLES = 100_000_000


def to_pymovements(
    table: Path | str | pl.DataFrame,
    *,
    screen_px: Size | None = None,
    screen_mm: Size | None = None,
    distance_mm: float | None = None,
    columns: ColumnMap | None = None,
    trials: Sequence[str] = (),
    refined: bool = True,
) -> "pymovements.Gaze":  # noqa: UP037, since inspect.signature evaluates a bare name
    """Return a table's points of gaze as a `pymovements.Gaze`, ready for detecting events.

    Each person, session and eye is a trial of its own. The samples are interpolated to a constant
    step of 1, 2, 5 or 10 ms, but never across a lost or invalid sample, which stays empty.

    Args:
        table: A gaze table with `time_s`, `x_px` and `y_px`, as a file, a folder, a wildcard or a
            polars table.
        screen_px: The screen's width and height. A table from `predict` has this and the next two.
        screen_mm: The width and height of the screen's picture.
        distance_mm: The distance from the eyes to the screen.
        columns: Your names for gazeline's columns, such as `{"x_px": "GazeX"}`.
        trials: Other columns that divide a recording into trials, such as `["stimulus"]`.
        refined: Whether to use `refined_x_px` and `refined_y_px` if the table has them.

    Returns:
        Samples with `time` in milliseconds on the table's own clock, `pixel` from the screen's top
        left, and `position` in degrees from its centre.

    Raises:
        GazelineError: pymovements is not installed, the table lacks times, points or a part of the
            geometry, it has screens of several sizes, or a trial's clock starts again.

    Example:
        Find the fixations in a table from `predict`:

            gaze = gazeline.to_pymovements("gaze.csv")
            gaze.detect("idt", dispersion_threshold=4.0, minimum_duration=100)
            print(gaze.events.frame)
    """
    try:
        import pymovements  # noqa: PLC0415
    except ImportError as error:
        raise GazelineError(
            "to_pymovements needs pymovements. Install it: pip install 'gazeline[pymovements]'"
        ) from error

    log = without_placeholders(read_gaze(table, columns, screen_px))
    trials = [trials] if isinstance(trials, str) else trials
    if absent := [name for name in ("time_s", *PIXELS, *trials) if name not in log.columns]:
        raise GazelineError(f"to_pymovements needs the columns {', '.join(absent)}.")
    log = with_geometry(log, screen_px, screen_mm, distance_mm)
    keys = [name for name in series_keys(log) if log[name].is_not_null().any()]
    keys += [name for name in trials if name not in keys]
    samples = _resampled(_timed_points(log, keys, refined=refined), keys)

    width_px, height_px, width_mm, height_mm = _one_screen(log)
    experiment = pymovements.Experiment(
        screen_width_px=round(width_px),
        screen_height_px=round(height_px),
        screen_width_cm=width_mm / 10,
        screen_height_cm=height_mm / 10,
        origin="upper left",
        sampling_rate=1000 / (samples["time"][1] - samples["time"][0]),
    )
    gaze = pymovements.Gaze(
        samples,
        experiment,
        trial_columns=keys,
        time_column="time",
        time_unit="ms",
        pixel_columns=list(PIXELS),
        distance_column=DISTANCE,
    )
    gaze.pix2deg()
    return gaze


def _timed_points(log: pl.DataFrame, keys: list[str], *, refined: bool) -> pl.DataFrame:
    """Return the rows that have a time, in order, with null for a point that is not trusted."""
    prefix = "refined_" if refined and PIXELS in quantities_in(log.columns, "refined_") else ""
    is_trusted = has_values(prefix, PIXELS) & is_marked(log, "valid", default=True)
    x_px, y_px = (pl.when(is_trusted).then(name) for name in named(prefix, PIXELS))
    # pymovements cannot select the trial whose name is null.
    names = pl.col(keys).cast(pl.String).fill_null("")
    points = log.select(names, "time_s", DISTANCE, x_px=x_px, y_px=y_px)
    points = in_time_order(points.filter(pl.col("time_s").is_finite()), keys)

    restarted = points.filter(pl.col("series").n_unique().over(keys) > 1)
    if not restarted.is_empty():
        raise GazelineError(
            f"time_s starts again within the rows of {restarted['person'][0]!r}. "
            'Name the column that tells the trials apart, as in trials=["trial"].'
        )
    return points


def _resampled(points: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Put every trial that has gaze on one grid of times, in whole milliseconds."""
    trials = points.group_by("series", maintain_order=True).agg(
        pl.col("person", "interval_s").first(),
        duration_s=pl.col("time_s").max() - pl.col("time_s").min(),
        has_gaze=pl.col("x_px").is_not_null().any(),
    )
    # A trial this long has two times of the grid, which is the least that pymovements takes.
    kept = trials.filter("has_gaze", pl.col("duration_s") >= 2 * max(_STEPS_MS) / 1000)
    if kept.is_empty():
        raise GazelineError("The table has no series of valid points with their times.")
    if left_out := sorted(set(trials["person"]) - set(kept["person"])):
        say(f"Left out, for lack of gaze: {', '.join(map(repr, left_out))}")

    step_ms = _step_ms(kept)
    points = points.join(kept, "series", "semi", maintain_order="left")
    return pl.concat(_on_grid(rows, keys, step_ms) for rows in points.partition_by("series"))


def _step_ms(trials: pl.DataFrame) -> int:
    """Return the longest step that keeps the detail of the fastest trial."""
    interval_s = trials["interval_s"].to_numpy().min()
    if interval_s > _MAX_INTERVAL_S:
        raise GazelineError(f"The samples are {interval_s:g} s apart. Give time_s in seconds.")
    fitting_ms = [step for step in _STEPS_MS if step <= 1000 * interval_s * _CLOCK_TOLERANCE]
    step_ms = max(fitting_ms, default=min(_STEPS_MS))
    if 1000 * trials["duration_s"].to_numpy().sum() / step_ms > _MAX_SAMPLES:
        longest = trials.sort("duration_s").row(-1, named=True)
        raise GazelineError(
            f"At one in {step_ms} ms, there would be over {_MAX_SAMPLES:,} samples. The longest "
            f"trial, of {longest['person']!r}, lasts {longest['duration_s']:,.0f} s. Check time_s, "
            "or hand over fewer people at a time."
        )
    return step_ms


def _on_grid(rows: pl.DataFrame, keys: list[str], step_ms: int) -> pl.DataFrame:
    """Interpolate one trial linearly. pymovements' own resampling drops samples off its grid."""
    times_ms = np.round(1000 * rows["time_s"].to_numpy(), 3)
    first, last = np.ceil(times_ms[0] / step_ms), np.floor(times_ms[-1] / step_ms)
    grid_ms = step_ms * np.arange(int(first), int(last) + 1)
    after = np.searchsorted(times_ms, grid_ms)
    before = np.where(times_ms[after] == grid_ms, after, after - 1)
    span_ms = times_ms[after] - times_ms[before]
    share = (grid_ms - times_ms[before]) / np.where(span_ms > 0, span_ms, 1)

    points_px = rows.select(PIXELS).to_numpy()
    grid_px = points_px[before] + share[:, None] * (points_px[after] - points_px[before])
    bridged_ms = max(_MAX_BRIDGED_MS, _MAX_BRIDGED_INTERVALS * 1000 * rows["interval_s"][0])
    grid_px[span_ms > bridged_ms] = np.nan
    samples = rows.select(*keys, DISTANCE)[before]
    return samples.with_columns(time=grid_ms, x_px=grid_px[:, 0], y_px=grid_px[:, 1])


def _one_screen(log: pl.DataFrame) -> tuple[float, ...]:
    """Return the width and height of the table's screen in pixels, and then in millimetres."""
    if missing := missing_geometry(log):
        raise GazelineError(f"to_pymovements needs {', '.join(missing)}, to measure in degrees.")
    screens = log.filter(has_values("", PIXELS)).select(*SCREEN, *SCREEN_MM).unique()
    if len(screens) > 1:
        raise GazelineError(
            f"The table has {len(screens)} sizes of screen, and pymovements takes one. "
            "Hand over the people of each screen separately."
        )
    return screens.row(0)
