"""The figures of a cross-validated run: `reports/metrics.json`."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gazeline.evaluation.ablation import compare_models
from gazeline.evaluation.scores import both_eyes_error, mean_over_people, row_errors, screen_errors
from gazeline.evaluation.steps import INITIAL, ONLINE, PREFIXES
from gazeline.evaluation.uncertainty import uncertainty_scores
from gazeline.files import read_json
from gazeline.models.designs import DESIGNS
from gazeline.storage import layout
from gazeline.storage.samples.sample import convention_caveat
from gazeline.storage.samples.store import Store
from gazeline.storage.settings import Params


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


def step_errors(table: pl.DataFrame, steps: Mapping[str, str]) -> dict[str, Any]:
    errors = row_errors(table, steps)
    return {
        "people": errors["person"].n_unique(),
        "samples": len(errors),
        "error_deg": mean_over_people(errors),
        "both_eyes_error_deg": both_eyes_error(table, steps),
        "screen": screen_errors(table, steps),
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
