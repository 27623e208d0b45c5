"""The workspace's MLflow history. Runs are found by a hash of their inputs, never by an id."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import mlflow
from mlflow.entities import Metric, Run

from gazeline.tracking.location import EXPERIMENT, artifact_uri, database, follow_move, tracking_uri

RUN_KEY, TRAINING_KEY = "gazeline.run_key", "gazeline.training_key"


class History:
    def __init__(self, workspace: Path = Path()) -> None:
        database(workspace).parent.mkdir(exist_ok=True)
        mlflow.set_tracking_uri(tracking_uri(workspace))
        mlflow.set_registry_uri(tracking_uri(workspace))
        self.client = mlflow.MlflowClient()
        experiment = self.client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            # Untagged, the UI may take this for an experiment on language models.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            self.experiment_id = self.client.create_experiment(
                EXPERIMENT, artifact_uri(workspace), kind
            )
        else:
            self.experiment_id = experiment.experiment_id
            follow_move(workspace)
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(self.experiment_id)

    def find(self, tag: str, key: str) -> list[Run]:
        return list(self.client.search_runs([self.experiment_id], f"tags.`{tag}` = '{key}'"))

    def create(self, name: str, tag: str, key: str) -> Run:
        return self.client.create_run(self.experiment_id, tags={tag: key}, run_name=name)

    def log_metrics(self, run_id: str, values: Mapping[str, float], step: int = 0) -> None:
        now_ms = time.time_ns() // 10**6
        self.client.log_batch(run_id, [Metric(*item, now_ms, step) for item in values.items()])

    def log_curve(self, run_id: str, curve: Sequence[Mapping[str, float]]) -> None:
        """Log the epochs that the run lacks, so that a resumed training repeats none."""
        logged = self.client.get_run(run_id).data.metrics.get("epoch", 0)
        for entry in curve[int(logged) :]:
            self.log_metrics(run_id, entry, step=int(entry["epoch"]))
