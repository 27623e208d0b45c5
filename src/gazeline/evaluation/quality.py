"""Measure each person's data quality: accuracy, precision, data loss and effective rate.

The definitions are the usual ones of eye tracking, as ETDQualitizer states them
(https://github.com/dcnieho/ETDQualitizer). docs/quality.md gives them in words.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeline.evaluation.flags import flag_people
from gazeline.evaluation.parts import map_parts
from gazeline.evaluation.viewing import (
    GEOMETRY,
    has_values,
    in_time_order,
    is_marked,
    missing_geometry,
    series_keys,
)
from gazeline.geometry.angles import Floats, angle_between_deg, to_vector
from gazeline.storage.tables.columns import (
    ANGLES,
    DISTANCE,
    FITTED,
    PIXELS,
    SCREEN,
    SCREEN_MM,
    Quantities,
    named,
    quantities_in,
)

type Unit = Literal["deg", "px"]
type Groups = NDArray[np.integer[Any]]  # the number of each row's group, from 0

_OPTIONS = {"screen_px": "--screen", "screen_mm": "--screen-mm", "distance_mm": "--distance-mm"}
_PAUSE_S = 1.0  # after a longer gap, a target in the same place counts as shown anew
_MIN_DWELLING_SHARE = 0.5  # with fewer rows that share their target, they do so by chance


@dataclass(frozen=True)
class Quality:
    """This is what `measure_quality` returns.

    Attributes:
        people: A row for each person, with their figures and flags.
        samples: Each `person`'s rows in time order. They have the judged gaze under the names in
            `quantities`, its truth, `seen`, whether their target was `fitted` on, and the screen.
        quantities: The columns that were judged.
        unit: The unit of accuracy and precision.
        remarks: What was judged, and what the unit rests on.
    """

    people: pl.DataFrame
    samples: pl.DataFrame
    quantities: Quantities
    unit: Unit
    remarks: list[str]

    def summary(self) -> dict[str, Any]:
        """Return the figures as plain values, with None for those that the table cannot give."""
        figures = self.people.select(pl.selectors.float())
        return {
            "unit": self.unit,
            "remarks": self.remarks,
            "median": figures.median().row(0, named=True),
            "per_person": self.people.rows(named=True),
        }


def measure_quality(table: pl.DataFrame) -> Quality:
    """Measure a table from `viewing.with_geometry`, which has gaze and may have truth."""
    quantities = _judged_quantities(table)
    unit: Unit = "px" if quantities == PIXELS and missing_geometry(table) else "deg"
    parts = map_parts(lambda part: _measure_people(part, quantities, unit), table)
    people = pl.concat(people for people, _ in parts)
    people = people.with_columns(flags=flag_people(people, unit))
    samples = pl.concat(samples for _, samples in parts)
    return Quality(people, samples, quantities, unit, _remarks(table, quantities, unit))


def _measure_people(
    table: pl.DataFrame, quantities: Quantities, unit: Unit
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the figures of some people, each judged alone, and their samples."""
    samples = _with_targets(_samples(table, quantities), quantities)
    people = _loss_and_rate(samples, quantities).join(
        _accuracy_and_precision(samples, quantities, unit), "person", "left", maintain_order="left"
    )
    kept = ["person", *quantities, *named("true_", quantities), "seen", "fitted", *SCREEN]
    return people.with_columns(pl.col("targets").fill_null(0)), samples.select(kept)


def _judged_quantities(table: pl.DataFrame) -> Quantities:
    """Choose between angles and points, if the table has both."""

    def merit(quantities: Quantities) -> tuple[bool, ...]:
        """Rank by having truth, then refined gaze, then any gaze, and last by being points."""
        filled = [
            quantities in quantities_in(table.columns, prefix)
            and table.select(has_values(prefix, quantities).any()).item()
            for prefix in ("true_", "refined_", "")
        ]
        # As the head moves, a target keeps its point but not its direction, so points are better.
        return (*filled, quantities == PIXELS and not missing_geometry(table))

    return max(quantities_in(table.columns, ""), key=merit)


