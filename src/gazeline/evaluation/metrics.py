"""The figures of a cross-validated run: `reports/metrics.json`."""

from typing import Any

import polars as pl

from gazeline.evaluation.ablation import compare_models
from gazeline.evaluation.scores import both_eyes_error_deg, mean_over_people, row_errors
from gazeline.evaluation.steps import INITIAL, ONLINE, PREFIXES
from gazeline.evaluation.uncertainty import uncertainty_scores
from gazeline.models.designs import DESIGNS
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.storage.store import Store


def run_metrics(predictions: pl.DataFrame, store: Store, params: Params) -> dict[str, Any]:
    design = DESIGNS[params.model.name]
    pretrained = row_errors(pl.read_parquet(layout.fold_table("predict", layout.PRETRAIN)), INITIAL)
    entrants = {
        entrant.name: pl.read_parquet(layout.entrant_table(key))
        for key, entrant in params.ablation.items()
    }
    errors = row_errors(predictions, PREFIXES)
    return {
        "dataset": store.source.name,
        "synthetic": store.source.synthetic,
        "preset": params.preset,
        "model": params.model.name,
        "protocol": f"{predictions['fold'].n_unique()} folds by person",
        "people": errors["person"].n_unique(),
        "samples": len(errors),
        "unlabelled_samples": len(predictions) - len(errors),
        "untrusted_samples": (~predictions["valid"]).sum(),
        "skipped_samples": sum(item.samples for item in store.skipped),
        "error_deg": mean_over_people(errors),
        "both_eyes_error_deg": both_eyes_error_deg(predictions, PREFIXES),
        "online_error_deg": mean_over_people(row_errors(predictions, ONLINE)),
        "pretrained_error_deg": mean_over_people(pretrained)["initial"]
        if design.synthetic
        else None,
        "uncertainty": uncertainty_scores(predictions),
        "ablation": compare_models(params.model.name, predictions, entrants) if entrants else None,
    }
