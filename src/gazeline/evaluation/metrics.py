"""Compute the figures of a cross-validated run, which become `reports/metrics.json`."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from gazeline.evaluation.labels import INITIAL, ONLINE, PREFIXES
from gazeline.evaluation.scores import (
    both_eyes_error,
    errors_by_quality_deg,
    interval_95,
    mean_over_people,
    per_person,
    row_errors,
    step_errors,
)
from gazeline.files import read_json
from gazeline.geometry.angles import Floats
from gazeline.models.estimates import SIGMAS_FOR_COVERAGE
from gazeline.storage.config import layout
from gazeline.storage.config.designs import DESIGNS
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.sample import convention_caveat
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.columns import named

_CERTAIN_SHARE = 0.8


def run_metrics(predictions: pl.DataFrame, store: Store, params: Params) -> dict[str, Any]:
    """Score all folds' predictions, and add what the workspace's other stages have measured."""
    source = store.source
    scores = step_errors(predictions, PREFIXES)

    pretrained_error_deg = None
    if DESIGNS[params.model.name].synthetic:
        pretrained = pl.read_parquet(layout.fold_table("predict", layout.PRETRAIN))
        pretrained_error_deg = mean_over_people(row_errors(pretrained, INITIAL))["initial"]

    ablation = None
    if params.ablation:
        others = {
            model.name: pl.read_parquet(layout.ablation_table(key))
            for key, model in params.ablation.items()
        }
        ablation = compare_models(params.model.name, predictions, others)

    also_trained_on = {}
    for key in params.train_on:
        other = Store(layout.train_on(key)).source
        caveat = convention_caveat(source.label_convention, other)
        also_trained_on[key] = {"dataset": other.name, "caveat": caveat}

    return {
        "dataset": source.name,
        "synthetic": source.synthetic,
        "preset": params.preset,
        "model": params.model.name,
        "protocol": _protocol(predictions, params),
        **scores,
        "unlabelled_samples": len(predictions) - scores["samples"],
        "untrusted_samples": (~predictions["valid"]).sum(),
        "skipped_samples": sum(item.samples for item in store.skipped),
        "online_error_deg": mean_over_people(row_errors(predictions, ONLINE)),
        "pretrained_error_deg": pretrained_error_deg,
        "uncertainty": uncertainty_scores(predictions),
        "ablation": ablation,
        "also_trained_on": also_trained_on,
        "cross_dataset": {key: read_json(layout.cross_scores(key)) for key in params.test_on},
    }


def uncertainty_scores(predictions: pl.DataFrame) -> dict[str, Any]:
    """Score whether sigma means what it says, over all samples that have truth.

    Returns:
        The share of errors that the 90% interval covers on each axis, and the mean error with
        and without the least certain fifth of the samples.
    """
    labelled = predictions.drop_nulls(named("true_"))
    is_covered = {}
    for axis in ("pitch", "yaw"):
        error_deg = (pl.col(f"{axis}_deg") - pl.col(f"true_{axis}_deg")).abs()
        is_covered[axis] = error_deg <= SIGMAS_FOR_COVERAGE * pl.col(f"sigma_{axis}_deg")
    errors_deg = errors_by_quality_deg(labelled)
    certain_count = math.ceil(_CERTAIN_SHARE * len(errors_deg))
    return {
        "coverage_90": labelled.select(**is_covered).mean().row(0, named=True),
        "all_error_deg": float(errors_deg.mean()),
        "certain_error_deg": float(errors_deg[:certain_count].mean()),
    }


def compare_models(
    name: str, predictions: pl.DataFrame, others: Mapping[str, pl.DataFrame]
) -> dict[str, Any]:
    """Score models on the same people, as in the HybridGazeNet paper's Table 1, with intervals.

    `name` and `predictions` are those of the workspace's own model. Each model's paired difference
    is from the baseline if there is one, and otherwise from `name`.
    """
    tables = {**others, name: predictions}
    against = "baseline" if "baseline" in tables else name
    people_deg = {model: _people_errors_deg(table) for model, table in tables.items()}
    built_in = [model for model in DESIGNS if model in tables]  # in the paper's order
    users_own = [model for model in tables if model not in DESIGNS]
    models = {}
    for model in built_in + users_own:
        both_eyes = both_eyes_error(tables[model], INITIAL)
        differences_deg = people_deg[model] - people_deg[against]
        models[model] = {
            "error_deg": float(people_deg[model].mean()),
            "interval_95": interval_95(people_deg[model]),
            "both_eyes_error_deg": None if both_eyes is None else both_eyes["initial"],
            "difference_deg": float(differences_deg.mean()),
            "difference_interval_95": interval_95(differences_deg),
        }
    return {"against": against, "models": models}


def _people_errors_deg(table: pl.DataFrame) -> Floats:
    return per_person(row_errors(table, INITIAL))["initial"].to_numpy()


def _protocol(predictions: pl.DataFrame, params: Params) -> str:
    if params.split.protocol == "fixed":
        return "a fixed split by person"
    folds = predictions["fold"].n_unique()
    if folds == predictions["person"].n_unique():
        return "leave one person out"
    return f"{folds} folds by person"
