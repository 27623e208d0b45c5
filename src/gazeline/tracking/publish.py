"""A finished pipeline as one MLflow run, with a child for each training and a model version."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import Dataset, DatasetInput, InputTag, Param, Run
from mlflow.utils import mlflow_tags
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from gazeline.files import PACKAGE
from gazeline.geometry.patch import Patch
from gazeline.storage.card import WEIGHTS_HASH, read_card
from gazeline.storage.config import layout
from gazeline.tracking import pyfunc, registry
from gazeline.tracking.history import RUN_KEY, TRAINING_KEY, Curve, MlflowStore, now_ms

_MODEL_NEEDS = (
    "ai-edge-litert", "av", "numpy", "onnx", "onnxruntime", "opencv-python-headless", "openpyxl",
    "pillow", "polars", "pooch", "protobuf", "pyarrow", "pydantic", "ruamel.yaml", "safetensors",
    "torch",
)  # fmt: skip
_DIGEST_LETTERS = 8  # as long as MLflow's own, which its UI shows whole


@dataclass(frozen=True)
class Training:
    """One network's training, which becomes a child run."""

    label: str
    key: str
    curve: Curve
    metrics: Mapping[str, Any]
    duration_s: float  # of its stage, for a training that has no run yet


@dataclass(frozen=True)
class UsedDataset:
    """A dataset of a run, for MLflow's Datasets column."""

    name: str
    use: str  # training or testing
    path: str
    digest: str
    people: int
    samples: int


@dataclass(frozen=True)
class RunSummary:
    """What MLflow is told of a run, apart from its files and its model."""

    name: str
    key: str  # a hash of params, data and code
    duration_s: float
    params: Mapping[str, Any]
    metrics: Mapping[str, Any]
    tags: Mapping[str, str]
    datasets: Sequence[UsedDataset]
    trainings: Sequence[Training]


def open_run(history: MlflowStore, summary: RunSummary) -> Run:
    """Find the run by its key or else make it, and log whatever of `summary` it lacks.

    Each step can be repeated, so a publication that was interrupted is finished by the next.
    """
    found = history.find(RUN_KEY, summary.key)
    if found:
        run = found[0]
    else:
        started_ms = now_ms() - round(1000 * summary.duration_s)
        run = history.create(summary.name, RUN_KEY, summary.key, started_ms)
    run_id, tags = run.info.run_id, {**summary.tags, **_source_tags()}
    for training in summary.trainings:
        _add_child(history, run_id, training, tags)
    if run.info.status != "FINISHED":
        # MLflow refuses to change a param, and those outside the key may have changed.
        params = [
            Param(name, str(value))
            for name, value in _flatten(summary.params).items()
            if name not in run.data.params
        ]
        history.client.log_batch(run_id, params=params)
        history.client.log_inputs(run_id, [_dataset_input(each) for each in summary.datasets])
        history.set_tags(run_id, tags)
        history.log_metrics(run_id, _numbers(summary.metrics))
    return history.client.get_run(run_id)


def finish_run(history: MlflowStore, run: Run) -> None:
    """Mark a run as finished. One that was finished when it was opened keeps its duration."""
    ended_ms = run.info.end_time if run.info.status == "FINISHED" else None
    history.client.set_terminated(run.info.run_id, end_time=ended_ms)


def find_equal_version(history: MlflowStore, run: Run, model: Path) -> int | None:
    """Return the version that has this model's weights, settings and errors, if there is one.

    An upgrade, or a param with no effect on the model, makes a new run but no new version.
    """
    card, errors_deg = read_card(model), step_errors_deg(run)
    for number, each in registry.versions(history).items():
        if not each.run_id or step_errors_deg(history.client.get_run(each.run_id)) != errors_deg:
            continue
        with registry.downloaded_model(history, f"models:/{history.name}/{number}") as folder:
            theirs = read_card(folder)
        # The first release's cards have no settings, so there the equal errors must do.
        same_settings = theirs.get("refinement_settings") in (None, card["refinement_settings"])
        if same_settings and theirs[WEIGHTS_HASH] == card[WEIGHTS_HASH]:
            return number
    return None


