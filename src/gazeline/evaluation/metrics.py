"""The figures of a cross-validated run: `reports/metrics.json`."""

from typing import Any

import polars as pl

from gazeline.evaluation.scores import both_eyes_error_deg, mean_over_people, row_errors
from gazeline.evaluation.steps import PREFIXES
from gazeline.storage.store import Store


def run_metrics(predictions: pl.DataFrame, store: Store, preset: str) -> dict[str, Any]:
    errors = row_errors(predictions, PREFIXES)
    return {
        "dataset": store.source.name,
        "synthetic": store.source.synthetic,
        "preset": preset,
        "protocol": f"{predictions['fold'].n_unique()} folds by person",
        "people": errors["person"].n_unique(),
        "samples": len(errors),
        "unlabelled_samples": len(predictions) - len(errors),
        "untrusted_samples": (~predictions["valid"]).sum(),
        "skipped_samples": sum(item.samples for item in store.skipped),
        "error_deg": mean_over_people(errors),
        "both_eyes_error_deg": both_eyes_error_deg(predictions, PREFIXES),
    }
