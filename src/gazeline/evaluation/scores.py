"""Errors of a gaze table. Every row with truth counts, trusted or not, and every person equally."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gazeline.evaluation.labels import INITIAL, ONLINE
from gazeline.geometry.angles import Floats, angular_error_deg, to_angles, to_vector
from gazeline.storage.tables.columns import (
    ANGLES,
    FRAME,
    PIXELS,
    SCREEN,
    SCREEN_MM,
    Quantities,
    named,
    quantities_in,
)

_MIN_PAIRED_SHARE = 0.9
_RESAMPLES = 10_000


def scored_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Calibration rows have shaped their person's correction, and would flatter it."""
    return table.remove("calibration") if "calibration" in table.columns else table


def row_errors(
    table: pl.DataFrame, steps: Mapping[str, str], quantities: tuple[str, str] = ANGLES
) -> pl.DataFrame:
    """`person`, and each row's error at each step. `steps` maps a name to its columns' prefix."""
    table = scored_rows(table)
    truth = table.select(named("true_", quantities)).to_numpy()
    errors = {}
    for step, prefix in steps.items():
        guess = table.select(named(prefix, quantities)).to_numpy()
        is_angle = quantities == ANGLES
        errors[step] = angular_error_deg(guess, truth) if is_angle else np.hypot(*(guess - truth).T)
    # A row is scored at every step or at none, so that the steps can be compared.
    return table.select("person").with_columns(pl.DataFrame(errors)).drop_nans(list(steps))


def per_person(errors: pl.DataFrame) -> pl.DataFrame:
    """From `row_errors`: `person`, `samples` and the mean at each step."""
    # A grouped mean in polars adds in an order that varies, and with it the last digit.
    rows = [
        {"person": person, "samples": len(part)}
        | {step.name: float(step.to_numpy().mean()) for step in part.drop("person")}
        for (person,), part in errors.partition_by("person", as_dict=True).items()
    ]
    return pl.DataFrame(rows).sort("person")


def mean_over_people(errors: pl.DataFrame) -> dict[str, float]:
    """From `row_errors`: the mean of the people's means, at each step."""
    return per_person(errors).drop("person", "samples").mean().row(0, named=True)


def interval_95(of_people: Floats) -> list[float] | None:
    """A bootstrap interval for the mean of one value a person; None for a single person."""
    if len(of_people) < 2:
        return None
    means = np.random.default_rng(0).choice(of_people, (_RESAMPLES, len(of_people))).mean(axis=1)
    return [float(end) for end in np.quantile(means, [0.025, 0.975])]


def both_eyes(
    table: pl.DataFrame, steps: Mapping[str, str], quantities: tuple[str, str] = ANGLES
) -> pl.DataFrame | None:
    """A row for each frame, with the mean of its eyes; None if under 90% are paired."""
    table = scored_rows(table)
    frame = [name for name in FRAME if name in table.columns]
    if "eye" not in table.columns or not {"image", "time_s"} & set(frame):
        return None
    left, right = (
        table.filter(pl.col("eye") == eye).unique(frame, keep="none", maintain_order=True)
        for eye in ("left", "right")
    )
    pairs = left.join(right, frame, nulls_equal=True, maintain_order="left")
    if 2 * len(pairs) < _MIN_PAIRED_SHARE * len(table):
        return None
    columns: dict[str, Floats] = {}
    for prefix in ["true_", *steps.values()]:
        names = named(prefix, quantities)
        left_eye, right_eye = (
            pairs.select(name + end for name in names).to_numpy() for end in ("", "_right")
        )
        mean = (left_eye + right_eye) / 2
        if quantities == ANGLES:
            mean = to_angles(to_vector(left_eye) + to_vector(right_eye))
        columns.update(zip(names, mean.T, strict=True))
    return pairs.select("person").with_columns(pl.DataFrame(columns))


def both_eyes_error(
    table: pl.DataFrame, steps: Mapping[str, str], quantities: tuple[str, str] = ANGLES
) -> dict[str, float] | None:
    pairs = both_eyes(table, steps, quantities)
    if pairs is None or (errors := row_errors(pairs, steps, quantities)).is_empty():
        return None
    return mean_over_people(errors)


def screen_errors(table: pl.DataFrame, steps: Mapping[str, str]) -> dict[str, object] | None:
    """In pixels and centimetres, for one eye and for both; None without a screen."""
    has_points = PIXELS in quantities_in(table.columns, "true_", *steps.values())
    if not has_points or not {*SCREEN, *SCREEN_MM} <= set(table.columns):
        return None
    if row_errors(table, steps, PIXELS).is_empty():
        return None
    in_cm = table.with_columns(
        pl.col(f"^.*{name}$") * pl.col(size_mm) / pl.col(size_px) / 10
        for name, size_mm, size_px in zip(PIXELS, SCREEN_MM, SCREEN, strict=True)
    )
    scores: dict[str, object] = {}
    for unit, points in (("px", table), ("cm", in_cm)):
        scores[f"error_{unit}"] = mean_over_people(row_errors(points, steps, PIXELS))
        scores[f"both_eyes_error_{unit}"] = both_eyes_error(points, steps, PIXELS)
    return scores


def step_errors(table: pl.DataFrame, steps: Mapping[str, str]) -> dict[str, Any]:
    errors = row_errors(table, steps)
    return {
        "people": errors["person"].n_unique(),
        "samples": len(errors),
        "error_deg": mean_over_people(errors),
        "both_eyes_error_deg": both_eyes_error(table, steps),
        "screen": screen_errors(table, steps),
    }


def errors_by_quality_deg(predictions: pl.DataFrame) -> Floats:
    """Each eye's error, the most certain first."""
    ranked = predictions.sort("quality", descending=True, maintain_order=True)
    return row_errors(ranked, INITIAL)["initial"].to_numpy()


def error_by_history(table: pl.DataFrame, quantities: Quantities) -> pl.DataFrame:
    """The online methods' mean errors by how many samples of that eye came before, in doublings."""
    history = [name for name in ("person", "eye") if name in table.columns]
    before = pl.int_range(pl.len()).over(history)
    table = scored_rows(table.with_columns(history=2 ** before.clip(1).log(2).floor().cast(int)))
    rows = []
    for (length,), part in table.partition_by("history", as_dict=True).items():
        if len(errors := row_errors(part, INITIAL | ONLINE, quantities)):
            rows.append({"history": length, **mean_over_people(errors)})
    return pl.DataFrame(rows).sort("history")