def register_model(history: MlflowStore, run: Run, model: Path, tags: Mapping[str, str]) -> int:
    """Log the model's folder to the run, register it, and return its version's number.

    MLflow logs models only through its global state, so only a stage's own process calls this.
    """
    mlflow.set_tracking_uri(history.client.tracking_uri)
    mlflow.set_registry_uri(history.client.tracking_uri)
    patch = Patch(**read_card(model)["preprocessing"])
    mlflow.start_run(run.info.run_id)
    try:
        logged = mlflow.pyfunc.log_model(
            name="model",
            loader_module=pyfunc.LOADER_MODULE,
            data_path=str(model),
            code_paths=[str(PACKAGE)],
            signature=False,  # or MLflow would infer one
            input_example=pyfunc.example(patch),
            pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _MODEL_NEEDS],
            registered_model_name=history.name,
            tags=dict(tags),
        )
    finally:
        mlflow.end_run("RUNNING")  # the gate has yet to judge it
    return int(logged.registered_model_version)


def step_errors_deg(run: Run) -> dict[str, float]:
    """Return a run's mean error at each step, such as initial and refined."""
    return {
        name.removeprefix("error_deg."): value
        for name, value in run.data.metrics.items()
        if name.startswith("error_deg.")
    }


def close_killed_runs(history: MlflowStore) -> None:
    """End the runs of trainings that were killed, and then never resumed."""
    for run in history.search("attributes.status = 'RUNNING'"):
        if RUN_KEY in run.data.tags or TRAINING_KEY in run.data.tags:
            history.client.set_terminated(run.info.run_id, "KILLED")


def _source_tags() -> dict[str, str]:
    workspace = str(layout.main_workspace().resolve())
    tags = {mlflow_tags.MLFLOW_SOURCE_NAME: workspace, mlflow_tags.MLFLOW_SOURCE_TYPE: "LOCAL"}
    # MLflow's own lookup goes through GitPython, and silently finds nothing with git before 2.42.
    command = ["git", "rev-parse", "--quiet", "--verify", "HEAD"]
    head = subprocess.run(command, capture_output=True, text=True, check=False)
    if commit := head.stdout.strip():
        tags[mlflow_tags.MLFLOW_GIT_COMMIT] = commit
    return tags


def _dataset_input(used: UsedDataset) -> DatasetInput:
    dataset = Dataset(
        name=used.name,
        digest=used.digest[:_DIGEST_LETTERS],
        source_type="local",
        source=json.dumps({"uri": used.path}),
        profile=json.dumps({"num_rows": used.samples, "people": used.people}),
    )
    return DatasetInput(dataset, [InputTag(mlflow_tags.MLFLOW_DATASET_CONTEXT, used.use)])


def _add_child(
    history: MlflowStore, parent_id: str, training: Training, tags: Mapping[str, str]
) -> None:
    """Adopt the training's live run. If the stage was cached, copy its run, with its times."""
    earlier = history.find(TRAINING_KEY, training.key)
    by_parent = {run.data.tags.get(MLFLOW_PARENT_RUN_ID): run for run in earlier}
    if parent_id in by_parent:
        return
    original = by_parent.get(None) or next(iter(earlier), None)
    if original:
        started_ms, ended_ms = original.info.start_time, original.info.end_time
    else:
        ended_ms = now_ms()
        started_ms = ended_ms - round(1000 * training.duration_s)
    run = by_parent.get(None) or history.create(
        training.label, TRAINING_KEY, training.key, started_ms
    )
    history.log_curve(run.info.run_id, training.curve)
    history.log_metrics(run.info.run_id, _numbers(training.metrics))
    history.client.set_terminated(run.info.run_id, end_time=ended_ms)
    history.set_tags(run.info.run_id, {**tags, MLFLOW_PARENT_RUN_ID: parent_id})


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
