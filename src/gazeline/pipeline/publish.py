"""Write the final model with its card, record the run in MLflow, and put it before the gate."""

import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl

from gazeline import __version__
from gazeline.evaluation.labels import INITIAL, PREFIXES, caveat_tags, dataset_label
from gazeline.evaluation.pages.report import write_report
from gazeline.evaluation.scores import mean_over_people, row_errors, step_errors
from gazeline.files import code_digest, digest, read_json, write_json
from gazeline.models.bundle import load_model, save_model
from gazeline.models.start import PEOPLE, Start, person_hash
from gazeline.orchestration.stage_process import unpublished_work_s
from gazeline.progress import say
from gazeline.refinement.job import RefinementJob
from gazeline.storage.card import CARD, TRANSFORM
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.store import Store
from gazeline.tracking import description, publish, registry
from gazeline.tracking.history import MlflowStore, reaching_mlflow
from gazeline.tracking.publish import RunSummary, Training, UsedDataset
from gazeline.tracking.purge import has_record, remember_server
from gazeline.upkeep.promotion import decide
from gazeline.upkeep.record import write_record

_NO_EFFECT = ("gate", "parallel", "tracking")  # on the model, so they make no new run


def run(params: Params) -> None:
    metrics, predictions = read_json(layout.METRICS), pl.read_parquet(layout.PREDICTIONS)
    final_card = _write_model(params, metrics, predictions)
    write_report(decision=None)  # so that there is one even if MLflow is down
    summary = _summary(params, metrics, predictions, final_card)
    with reaching_mlflow():
        remember_server(layout.main_workspace(), params.tracking)
        history = MlflowStore.of_stage()
        decision = _publish(history, summary, params, predictions)
        for ablation_key in params.ablation:
            of_model = _ablation_summary(summary, params, ablation_key, decision["version"])
            publish.finish_run(history, publish.open_run(history, of_model))
        if not layout.experiment_name():  # which may run beside others
            publish.close_killed_runs(history)
    write_json(layout.DECISION, decision)
    write_json(layout.PUBLISHED, {"run_key": summary.key})
    layout.STAGE_TIMES.unlink(missing_ok=True)
    shutil.rmtree(layout.CHECKPOINTS, ignore_errors=True)


def _write_model(
    params: Params, metrics: dict[str, Any], predictions: pl.DataFrame
) -> dict[str, Any]:
    """Write `outputs/model`, and return the card of the final training that it is made from."""
    store, synthetic = Store(layout.SAMPLES), Store(layout.SYNTHETIC)
    network, final_card = load_model(layout.network(layout.FINAL))
    transform_path = layout.person_transform(layout.FINAL_TRANSFORM_FOLD)
    directions = predictions.drop("valid", "^.*_px$")  # all that the model gives by itself
    job = RefinementJob(directions.clear(), directions)
    reference = job.references.of(None, online=False)
    card = {
        "gazeline_version": __version__,
        "training_data": {**asdict(store.source), "digest": store.digest},
        "more_training_data": [
            asdict(Store(layout.train_on(key)).source) for key in params.train_on
        ],
        "synthetic_data": asdict(synthetic.source) if network.uses_synthetic else None,
        "start": final_card.get("start"),
        PEOPLE: _people_trained_on(params, final_card),
        "epochs": final_card["epochs"],
        "precision": final_card["precision"],
        "cross_validation": metrics,
        "refinement": reference and reference.model_dump(mode="json"),
        "refinement_settings": asdict(params.calibrate) | asdict(params.transform),
    }
    save_model(network, layout.MODEL, card)
    shutil.copyfile(transform_path, layout.MODEL / TRANSFORM)
    return final_card


def _people_trained_on(params: Params, final_card: dict[str, Any]) -> list[str]:
    """Return a hash for each person whose eyes the final model, or its start, has seen."""
    hashes: set[str] = set()
    for folder in (layout.SAMPLES, *map(layout.train_on, params.train_on)):
        hashes.update(map(person_hash, Store(folder).roles))
    if "start" in final_card:
        hashes.update(Start(**final_card["start"]).people_sha256)
    return sorted(hashes)


