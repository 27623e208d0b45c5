"""Compare the ablation's models over seeds and people, on each dataset that they are tested on."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gazeline.evaluation.labels import INITIAL, model_label
from gazeline.evaluation.scores import both_eyes_error, interval_95, per_person, row_errors
from gazeline.files import read_json
from gazeline.geometry.angles import Floats
from gazeline.storage.config import layout
from gazeline.storage.config.designs import DESIGNS
from gazeline.storage.config.settings import AblationModel, Params


def ablation_metrics(predictions: pl.DataFrame, params: Params) -> dict[str, Any]:
    """Compare a workspace's models. `predictions` are its own model's, out of fold."""
    tables = {key: pl.read_parquet(layout.ablation_table(key)) for key in params.ablation}
    tables[params.own_model.key] = predictions

    cross_dataset = {}
    for key in params.test_on:
        table = pl.read_parquet(layout.ablation_cross_table(key))
        cross_dataset[key] = {
            "synthetic": table["synthetic"][0],
            "caveat": read_json(layout.cross_scores(key))["caveat"],
            **compare_models(params, tables_by_model(table)),
        }
    return {**compare_models(params, tables), "cross_dataset": cross_dataset}


def tables_by_model(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Split the ablation's predictions for another dataset by the key of each model."""
    return {key: rows for (key,), rows in table.partition_by("model", as_dict=True).items()}


def compare_models(params: Params, tables: Mapping[str, pl.DataFrame]) -> dict[str, Any]:
    """Score models on the same people, as in the HybridGazeNet paper's Table 1, with intervals.

    A person's error is their mean over a model's seeds. The paired differences are from the
    baseline if there is one, and otherwise from the workspace's own design.

    Args:
        params: The params that list the models and their seeds.
        tables: The gaze table of each of `params.compared_models`, by the model's key.
    """
    labels = {}
    tables_by_seed: dict[str, dict[int, pl.DataFrame]] = defaultdict(dict)
    for model in _in_the_papers_order(params.compared_models.values()):
        name = _name_in_metrics(model)
        labels[name] = _label(model, params)
        tables_by_seed[name][params.for_model(model).seed] = tables[model.key]

    # Each model's errors, as (seeds, people).
    errors_deg = {
        name: np.array([_people_errors_deg(table) for table in by_seed.values()])
        for name, by_seed in tables_by_seed.items()
    }
    references = ("baseline", params.model.name, _name_in_metrics(params.own_model))
    against = next(name for name in references if name in labels)
    models = {}
    for name, by_seed in tables_by_seed.items():
        people_deg, seeds_deg = errors_deg[name].mean(axis=0), errors_deg[name].mean(axis=1)
        differences_deg = people_deg - errors_deg[against].mean(axis=0)
        models[name] = {
            "label": labels[name],
            "seeds": list(by_seed),
            "seed_errors_deg": seeds_deg.tolist(),
            "error_deg": float(people_deg.mean()),
            "sd_deg": float(seeds_deg.std(ddof=1)) if len(by_seed) > 1 else None,
            "interval_95": interval_95(people_deg),
            "both_eyes_error_deg": _both_eyes_error_deg(by_seed.values()),
            "difference_deg": float(differences_deg.mean()),
            "difference_interval_95": interval_95(differences_deg),
        }
    return {"against": against, "people": errors_deg[against].shape[1], "models": models}


def _in_the_papers_order(models: Iterable[AblationModel]) -> list[AblationModel]:
    """Sort the built-in models first, and any with a head start last. Variants follow a model."""

    def place(model: AblationModel) -> tuple[bool, int, str, list[str], int]:
        rank = list(DESIGNS).index(model.name) if model.name in DESIGNS else len(DESIGNS)
        return model.keeps_start, rank, model.name, model.assignments, model.repeat

    return sorted(models, key=place)


def _name_in_metrics(model: AblationModel) -> str:
    """Return a name that a model's seeds share, and that MLflow takes in the name of a metric."""
    return replace(model, repeat=0).key if model.settings or model.keeps_start else model.name


def _label(model: AblationModel, params: Params) -> str:
    parts = [model_label(model.name), *model.assignments]
    if model.keeps_start:
        parts.append(f"started from {params.model.initial_weights}")
    return ", ".join(parts)


def _people_errors_deg(table: pl.DataFrame) -> Floats:
    return per_person(row_errors(table, INITIAL))["initial"].to_numpy()


def _both_eyes_error_deg(tables: Iterable[pl.DataFrame]) -> float | None:
    errors_deg = []
    for table in tables:
        # On another dataset, every fold predicts each frame. Its own two eyes are to be paired.
        of_each_fold = table.with_columns(
            session=pl.concat_str("^(fold|session)$", separator=" ", ignore_nulls=True)
        )
        both_eyes = both_eyes_error(of_each_fold, INITIAL)
        if both_eyes is None:
            return None
        errors_deg.append(both_eyes["initial"])
    return statistics.fmean(errors_deg)