def _samples(table: pl.DataFrame, quantities: Quantities) -> pl.DataFrame:
    """Keep the columns that matter, with the final gaze unprefixed and the first as `initial_…`."""
    if quantities in quantities_in(table.columns, "refined_"):
        sources = {"": "refined_", "initial_": "", "true_": "true_"}
    else:
        sources = {"": "", "initial_": "raw_", "true_": "true_"}
    numbers = {"time_s": "time_s"}
    for prefix, source in sources.items():
        numbers.update(zip(named(prefix, quantities), named(source, quantities), strict=True))
    absent = [name for name in (*numbers.values(), "note") if name not in table.columns]
    table = table.with_columns(pl.lit(None).alias(name) for name in absent)

    has_gaze = pl.any_horizontal(has_values("", kind) for kind in quantities_in(table.columns, ""))
    samples = table.select(
        *series_keys(table),
        *GEOMETRY,
        *(pl.col(old).cast(pl.Float64, strict=False).alias(new) for new, old in numbers.items()),
        pl.col("note").cast(pl.String),
        seen=has_gaze & is_marked(table, "valid", default=True),
        fitted=pl.any_horizontal(is_marked(table, name, default=False) for name in FITTED),
    )
    return in_time_order(samples, series_keys(table))


def _with_targets(samples: pl.DataFrame, quantities: Quantities) -> pl.DataFrame:
    """Number each showing of a target, which is a run of rows with the same truth."""
    has_truth = has_values("true_", quantities)
    # A lost sample without truth does not end the showing that surrounds it.
    place = pl.when(has_truth | pl.col("seen")).then(pl.struct(named("true_", quantities)))
    pauses = (pl.col("after_gap") & (pl.col("step_s") > _PAUSE_S)).cum_sum()
    showing = pl.struct("series", place=place.forward_fill(), pauses=pauses).rle_id()
    samples = samples.with_columns(target=pl.when(has_truth).then(showing))
    # The rest of a showing has the same error as the rows that were fitted on.
    return samples.with_columns(pl.col("fitted").any().over("target"))


def _loss_and_rate(samples: pl.DataFrame, quantities: Quantities) -> pl.DataFrame:
    """Return each person's count of rows, their data loss with its usual cause, and their rate."""
    place = pl.struct(named("true_", quantities))
    on_target = pl.col("target").is_not_null()
    # Many logs keep only the rows on targets, and the time between two targets is then no loss.
    between_targets = pl.col("after_gap") & on_target & on_target.shift() & (place != place.shift())
    is_timed = pl.col("time_s").is_not_null() & pl.col("interval_s").is_not_null()
    duration_s = pl.when(between_targets).then("interval_s").otherwise("step_s")
    samples = samples.with_columns(
        duration_s=pl.when(is_timed).then(duration_s.fill_null(pl.col("interval_s")))
    )
    seen = pl.col("seen")
    people = samples.group_by("person", maintain_order=True).agg(
        samples=pl.len(),
        shown_targets=pl.col("target").drop_nulls().n_unique(),
        seen_targets=pl.col("target").filter(seen).drop_nulls().n_unique(),
        data_loss_percent=100 * (~seen).sum() / pl.len(),
        effective_rate_hz=(seen & is_timed).sum() / pl.col("duration_s").sum(),
        loss_note=pl.col("note").filter(~seen).drop_nulls().mode().min(),
    )
    return people.with_columns(pl.col("effective_rate_hz").fill_nan(None))


