"""The workspace's MLflow history. Runs are found by a hash of their inputs, never by an id."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import mlflow
from mlflow.entities import Metric, Run, ViewType
from mlflow.exceptions import MlflowException

from gazeline.errors import PassingError
from gazeline.storage import layout
from gazeline.storage.params import load_params
from gazeline.tracking.location import artifact_uri, database, follow_move, tracking_uri

RUN_KEY, TRAINING_KEY = "gazeline.run_key", "gazeline.training_key"

# Untagged, the UI may take ours for an experiment on language models.
_KIND = {"mlflow.experimentKind": "custom_model_development"}


class History:
    def __init__(self, workspace: Path = Path()) -> None:
        settings = load_params(workspace / layout.PARAMS).tracking
        self.name, self.server = settings.name, settings.uri
        if not self.server and not database(workspace).exists():
            _create_database(workspace, self.name)
        mlflow.set_tracking_uri(self.server or tracking_uri(workspace))
        mlflow.set_registry_uri(self.server or tracking_uri(workspace))
        self.client = mlflow.MlflowClient()
        if not self.server:
            follow_move(workspace)
        experiment = self.client.get_experiment_by_name(self.name)
        if experiment is None:
            place = None if self.server else artifact_uri(workspace)
            self.experiment_id = self.client.create_experiment(self.name, place, _KIND)
        else:
            self.experiment_id = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(self.experiment_id)

    def search(self, condition: str, kind: int = ViewType.ACTIVE_ONLY) -> list[Run]:
        return list(self.client.search_runs([self.experiment_id], condition, kind, 50_000))

    def find(self, tag: str, key: str) -> list[Run]:
        return self.search(f"tags.`{tag}` = '{key}'")

    def create(self, name: str, tag: str, key: str) -> Run:
        return self.client.create_run(self.experiment_id, tags={tag: key}, run_name=name)

    def link(self, run_id: str) -> str:
        """To a run's page; without a server, where `gazeline ui` shows it."""
        site = self.server.rstrip("/") or "http://127.0.0.1:5000"
        return f"{site}/#/experiments/{self.experiment_id}/runs/{run_id}"

    def log_metrics(self, run_id: str, values: Mapping[str, float], step: int = 0) -> None:
        now_ms = time.time_ns() // 10**6
        self.client.log_batch(run_id, [Metric(*item, now_ms, step) for item in values.items()])

    def log_curve(self, run_id: str, curve: Sequence[Mapping[str, float]]) -> None:
        """Log the epochs that the run lacks, so that a resumed training repeats none."""
        logged = self.client.get_run(run_id).data.metrics.get("epoch", 0)
        for entry in curve[int(logged) :]:
            self.log_metrics(run_id, entry, step=int(entry["epoch"]))

    @contextmanager
    def artifact(self, run_id: str, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(self.client.download_artifacts(run_id, name, scratch))


@contextmanager
def reaching_mlflow() -> Iterator[None]:
    try:
        yield
    except (MlflowException, sqlite3.OperationalError) as error:
        cause = str(error).splitlines()[0][:300]
        raise PassingError(f"MLflow failed: {cause} Nothing is lost; run again.") from None


def _create_database(workspace: Path, name: str) -> None:
    """Aside, since one that is stopped halfway through its migrations never opens again."""
    database(workspace).parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=database(workspace).parent) as scratch:
        path = Path(scratch, "new.db").resolve()
        mlflow.MlflowClient(f"sqlite:///{path}").create_experiment(
            name, artifact_uri(workspace), _KIND
        )
        with suppress(FileExistsError):  # a parallel stage came first
            os.link(path, database(workspace))
