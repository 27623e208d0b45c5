"""A finished pipeline as one MLflow run, with a child for each training."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Param, RunTag
from mlflow.utils.git_utils import get_git_commit
from mlflow.utils.mlflow_tags import MLFLOW_GIT_COMMIT, MLFLOW_PARENT_RUN_ID

from gazeline.geometry.patch import Patch
from gazeline.storage.card import read_card
from gazeline.storage.files import PACKAGE
from gazeline.tracking import pyfunc
from gazeline.tracking.history import RUN_KEY, TRAINING_KEY, History
from gazeline.tracking.live import Curve
from gazeline.tracking.registry import Judge, decide

_MODEL_NEEDS = ("torch", "numpy", "pyarrow", "opencv-python-headless", "safetensors")


@dataclass(frozen=True)
class Training:
    label: str
    key: str
    curve: Curve
    metrics: Mapping[str, Any]


@dataclass(frozen=True)
class Publication:
    name: str
    key: str  # a hash of params, data and code
    params: Mapping[str, Any]
    metrics: Mapping[str, Any]
    tags: Mapping[str, str]
    trainings: list[Training]
    artifacts: list[Path]
    model: Path | None  # only the workspace's own model is registered
    judge: Judge | None = None


def publish(history: History, publication: Publication) -> tuple[str, bool]:
    """Log the run, or finish logging it. Its id, and False if it was all there already."""
    found = history.find(RUN_KEY, publication.key)
    run = found[0] if found else history.create(publication.name, RUN_KEY, publication.key)
    for training in publication.trainings:
        _add_child(history, run.info.run_id, training, publication.tags)
    if run.info.status == "FINISHED":
        return run.info.run_id, False

    with mlflow.start_run(run.info.run_id):
        params = [Param(key, str(value)) for key, value in _flatten(publication.params).items()]
        tags = {**publication.tags, MLFLOW_GIT_COMMIT: get_git_commit(".") or "none"}
        history.client.log_batch(
            run.info.run_id, params=params, tags=[*map(RunTag, tags, tags.values())]
        )
        for path in publication.artifacts:
            mlflow.log_artifact(str(path))
        versions = history.client.search_model_versions(f"run_id = '{run.info.run_id}'")
        if publication.model and not versions:
            patch = Patch(**read_card(publication.model)["preprocessing"])
            mlflow.pyfunc.log_model(
                name="model",
                loader_module=pyfunc.__name__,
                data_path=str(publication.model),
                code_paths=[str(PACKAGE)],
                signature=pyfunc.signature(patch),
                input_example=pyfunc.example(patch),
                pip_requirements=[
                    f"{name}=={version(name).split('+')[0]}" for name in _MODEL_NEEDS
                ],
                registered_model_name=history.name,
                tags=dict(publication.tags),
            )
        history.log_metrics(run.info.run_id, _numbers(publication.metrics))
        if publication.judge:
            decide(history, run.info.run_id, publication.judge)
    return run.info.run_id, True


def close_strays(history: History) -> None:
    """End the runs of trainings that were killed, and then never resumed."""
    for run in history.search("attributes.status = 'RUNNING'"):
        if {RUN_KEY, TRAINING_KEY} & set(run.data.tags):
            history.client.set_terminated(run.info.run_id, "KILLED")


def _add_child(
    history: History, parent_id: str, training: Training, tags: Mapping[str, str]
) -> None:
    """Adopt the training's live run. If the stage was cached, copy its curve into a new one."""
    by_parent = {
        run.data.tags.get(MLFLOW_PARENT_RUN_ID): run
        for run in history.find(TRAINING_KEY, training.key)
    }
    if parent_id in by_parent:
        return
    run = by_parent.get(None) or history.create(training.label, TRAINING_KEY, training.key)
    history.log_curve(run.info.run_id, training.curve)
    history.log_metrics(run.info.run_id, _numbers(training.metrics))
    history.client.set_terminated(run.info.run_id)
    for tag, value in {**tags, MLFLOW_PARENT_RUN_ID: parent_id}.items():
        history.client.set_tag(run.info.run_id, tag, value)


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _numbers(values: Mapping[str, Any]) -> dict[str, float]:
    return {key: value for key, value in _flatten(values).items() if type(value) in (int, float)}