def _accuracy_and_precision(
    samples: pl.DataFrame, quantities: Quantities, unit: Unit
) -> pl.DataFrame:
    """Measure each showing of a target, and return the means over each person's showings."""
    is_usable = pl.col("seen") & has_values("", quantities) & pl.col("target").is_not_null()
    is_next = is_usable.shift() & (pl.col("target").diff() == 0) & ~pl.col("after_gap")
    rows = samples.with_columns(is_next=is_next.fill_null(False)).filter(is_usable)
    target = rows["target"].rle_id().to_numpy()
    targets = rows.filter(pl.col("target").is_first_distinct())
    person = targets["person"].rle_id().to_numpy()
    sizes = np.bincount(target)

    gaze = _positions(rows, "", quantities, unit)
    centres = _centres(gaze, target)
    initial_centres = _centres(_positions(rows, "initial_", quantities, unit), target)
    truth = _positions(targets, "true_", quantities, unit)
    is_left_out = ~targets["fitted"].to_numpy()

    steps = np.where(rows["is_next"], _distances(gaze, np.roll(gaze, 1, axis=0), unit), np.nan)
    deviations = _distances(gaze, centres[target], unit)
    dwelling_share = _means(sizes[target] > 1, person[target])
    has_precision = (sizes > 1) & (dwelling_share[person] >= _MIN_DWELLING_SHARE)

    of_targets = {
        "initial_accuracy": (is_left_out, _distances(initial_centres, truth, unit)),
        "accuracy": (is_left_out, _distances(centres, truth, unit)),
        "rms_s2s": (has_precision, np.sqrt(_means(steps**2, target))),
        "sd": (has_precision, np.sqrt(_means(deviations**2, target))),
    }
    people = {
        "person": targets["person"].unique(maintain_order=True),
        "targets": np.bincount(person, is_left_out).astype(int),
    }
    for name, (counts, values) in of_targets.items():
        people[f"{name}_{unit}"] = _means(np.where(counts, values, np.nan), person)
    return pl.DataFrame(people, nan_to_null=True)


def _positions(rows: pl.DataFrame, prefix: str, quantities: Quantities, unit: Unit) -> Floats:
    """Return (N, 2) points for the unit px, and (N, 3) unit vectors for degrees."""
    positions = rows.select(named(prefix, quantities)).to_numpy()
    if unit == "px":
        return positions
    if quantities == ANGLES:
        return to_vector(positions)
    # The eye is in front of the screen's centre.
    shares = positions / rows.select(SCREEN).to_numpy() - 0.5
    from_centre_mm = shares * rows.select(SCREEN_MM).to_numpy()
    rays_mm = np.column_stack([from_centre_mm, rows[DISTANCE].to_numpy()])
    return np.asarray(rays_mm / np.linalg.norm(rays_mm, axis=1, keepdims=True))


def _centres(positions: Floats, groups: Groups) -> Floats:
    """Return each group's mean point or mean vector."""
    return np.column_stack([_means(axis, groups) for axis in positions.T])


def _distances(first: Floats, second: Floats, unit: Unit) -> Floats:
    if unit == "deg":
        return angle_between_deg(first, second)
    return np.asarray(np.hypot(*(first - second).T))


def _means(values: NDArray[Any], groups: Groups) -> Floats:
    """Return the mean of each group's values that are not NaN, or NaN if it has none."""
    is_known = ~np.isnan(values)
    counts = np.bincount(groups, is_known)
    return np.bincount(groups, np.where(is_known, values, 0)) / np.where(counts, counts, np.nan)


def _remarks(table: pl.DataFrame, quantities: Quantities, unit: Unit) -> list[str]:
    remarks = []
    if quantities in quantities_in(table.columns, "refined_"):
        remarks.append("Quality is that of the refined gaze. Initial accuracy is from before.")
    elif quantities in quantities_in(table.columns, "raw_", "true_"):
        remarks.append("Initial accuracy is from before calibration and smoothing.")
    if quantities not in quantities_in(table.columns, "true_"):
        truth = " and ".join(named("true_", quantities))
        remarks.append(f"Accuracy and precision need targets, in the columns {truth}.")
    elif unit == "px":
        options = ", ".join(_OPTIONS[argument] for argument in missing_geometry(table))
        remarks.append(f"For degrees, give {options}.")
    elif quantities == PIXELS and table[DISTANCE].is_not_null().any():
        distances_mm = table[DISTANCE].drop_nulls().to_numpy().round()
        low, high = distances_mm.min(), distances_mm.max()
        distance = f"{low:g}" if low == high else f"{low:g} to {high:g}"
        remarks.append(f"Degrees are for an eye {distance} mm in front of the screen's centre.")
    return remarks
