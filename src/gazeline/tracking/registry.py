"""The registered models, and which of them is the champion."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities import ViewType
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from gazeline.errors import GazelineError
from gazeline.storage.card import CARD
from gazeline.storage.files import read_json
from gazeline.tracking.history import RUN_KEY, History, reaching_mlflow
from gazeline.workspace.upgrade import try_upgrade

CHAMPION, DECISION = "champion", "gazeline.decision"
RECORD = "record"  # the artifacts from which a run is judged against, rebuilt or forgotten
PEOPLE, PREDICTIONS = "people.json", "predictions.parquet"

Judge = Callable[[Path | None], dict[str, Any]]  # from the champion's predictions, if any


def versions(history: History) -> list[ModelVersion]:
    found = history.client.search_model_versions(f"name = '{history.name}'")
    return sorted(found, key=lambda version: int(version.version))


def champion(history: History) -> ModelVersion | None:
    if not (known := versions(history)):
        return None
    number = history.client.get_registered_model(history.name).aliases.get(CHAMPION)
    return next((version for version in known if str(version.version) == str(number)), None)


def decide(history: History, run_id: str, judge: Judge) -> None:
    """Record the verdict and then act on it, so that a crash between the two changes nothing."""
    recorded = history.client.get_run(run_id).data.tags.get(DECISION)
    version = next(version for version in versions(history) if version.run_id == run_id)
    if recorded is None:
        if (holder := champion(history)) is None:
            verdict = judge(None)
        else:
            with history.artifact(str(holder.run_id), f"{RECORD}/{PREDICTIONS}") as predictions:
                verdict = judge(predictions)
        facts = {"version": int(version.version), "against": holder and int(holder.version)}
        recorded = json.dumps(facts | verdict, ensure_ascii=False)
        history.client.set_tag(run_id, DECISION, recorded)
    history.client.set_model_version_tag(history.name, version.version, DECISION, recorded)
    if json.loads(recorded)["promoted"]:
        history.client.set_registered_model_alias(history.name, CHAMPION, version.version)


def list_models(workspace: Path | str = ".") -> list[dict[str, Any]]:
    """Each version's number, run and recorded decision, and whether it is the champion."""
    try_upgrade(workspace)
    with reaching_mlflow():
        history = History(Path(workspace))
        holder = champion(history)
        return [
            json.loads(version.tags.get(DECISION, "{}"))
            | {"version": int(version.version), "run_id": version.run_id}
            | {"champion": holder is not None and holder.version == version.version}
            for version in versions(history)
        ]


def promote(version: int, workspace: Path | str = ".") -> None:
    """Make `version` the champion, whatever the gate said of it."""
    try_upgrade(workspace)
    with reaching_mlflow():
        history = History(Path(workspace))
        history.client.set_registered_model_alias(
            history.name, CHAMPION, find_version(history, version).version
        )


def find_version(history: History, number: int) -> ModelVersion:
    known = {int(version.version): version for version in versions(history)}
    if number not in known:
        raise GazelineError(
            f"No version {number}. There are: {', '.join(map(str, known)) or 'none'}."
        )
    return known[number]


@contextmanager
def fetched_model(uri: str, workspace: Path | str = ".") -> Iterator[Path]:
    """The folder of a registered model, such as models:/gazeline@champion."""
    try_upgrade(workspace)
    with tempfile.TemporaryDirectory() as scratch:
        with reaching_mlflow():
            History(Path(workspace))
        try:
            root = mlflow.artifacts.download_artifacts(uri, dst_path=scratch)
        except MlflowException as error:
            raise GazelineError(f"{uri}: {error.message} See `gazeline promote`.") from None
        if not (cards := list(Path(root).glob(f"data/*/{CARD}"))):
            raise GazelineError(f"{uri} is not a gazeline model.")
        yield cards[0].parent


def runs_with(history: History, person: str) -> list[str]:
    """The runs that still hold something made from this person, those in MLflow's bin included."""
    runs = []
    for run in history.search(f"tags.`{RUN_KEY}` != ''", ViewType.ALL):
        files = history.client.list_artifacts(run.info.run_id, RECORD)
        if f"{RECORD}/{PEOPLE}" in {file.path for file in files}:
            with history.artifact(run.info.run_id, f"{RECORD}/{PEOPLE}") as path:
                runs += [run.info.run_id] * (person in read_json(path))
    return runs


def purge(history: History, run_id: str) -> None:
    """Delete a run's model versions, and so their aliases, and all its files. Its figures stay."""
    for version in versions(history):
        if version.run_id == run_id:
            history.client.delete_model_version(history.name, version.version)
    for model in history.client.search_logged_models(
        [history.experiment_id], f"source_run_id = '{run_id}'"
    ):
        get_artifact_repository(model.artifact_location).delete_artifacts()
        history.client.delete_logged_model(model.model_id)
    # Last, since they hold the list by which an interrupted purge finds this run again.
    get_artifact_repository(history.client.get_run(run_id).info.artifact_uri).delete_artifacts()
