"""Models side by side, on the same people: the paper's Table 1, with intervals."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gazeline.evaluation.scores import both_eyes_error, interval_95, per_person, row_errors
from gazeline.evaluation.steps import INITIAL
from gazeline.geometry.angles import Floats
from gazeline.storage.settings import MODEL_NAMES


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
