"""Find and delete what MLflow holds of one person, wherever this workspace has logged."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from gazeline.errors import TransientError
from gazeline.files import read_json, write_json
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Tracking
from gazeline.tracking.history import MAX_RUNS, RUN_KEY, connect, downloaded, reaching_mlflow
from gazeline.tracking.location import database
from gazeline.tracking.registry import PEOPLE, RECORD


@dataclass(frozen=True)
class RecordedRun:
    """A run that still has its files, with the people whom they were made from."""

    client: MlflowClient
    run: Run
    people: list[str]  # those of another dataset are named KEY/PERSON

    def dataset_path(self, key: str) -> str | None:
        """Return the folder that the run read under `key`; an empty key is its main dataset."""
        params = self.run.data.params
        if not key:
            return str(params["normalize.path"])
        path: str | None = params.get(f"train_on.{key}.path", params.get(f"test_on.{key}.path"))
        return path

    def versions(self) -> list[ModelVersion]:
        """Return its model versions, under whatever name they are registered."""
        return list(self.client.search_model_versions(f"run_id = '{self.run.info.run_id}'"))

    def purge(self) -> None:
        """Delete its model versions, and so their aliases, and all its files. Its figures stay."""
        info = self.run.info
        for version in self.versions():
            self.client.delete_model_version(version.name, version.version)
        own_models = f"source_run_id = '{info.run_id}'"
        for model in self.client.search_logged_models([info.experiment_id], own_models):
            self._delete_artifacts(model.artifact_location)
            self.client.delete_logged_model(model.model_id)
        # These go last, since they hold the list by which an interrupted purge finds this run.
        self._delete_artifacts(info.artifact_uri)

    def _delete_artifacts(self, uri: str) -> None:
        get_artifact_repository(uri, tracking_uri=self.client.tracking_uri).delete_artifacts()


def remember_server(workspace: Path, settings: Tracking) -> None:
    """Note a server and name before a run goes there, so that it is found after either changes."""
    known = _known_servers(workspace)
    if settings.uri and settings not in known:
        write_json(workspace / layout.SERVERS, [asdict(each) for each in (*known, settings)])


def recorded_runs(
    workspace: Path, present: Tracking, on_unreachable: Callable[[str], None]
) -> list[RecordedRun]:
    """Return this workspace's runs, those in MLflow's bin included.

    Every experiment in its own database counts. A server may be shared with workspaces that have
    other people of the same names, so there only the experiments that this one used count. The
    address of a former server that no longer answers is given to `on_unreachable`.
    """
    runs = []
    if database(workspace).exists():
        with reaching_mlflow():
            client = connect(workspace, "")
            for experiment in client.search_experiments(ViewType.ALL):
                runs += _runs_in(client, experiment.experiment_id)
    for settings in dict.fromkeys([*_known_servers(workspace), present]):
        if not settings.uri:
            continue
        try:
            with reaching_mlflow():
                client = connect(workspace, settings.uri)
                if named := client.get_experiment_by_name(settings.name):
                    runs += _runs_in(client, named.experiment_id)
        except TransientError:
            if settings.uri == present.uri:
                raise
            on_unreachable(settings.uri)
    return runs


def has_record(client: MlflowClient, run_id: str) -> bool:
    """Tell whether a run's record has been logged, and not purged since."""
    return f"{RECORD}/{PEOPLE}" in {file.path for file in client.list_artifacts(run_id, RECORD)}


def _runs_in(client: MlflowClient, experiment_id: str) -> list[RecordedRun]:
    runs = []
    ours = f"tags.`{RUN_KEY}` != ''"
    for run in client.search_runs([experiment_id], ours, ViewType.ALL, MAX_RUNS):
        if has_record(client, run.info.run_id):
            with downloaded(client, run.info.run_id, f"{RECORD}/{PEOPLE}") as path:
                runs.append(RecordedRun(client, run, read_json(path)))
    return runs


def _known_servers(workspace: Path) -> list[Tracking]:
    path = workspace / layout.SERVERS
    if not path.exists():
        return []
    return [Tracking(**each) for each in read_json(path)]
