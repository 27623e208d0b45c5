"""Compute the figures of a cross-validated run, which become `reports/metrics.json`."""

import math
from typing import Any

import polars as pl

from gazeline.evaluation.ablation import ablation_metrics
from gazeline.evaluation.labels import INITIAL, ONLINE, PREFIXES
from gazeline.evaluation.scores import (
    errors_by_quality_deg,
    mean_over_people,
    row_errors,
    step_errors,
)
from gazeline.files import read_json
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
        "ablation": ablation_metrics(predictions, params) if params.ablation else None,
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


def _protocol(predictions: pl.DataFrame, params: Params) -> str:
    folds = predictions["fold"].n_unique()
    if params.split.protocol == "fixed":
        protocol = "a fixed split by person"
    elif folds == predictions["person"].n_unique():
        protocol = "leave one person out"
    else:
        protocol = f"{folds} folds by person"
    if params.split.train_people is not None:
        protocol += f", training on {params.split.train_people} of the people"
    return protocol
