"""Write the final model with its card, and record the whole run in MLflow."""

import json
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from gazeline import __version__
from gazeline.evaluation.gate import judge
from gazeline.evaluation.scores import mean_over_people, row_errors
from gazeline.evaluation.steps import INITIAL, PREFIXES, caveat_tags, dataset_label
from gazeline.models.bundle import load_model, save_model
from gazeline.progress import say
from gazeline.refinement.person_transform import PersonTransform
from gazeline.refinement.study import Study
from gazeline.storage import layout
from gazeline.storage.card import CARD
from gazeline.storage.files import code_digest, digest, read_json, write_json
from gazeline.storage.settings import Params
from gazeline.storage.store import Store
from gazeline.tracking.history import History, reaching_mlflow
from gazeline.tracking.publish import Publication, Training, close_strays, publish
from gazeline.tracking.registry import DECISION, RECORD
from gazeline.upkeep.record import write_record

_NO_EFFECT = ("gate", "parallel", "tracking")  # on the model, so they make no new run


def run(params: Params) -> None:
    store, synthetic = Store(layout.SAMPLES), Store(layout.SYNTHETIC)
    metrics, predictions = read_json(layout.METRICS), pl.read_parquet(layout.PREDICTIONS)
    network, final = load_model(layout.network(layout.FINAL))
    trial = (PersonTransform.load(), params.transform.min_gain)
    directions = predictions.drop("valid", "^.*_px$")  # all that the model gives by itself
    study = Study(directions.clear(), directions)
    reference = study.references.of(None, online=False, trial=trial)
    card = {
        "gazeline_version": __version__,
        "training_data": {**asdict(store.source), "digest": store.digest},
        "more_training_data": [
            asdict(Store(layout.train_on(key)).source) for key in params.train_on
        ],
        "synthetic_data": asdict(synthetic.source) if network.uses_synthetic else None,
        "epochs": final["epochs"],
        "precision": final["precision"],
        "cross_validation": metrics,
        "refinement": reference and reference.model_dump(mode="json"),
    }
    save_model(network, layout.MODEL, card)

    # The final training's key covers the data, and the precision that `auto` came to.
    shaping = {name: value for name, value in asdict(params).items() if name not in _NO_EFFECT}
    key = digest(shaping, final["key"], layout.SPLIT, layout.METRICS, code_digest("."))
    publication = Publication(
        name=f"{dataset_label(metrics)}, {params.preset}, {params.model.name}",
        key=key,
        params=asdict(params),
        metrics=metrics,
        tags={
            "dataset": dataset_label(metrics),
            "gazeline.data_digest": store.digest,
            "gazeline.precision": final["precision"],
            "gazeline.version": __version__,
            **caveat_tags(metrics),
        },
        trainings=[_training(name, predictions) for name in layout.trainings(params.split.folds)],
        artifacts=[layout.REPORT, layout.METRICS, layout.PLOTS, layout.PARAMS],
        model=layout.MODEL,
        judge=lambda path: judge(
            predictions, pl.read_parquet(path) if path else None, params.gate.tolerance_deg
        ),
    )
    with reaching_mlflow(), tempfile.TemporaryDirectory() as scratch:
        history, record = History(), Path(scratch, RECORD)
        for entrant in params.ablation:
            publish(history, _of_entrant(publication, params, entrant))
        write_record(record, params, predictions)
        # The record comes first, since it says whose data the rest was made from.
        run_id, is_new = publish(
            history, replace(publication, artifacts=[record, *publication.artifacts])
        )
        close_strays(history)
        decision = json.loads(history.client.get_run(run_id).data.tags[DECISION])
    say("  logged to MLflow" if is_new else "  MLflow has this run already")
    facts = {"is_new": is_new, "link": history.link(run_id)}
    write_json(layout.DECISION, decision | facts)
    write_json(layout.PUBLISHED, {"run_key": key})
    shutil.rmtree(layout.CHECKPOINTS, ignore_errors=True)


def _of_entrant(main: Publication, params: Params, entrant: str) -> Publication:
    """A run beside the main one, with the same names for its metrics, so that they compare."""
    name, table = params.ablation[entrant].name, pl.read_parquet(layout.entrant_table(entrant))
    names = layout.trainings(params.split.folds)[:-1]
    trainings = [_training(training, table, entrant) for training in names]
    scores = main.metrics["ablation"]["models"][name]
    return replace(
        main,
        name=f"{main.tags['dataset']}, {params.preset}, {name}",
        key=digest([training.key for training in trainings], layout.entrant_table(entrant)),
        params=asdict(replace(params, ablation={}))
        | {"model": asdict(params.model) | {"name": name}},
        metrics={key: {"initial": scores[key]} for key in ("error_deg", "both_eyes_error_deg")},
        trainings=trainings,
        artifacts=[],
        model=None,
        judge=None,
    )


def _training(name: str, predictions: pl.DataFrame, entrant: str = "") -> Training:
    card = read_json(layout.network(name, entrant) / CARD)
    metrics = {"kept_epoch": card["epochs"]}
    if name.isdigit():
        steps = INITIAL if entrant else PREFIXES
        metrics["error_deg"] = mean_over_people(
            row_errors(predictions.filter(fold=int(name)), steps)
        )
    return Training(layout.training_label(name, entrant), card["key"], card["curve"], metrics)