def _publish(
    history: MlflowStore, summary: RunSummary, params: Params, predictions: pl.DataFrame
) -> dict[str, Any]:
    """Log whatever MLflow lacks of this run, and return the contents of `decision.json`."""
    run = publish.open_run(history, summary)
    run_id = run.info.run_id
    was_logged = run.info.status == "FINISHED" and has_record(history.client, run_id)
    if not was_logged:
        with tempfile.TemporaryDirectory() as scratch:
            record = Path(scratch, registry.RECORD)
            write_record(record, params, predictions)
            # The record goes first, since it says whose data the rest was made from.
            for path in (record, layout.METRICS, layout.PLOTS, layout.PARAMS):
                history.client.log_artifact(run_id, str(path))

    number = publish.find_equal_version(history, run, layout.MODEL)
    if number is None:
        number = publish.register_model(history, run, layout.MODEL, summary.tags)
        is_new = True
    else:
        is_new = not was_logged and registry.find_version(history, number).run_id == run_id
    tolerance_deg = params.gate.tolerance_deg
    decision, is_fresh = decide(history, number, predictions, tolerance_deg, is_new=is_new)

    write_report(decision)
    if is_fresh or not was_logged:
        history.client.log_artifact(run_id, str(layout.REPORT))
        description.describe_run(history, run, decision, summary.name)
    publish.finish_run(history, run)
    say("  MLflow has this run already" if was_logged else "  logged to MLflow")
    facts = {"is_new": is_fresh, "link": history.link(run_id)}
    return decision | facts | registry.standing(history, number)


def _summary(
    params: Params, metrics: dict[str, Any], predictions: pl.DataFrame, final_card: dict[str, Any]
) -> RunSummary:
    code = code_digest(".")
    shaping = {name: value for name, value in asdict(params).items() if name not in _NO_EFFECT}
    # The final training's key covers the data, and the precision that `auto` came to.
    inputs = (shaping, final_card["key"], layout.SPLIT, layout.METRICS, code)
    tags = {
        "dataset": dataset_label(metrics),
        "gazeline.precision": final_card["precision"],
        description.DATA_DIGEST: Store(layout.SAMPLES).digest,
        description.CODE_DIGEST: code,
        description.VERSION: __version__,
        **caveat_tags(metrics),
    }
    if experiment := layout.experiment_name():
        tags[description.EXPERIMENT] = experiment
    return RunSummary(
        name=f"{dataset_label(metrics)}, {params.preset}, {params.model.name}",
        key=digest(*inputs, experiment),
        duration_s=unpublished_work_s(),
        params=asdict(params),
        metrics=metrics,
        tags=tags,
        datasets=_datasets(params),
        trainings=[_training(name, predictions) for name in layout.trainings(params.split.folds)],
    )


def _datasets(params: Params) -> list[UsedDataset]:
    stores = [
        (layout.SAMPLES, params.normalize.path, "training"),
        (layout.SYNTHETIC, params.synthesize.path, "training"),
    ]
    for key, other in params.train_on.items():
        stores.append((layout.train_on(key), other.path, "training"))
    for key, other in params.test_on.items():
        stores.append((layout.test_on(key), other.path, "testing"))
    datasets = []
    for folder, path, use in stores:
        store = Store(folder)
        name, people = store.source.name, len(store.roles)
        datasets.append(UsedDataset(name, use, path, store.digest, people, len(store)))
    return datasets


def _ablation_summary(
    main: RunSummary, params: Params, ablation_key: str, number: int
) -> RunSummary:
    """Describe an ablation's model, with the main run's names for metrics so that they compare."""
    model, table = (
        params.ablation[ablation_key],
        pl.read_parquet(layout.ablation_table(ablation_key)),
    )
    names = layout.trainings(params.split.folds)[:-1]
    trainings = [_training(training, table, ablation_key) for training in names]
    scores = step_errors(table, INITIAL)
    own_params = asdict(replace(params.for_model(model), ablation={}))
    own_params["model"]["name"] = model.name
    name = ", ".join([model.name, *model.assignments, f"seed {own_params['seed']}"])
    return replace(
        main,
        name=f"{name}, ablation of v{number}",
        key=digest([training.key for training in trainings], layout.ablation_table(ablation_key)),
        duration_s=unpublished_work_s(f"ablate@{ablation_key}"),
        params=own_params,
        metrics={key: scores[key] for key in ("error_deg", "both_eyes_error_deg")},
        trainings=trainings,
    )


def _training(name: str, predictions: pl.DataFrame, ablation_key: str = "") -> Training:
    card = read_json(layout.network(name, ablation_key) / CARD)
    metrics = {"kept_epoch": card["epochs"]}
    if name.isdigit():
        steps = INITIAL if ablation_key else PREFIXES
        metrics["error_deg"] = mean_over_people(
            row_errors(predictions.filter(fold=int(name)), steps)
        )
    stage = {layout.PRETRAIN: "pretrain", layout.FINAL: "train_final"}.get(name, f"train@{name}")
    duration_s = 0 if ablation_key else unpublished_work_s(stage)  # an ablation's share one stage
    label = layout.training_label(name, ablation_key)
    return Training(label, card["key"], card["curve"], metrics, duration_s)
