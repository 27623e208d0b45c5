"""Compute the errors of a gaze table.

Every row with truth counts, trusted or not, and every person counts equally. Throughout, `steps`
maps the name of a step to the prefix of its columns, as in `labels.PREFIXES`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gazeline.evaluation.labels import INITIAL, ONLINE
from gazeline.evaluation.parts import map_parts
from gazeline.geometry.angles import Floats, angular_error_deg, to_angles, to_vector
from gazeline.storage.tables.columns import (
    ANGLES,
    FITTED,
    FRAME,
    PIXELS,
    SCREEN,
    SCREEN_MM,
    Quantities,
    named,
    quantities_in,
)

_MIN_PAIRED_SHARE = 0.9  # with fewer rows in pairs, the pairs would not stand for the table
_BOOTSTRAP_RESAMPLES = 10_000


def scored_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Leave out the rows that were fitted on: they shaped their own correction, and flatter it."""
    for name in FITTED:
        if name in table.columns:
            table = table.remove(name)
    return table


def row_errors(
    table: pl.DataFrame, steps: Mapping[str, str], quantities: Quantities = ANGLES
) -> pl.DataFrame:
    """Return `person`, and each row's error at each step: an angle, or a distance in pixels."""
    table = scored_rows(table)
    truth = table.select(named("true_", quantities)).to_numpy()
    errors = {}
    for step, prefix in steps.items():
        prediction = table.select(named(prefix, quantities)).to_numpy()
        if quantities == ANGLES:
            errors[step] = angular_error_deg(prediction, truth)
        else:
            errors[step] = np.hypot(*(prediction - truth).T)
    # A row is scored at every step or at none, so that the steps can be compared.
    return table.select("person").with_columns(pl.DataFrame(errors)).drop_nans(list(steps))


def per_person(errors: pl.DataFrame) -> pl.DataFrame:
    """Reduce `row_errors` to `person`, `samples` and the mean error at each step."""
    people = []
    # A grouped mean in polars adds in an order that varies, and with it the last digit.
    for (person,), rows in errors.partition_by("person", as_dict=True).items():
        means = {step.name: float(step.to_numpy().mean()) for step in rows.drop("person")}
        people.append({"person": person, "samples": len(rows), **means})
    return pl.DataFrame(people).sort("person")


def mean_over_people(errors: pl.DataFrame) -> dict[str, float]:
    """Reduce `row_errors` to the mean of the people's means, at each step."""
    return per_person(errors).drop("person", "samples").mean().row(0, named=True)


def interval_95(of_people: Floats) -> list[float] | None:
    """Return a bootstrap interval for the mean of one value a person, or None for one person."""
    if len(of_people) < 2:
        return None
    resamples = np.random.default_rng(0).choice(of_people, (_BOOTSTRAP_RESAMPLES, len(of_people)))
    return [float(end) for end in np.quantile(resamples.mean(axis=1), [0.025, 0.975])]


def step_errors(table: pl.DataFrame, steps: Mapping[str, str]) -> dict[str, Any]:
    """Return the counts, and the mean errors of one sample, of both eyes and on the screen."""
    errors = row_errors(table, steps)
    return {
        "people": errors["person"].n_unique(),
        "samples": len(errors),
        "error_deg": mean_over_people(errors),
        "both_eyes_error_deg": both_eyes_error(table, steps),
        "screen": screen_errors(table, steps),
    }


def both_eyes_error(
    table: pl.DataFrame, steps: Mapping[str, str], quantities: Quantities = ANGLES
) -> dict[str, float] | None:
    """Return the error of the mean of each frame's eyes, or None if under 90% of rows pair up."""
    table = scored_rows(table)
    if "eye" not in table.columns or not {"image", "time_s"} & set(table.columns):
        return None

    def score(part: pl.DataFrame) -> tuple[int, pl.DataFrame]:
        frames = _mean_of_both_eyes(part, steps, quantities)
        return len(frames), row_errors(frames, steps, quantities)

    frame_counts, parts = zip(*map_parts(score, table), strict=True)
    errors = pl.concat(parts)
    if errors.is_empty() or 2 * sum(frame_counts) < _MIN_PAIRED_SHARE * len(table):
        return None
    return mean_over_people(errors)


def screen_errors(table: pl.DataFrame, steps: Mapping[str, str]) -> dict[str, object] | None:
    """Return errors in pixels and centimetres, for one eye and both, or None without a screen."""
    has_points = PIXELS in quantities_in(table.columns, "true_", *steps.values())
    has_screen = {*SCREEN, *SCREEN_MM} <= set(table.columns)
    if not has_points or not has_screen or row_errors(table, steps, PIXELS).is_empty():
        return None
    # The columns keep their names, so that they are scored as pixels are.
    prefixes = ("true_", *steps.values())
    in_cm = table.with_columns(
        pl.col([prefix + name for prefix in prefixes]) * pl.col(size_mm) / pl.col(size_px) / 10
        for name, size_mm, size_px in zip(PIXELS, SCREEN_MM, SCREEN, strict=True)
    )
    scores: dict[str, object] = {}
    for unit, points in (("px", table), ("cm", in_cm)):
        scores[f"error_{unit}"] = mean_over_people(row_errors(points, steps, PIXELS))
        scores[f"both_eyes_error_{unit}"] = both_eyes_error(points, steps, PIXELS)
    return scores


def errors_by_quality_deg(predictions: pl.DataFrame) -> Floats:
    """Return each sample's initial error, from the most certain sample to the least."""
    ranked = predictions.sort("quality", descending=True, maintain_order=True)
    return row_errors(ranked, INITIAL)["initial"].to_numpy()


def error_by_history(table: pl.DataFrame, quantities: Quantities) -> pl.DataFrame:
    """Return the online methods' mean errors against the number of that eye's earlier samples.

    That number is in the column `history`, rounded down to a power of two.
    """
    keys = [name for name in ("person", "eye") if name in table.columns]
    earlier = pl.int_range(pl.len()).over(keys)
    table = scored_rows(table.with_columns(history=2 ** earlier.clip(1).log(2).floor().cast(int)))
    lengths = []
    for (length,), rows in table.partition_by("history", as_dict=True).items():
        errors = row_errors(rows, INITIAL | ONLINE, quantities)
        if not errors.is_empty():
            lengths.append({"history": length, **mean_over_people(errors)})
    return pl.DataFrame(lengths).sort("history")


def _mean_of_both_eyes(
    table: pl.DataFrame, steps: Mapping[str, str], quantities: Quantities
) -> pl.DataFrame:
    frame = [name for name in FRAME if name in table.columns]
    # A frame that has the same eye twice cannot be paired.
    left = table.filter(eye="left").unique(frame, keep="none", maintain_order=True)
    right = table.filter(eye="right").unique(frame, keep="none", maintain_order=True)
    pairs = left.join(right, frame, nulls_equal=True, maintain_order="left")
    columns: dict[str, Floats] = {}
    for prefix in ["true_", *steps.values()]:
        names = named(prefix, quantities)
        of_left = pairs.select(names).to_numpy()
        of_right = pairs.select(f"{name}_right" for name in names).to_numpy()
        if quantities == ANGLES:
            mean = to_angles(to_vector(of_left) + to_vector(of_right))
        else:
            mean = (of_left + of_right) / 2
        columns.update(zip(names, mean.T, strict=True))
    return pairs.select("person").with_columns(pl.DataFrame(columns))
