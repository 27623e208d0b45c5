"""The promotion gate: whether a new model may replace the champion.

Models are compared by their out-of-fold predictions, on the samples that they share.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from gazeline.evaluation.scores import interval_95, mean_over_people, per_person, row_errors
from gazeline.storage.tables.columns import ANGLES, FRAME, named

_SAMPLE = [*FRAME, "eye"]
_STEPS = {"initial": "", "refined": "refined_"}  # each judged step, and its columns' prefix
_MIN_SHARED = 0.5  # more than this share of a champion's samples must still be in the dataset
_SAME_LABEL_DEG = 0.01


@dataclass(frozen=True)
class Champion:
    """A model version that is, or was, the champion."""

    version: int
    predictions: pl.DataFrame  # from `recorded_predictions`
    error_deg: Mapping[str, float]  # at each step, as its run reported it


class _NotComparableError(Exception):
    """The message says why no fair comparison with a champion can be made."""


def recorded_predictions(predictions: pl.DataFrame) -> pl.DataFrame:
    """Return the rows and columns of a run's predictions by which later models are judged."""
    labelled = predictions.drop_nulls(named("true_")).drop_nans(named("true_"))
    return labelled.select(*_SAMPLE, *ANGLES, *named("refined_"), *named("true_"))


def judge(new: pl.DataFrame, champions: Sequence[Champion], tolerance_deg: float) -> dict[str, Any]:
    """Return the decision on a model, with its reason and figures, as JSON values.

    `champions` has the present champion first, and then former ones. The model must be within
    the tolerance of each, so that small losses cannot add up. `better_champions` in the result
    lists those that later models must still be measured against.
    """
    own_deg = mean_over_people(row_errors(new, {"new": "", "mean": "mean_"}))
    decision: dict[str, Any] = {
        "promoted": False,
        "needs_review": False,
        "error_deg": own_deg["new"],
        "predict_mean_error_deg": own_deg["mean"],
    }
    against_mean = (
        f"it errs by {own_deg['new']:.2f}°, and predicting the mean by {own_deg['mean']:.2f}°"
    )
    if own_deg["new"] >= own_deg["mean"]:
        return decision | {"reason": against_mean}
    if not champions:
        reason = f"there was no champion; {against_mean}"
        return decision | {"promoted": True, "reason": reason, "better_champions": []}

    present, *former = champions
    try:
        comparisons = [_compare(new, present)]
    except _NotComparableError as error:
        return decision | {"needs_review": True, "reason": str(error)}
    for champion in former:
        try:
            comparisons.append(_compare(new, champion))
        except _NotComparableError:
            continue  # the dataset has moved on since its time
    decision |= {
        "shared_samples": comparisons[0]["shared_samples"],
        "shared_error_deg": comparisons[0]["steps"]["initial"]["error_deg"],
        "champion_error_deg": comparisons[0]["steps"]["initial"]["champion_error_deg"],
        "tolerance_deg": tolerance_deg,
        "comparisons": comparisons,
    }

    better = []
    for comparison in comparisons:
        loss_deg = max(step["difference_deg"] for step in comparison["steps"].values())
        if loss_deg > tolerance_deg:
            return decision | {"reason": _describe(comparison, present)}
        if loss_deg > 0:
            better.append(comparison["version"])
    reason = _describe(comparisons[0], present)
    return decision | {"promoted": True, "reason": reason, "better_champions": better}


def _compare(new: pl.DataFrame, champion: Champion) -> dict[str, Any]:
    """Return both models' errors on their shared samples, and the paired differences."""
    theirs = champion.predictions.unique(_SAMPLE, keep="first", maintain_order=True)
    theirs = theirs.select(*_SAMPLE, pl.exclude(_SAMPLE).name.prefix("champion_"))
    shared = recorded_predictions(new).join(
        theirs, _SAMPLE, nulls_equal=True, maintain_order="left"
    )
    count = shared.n_unique(_SAMPLE)
    if count <= _MIN_SHARED * len(theirs):
        raise _NotComparableError(
            f"the dataset has only {count} of the champion's {len(theirs)} samples"
        )

    if "true_pitch_deg" in champion.predictions.columns:
        _require_same_labels(shared)
        steps = {step: _paired_errors(shared, prefix) for step, prefix in _STEPS.items()}
    else:
        steps = _compare_without_labels(shared, champion)
    return {"version": champion.version, "shared_samples": len(shared), "steps": steps}


def _require_same_labels(shared: pl.DataFrame) -> None:
    """Nothing here can tell mended labels from corrupted ones, so a person must."""
    once = shared.unique(_SAMPLE, keep="first")
    moved_deg = row_errors(once, {"moved": "champion_true_"})["moved"]
    changed_deg = moved_deg.filter(moved_deg > _SAME_LABEL_DEG).to_numpy()
    if len(changed_deg):
        raise _NotComparableError(
            f"the labels of {len(changed_deg)} of the {len(once)} samples that it shares with the "
            f"champion have changed, by {changed_deg.mean():.2f}° on average"
        )


def _compare_without_labels(shared: pl.DataFrame, champion: Champion) -> dict[str, Any]:
    """Compare with a record of format 1, which has neither labels nor refined predictions.

    If the champion's error comes out as its run reported it, then its samples and their labels
    are unchanged, and its reported refined error is on these very samples too.
    """
    initial = _paired_errors(shared, "")
    if not math.isclose(initial["champion_error_deg"], champion.error_deg["initial"], abs_tol=1e-4):
        raise _NotComparableError(
            "some of the champion's samples or labels have changed, since its error on them is "
            f"now {initial['champion_error_deg']:.2f}° and was {champion.error_deg['initial']:.2f}°"
        )
    refined_deg = mean_over_people(row_errors(shared, _STEPS))["refined"]
    refined = {
        "error_deg": refined_deg,
        "champion_error_deg": champion.error_deg["refined"],
        "difference_deg": refined_deg - champion.error_deg["refined"],
        "interval_95": None,
    }
    return {"initial": initial, "refined": refined}


def _paired_errors(shared: pl.DataFrame, prefix: str) -> dict[str, Any]:
    people = per_person(row_errors(shared, {"new": prefix, "champion": f"champion_{prefix}"}))
    new_deg, champion_deg = people["new"].to_numpy(), people["champion"].to_numpy()
    return {
        "error_deg": float(new_deg.mean()),
        "champion_error_deg": float(champion_deg.mean()),
        "difference_deg": float((new_deg - champion_deg).mean()),
        "interval_95": interval_95(new_deg - champion_deg),
    }


def _describe(comparison: Mapping[str, Any], present: Champion) -> str:
    initial, refined = (comparison["steps"][step] for step in _STEPS)
    title = "champion" if comparison["version"] == present.version else "former champion"
    return (
        f"on {comparison['shared_samples']} shared samples it errs by {initial['error_deg']:.2f}° "
        f"({refined['error_deg']:.2f}° refined), and the {title}, version "
        f"{comparison['version']}, by {initial['champion_error_deg']:.2f}° "
        f"({refined['champion_error_deg']:.2f}° refined)"
    )
