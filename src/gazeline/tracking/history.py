"""A workspace's MLflow experiment. Runs are found by a hash of their inputs, never by an id."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunTag
from mlflow.exceptions import MlflowException

from gazeline.errors import TransientError
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Tracking
from gazeline.storage.params import load_params
from gazeline.tracking.location import (
    TRAINING_VIEW,
    artifact_uri,
    database,
    follow_move,
    sqlite_uri,
)

type Curve = Sequence[Mapping[str, float]]  # the figures of each epoch

RUN_KEY, TRAINING_KEY = "gazeline.run_key", "gazeline.training_key"
MAX_RUNS = 50_000  # the most that MLflow returns at once

# Untagged, the UI may take ours for an experiment on language models.
_KIND = {"mlflow.experimentKind": "custom_model_development"}


class MlflowStore:
    """The experiment that `tracking` names in the params, which is made if it is missing.

    It has a client of its own, so MLflow's global tracking URI stays as the caller set it.
    """

    def __init__(self, workspace: Path = Path(), settings: Tracking | None = None) -> None:
        settings = settings or load_params(workspace / layout.PARAMS).tracking
        self.name, self.server = settings.name, settings.uri
        if not self.server and not database(workspace).exists():
            _create_database(workspace, self.name)
        self.client = connect(workspace, self.server)
        experiment = self.client.get_experiment_by_name(self.name)
        if experiment is None:
            place = None if self.server else artifact_uri(workspace)
            self.experiment_id = self.client.create_experiment(self.name, place, _KIND)
        else:
            self.experiment_id = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(self.experiment_id)

    @classmethod
    def of_stage(cls) -> Self:
        """Open the history for a running stage, which may be in an experiment's passing copy."""
        return cls(layout.main_workspace(), load_params().tracking)

    def search(self, condition: str) -> list[Run]:
        """Return the runs that meet an MLflow filter, newest first."""
        return list(self.client.search_runs([self.experiment_id], condition, max_results=MAX_RUNS))

    def find(self, tag: str, key: str) -> list[Run]:
        return self.search(f"tags.`{tag}` = '{key}'")

    def create(self, name: str, tag: str, key: str, started_ms: int | None = None) -> Run:
        return self.client.create_run(self.experiment_id, started_ms, {tag: key}, name)

    def link(self, run_id: str) -> str:
        """Return the address of a run's page. Without a server, `gazeline ui` shows it there."""
        site = self.server.rstrip("/") or "http://127.0.0.1:5000"
        return f"{site}/#/experiments/{self.experiment_id}/runs/{run_id}?{TRAINING_VIEW}"

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> None:
        self.client.log_batch(run_id, tags=[RunTag(name, value) for name, value in tags.items()])

    def log_metrics(self, run_id: str, values: Mapping[str, float], step: int = 0) -> None:
        metrics = [Metric(name, value, now_ms(), step) for name, value in values.items()]
        self.client.log_batch(run_id, metrics)

    def log_curve(self, run_id: str, curve: Curve) -> None:
        """Log the epochs that the run lacks, so that a resumed training repeats none."""
        logged = self.client.get_run(run_id).data.metrics.get("epoch", 0)
        for entry in curve[int(logged) :]:
            self.log_metrics(run_id, entry, step=int(entry["epoch"]))


def connect(workspace: Path, server: str) -> MlflowClient:
    """Return a client of `server` or, if that is empty, of the workspace's own database."""
    if not server:
        follow_move(workspace)
    uri = server or sqlite_uri(database(workspace))
    return MlflowClient(tracking_uri=uri, registry_uri=uri)


@contextmanager
def downloaded(client: MlflowClient, run_id: str, name: str) -> Iterator[Path]:
    """Yield a temporary copy of a run's artifact, which may be a folder."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(client.download_artifacts(run_id, name, scratch))


@contextmanager
def reaching_mlflow() -> Iterator[None]:
    """Turn MLflow's failures into one message, and into a fault that is worth a retry."""
    try:
        yield
    except (MlflowException, sqlite3.OperationalError) as error:
        cause = str(error).splitlines()[0][:300]
        raise TransientError(f"MLflow failed: {cause} Nothing is lost; run again.") from None


def now_ms() -> int:
    return time.time_ns() // 10**6


def _create_database(workspace: Path, name: str) -> None:
    """Make it aside, since one that is stopped halfway through its migrations never opens again."""
    database(workspace).parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=database(workspace).parent) as scratch:
        path = Path(scratch, "new.db").resolve()
        MlflowClient(sqlite_uri(path)).create_experiment(name, artifact_uri(workspace), _KIND)
        with suppress(FileExistsError):  # a parallel stage came first
            os.link(path, database(workspace))
