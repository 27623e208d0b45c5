"""The figures of a cross-validated run: `reports/metrics.json`."""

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
from gazeline.storage import layout
from gazeline.storage.designs import DESIGNS
from gazeline.storage.samples.sample import convention_caveat
from gazeline.storage.samples.store import Store
from gazeline.storage.settings import MODEL_NAMES, Params
from gazeline.storage.tables.columns import named


def run_metrics(predictions: pl.DataFrame, store: Store, params: Params) -> dict[str, Any]:
    design, source = DESIGNS[params.model.name], store.source
    pretrained = row_errors(pl.read_parquet(layout.fold_table("predict", layout.PRETRAIN)), INITIAL)
    ablation_tables = {
        model.name: pl.read_parquet(layout.ablation_table(key))
        for key, model in params.ablation.items()
    }
    others = {key: Store(layout.train_on(key)).source for key in params.train_on}
    scores = step_errors(predictions, PREFIXES)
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
        "pretrained_error_deg": mean_over_people(pretrained)["initial"]
        if design.synthetic
        else None,
        "uncertainty": uncertainty_scores(predictions),
        "ablation": compare_models(params.model.name, predictions, ablation_tables)
        if ablation_tables
        else None,
        "also_trained_on": {
            key: {
                "dataset": other.name,
                "caveat": convention_caveat(source.label_convention, other),
            }
            for key, other in others.items()
        },
        "cross_dataset": {key: read_json(layout.cross_scores(key)) for key in params.test_on},
    }


def _protocol(predictions: pl.DataFrame, params: Params) -> str:
    if params.split.protocol == "fixed":
        return "a fixed split by person"
    folds = predictions["fold"].n_unique()
    return (
        "leave one person out"
        if folds == predictions["person"].n_unique()
        else f"{folds} folds by person"
    )


_KEPT_SHARE = 0.8


def uncertainty_scores(predictions: pl.DataFrame) -> dict[str, Any]:
    """The 90% interval's coverage, and the error with and without the least certain fifth."""
    labelled = predictions.drop_nulls(named("true_"))
    covered = {
        axis: (pl.col(f"{axis}_deg") - pl.col(f"true_{axis}_deg")).abs()
        <= SIGMAS_FOR_COVERAGE * pl.col(f"sigma_{axis}_deg")
        for axis in ("pitch", "yaw")
    }
    errors_deg = errors_by_quality_deg(labelled)
    return {
        "coverage_90": labelled.select(**covered).mean().row(0, named=True),
        "all_error_deg": float(errors_deg.mean()),
        "certain_error_deg": float(errors_deg[: math.ceil(_KEPT_SHARE * len(errors_deg))].mean()),
    }


def compare_models(
    name: str, predictions: pl.DataFrame, ablation_tables: Mapping[str, pl.DataFrame]
) -> dict[str, Any]:
    """Each model's scores, and its paired difference from the baseline, or else from `name`."""
    tables = {**ablation_tables, name: predictions}
    against = "baseline" if "baseline" in tables else name
    people_deg = {model: _people_deg(table) for model, table in tables.items()}
    models = {}
    for model in dict.fromkeys(model for model in (*MODEL_NAMES, *tables) if model in tables):
        both = both_eyes_error(tables[model], INITIAL)
        differences_deg = people_deg[model] - people_deg[against]
        models[model] = {
            "error_deg": float(people_deg[model].mean()),
            "interval_95": interval_95(people_deg[model]),
            "both_eyes_error_deg": both and both["initial"],
            "difference_deg": float(differences_deg.mean()),
            "difference_interval_95": interval_95(differences_deg),
        }
    return {"against": against, "models": models}


def _people_deg(table: pl.DataFrame) -> Floats:
    return per_person(row_errors(table, INITIAL))["initial"].to_numpy()
