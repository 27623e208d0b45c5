"""Whether a new model may replace the champion."""

from typing import Any

import polars as pl

from gazeline.evaluation.scores import mean_over_people, row_errors
from gazeline.storage.columns import ANGLES, FRAME, named

_SAMPLE = [*FRAME, "eye"]
COLUMNS = [*_SAMPLE, *ANGLES]  # all that is kept of a champion's predictions


def judge(new: pl.DataFrame, champion: pl.DataFrame | None, tolerance_deg: float) -> dict[str, Any]:
    """From out-of-fold predictions, on the samples that they share, against the new labels."""
    errors_deg = mean_over_people(row_errors(new, {"new": "", "mean": "mean_"}))
    figures = {"error_deg": errors_deg["new"], "predict_mean_error_deg": errors_deg["mean"]}

    def verdict(promoted: bool, reason: str) -> dict[str, Any]:
        return {"promoted": promoted, "reason": reason, **figures}

    against_mean = f"{errors_deg['new']:.2f}°, and predicting the mean {errors_deg['mean']:.2f}°"
    if errors_deg["new"] >= errors_deg["mean"]:
        return verdict(False, f"it errs by {against_mean}")
    if champion is None:
        return verdict(True, f"there is no champion; it errs by {against_mean}")

    theirs = champion.unique(_SAMPLE, keep="first", maintain_order=True).select(
        *_SAMPLE, pl.col(ANGLES).name.prefix("champion_")
    )
    both = new.select(*COLUMNS, *named("true_")).join(
        theirs, _SAMPLE, nulls_equal=True, maintain_order="left"
    )
    errors = row_errors(both, {"new": "", "champion": "champion_"})
    if errors.is_empty():
        return verdict(False, "it shares no labelled sample with the champion")
    errors_deg = mean_over_people(errors)
    figures |= {
        "shared_samples": len(errors),
        "shared_error_deg": errors_deg["new"],
        "champion_error_deg": errors_deg["champion"],
        "tolerance_deg": tolerance_deg,
    }
    return verdict(
        errors_deg["new"] <= errors_deg["champion"] + tolerance_deg,
        f"on {len(errors)} shared samples it errs by {errors_deg['new']:.2f}°, and the champion by "
        f"{errors_deg['champion']:.2f}°",
    )
